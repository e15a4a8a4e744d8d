//! The one layer, service, future and body, and the [`Gate`] trait that they run.

mod arrival;
mod body;
mod carry;
mod core;
pub(crate) mod current;
mod cutoff;
mod fallback;
mod future;
mod gate;
mod layer;
pub(crate) mod order;
mod parked;
mod service;
mod tab;
pub(crate) mod task;
mod work;

pub use arrival::Arrival;
pub use body::ShedBody;
pub use carry::{Carried, carry};
pub(crate) use fallback::Plan;
pub use fallback::{Fallback, FallbackFuture};
pub use future::ResponseFuture;
pub use gate::{Ending, Gate, Hold};
pub use layer::GateLayer;
pub use service::Shed;
pub(crate) use tab::Source;
