//! What can be read from a request, and how a caller is answered.

mod callers;
mod deadline;
pub(crate) mod deadline_headers;
mod degraded;
mod dialect;
pub(crate) mod grpc;
mod head;
mod probes;
mod reply;
mod routes;
mod spelling;
pub(crate) mod task_headers;
pub(crate) mod upload;

pub(crate) use callers::{Callers, Weight};
pub use deadline::Deadline;
pub(crate) use deadline::{Arrived, BodyDeadline};
pub use degraded::Degraded;
pub(crate) use degraded::{DEGRADED, mark_degraded};
pub(crate) use dialect::Dialect;
pub use head::Head;
pub use probes::Probes;
pub use reply::Refusals;
pub(crate) use reply::{has_reason, is_expired, overran, remove_reason};
pub(crate) use routes::{RouteKey, Routed, Routes, Unproven, printable};
pub(crate) use spelling::Plain;
pub use upload::UploadListener;
