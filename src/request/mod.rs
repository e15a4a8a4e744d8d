//! What a gate can know of a request: its head, its tier, its route, and whether it is a probe.

mod head;
mod priority;
mod probes;
mod routes;
mod spelling;

pub use head::Head;
pub use priority::Priority;
pub use probes::Probes;
pub(crate) use routes::{PerRoute, RouteId, RouteKey, Routed, Routes, Unproven};
pub(crate) use spelling::Plain;
