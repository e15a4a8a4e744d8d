//! A seeded simulation in virtual time. The layer and tokio's scheduler are the real ones; the
//! clients and the dependencies are models.
//!
//! A workload sends the same requests whatever stands in front of the service, and a run repeats
//! exactly. So the difference from the bare service is the layer's doing, request by request.

mod backend;
mod client;
mod dependencies;
mod engine;
pub mod families;
mod front;
mod handler;
mod sim;
mod timed;
mod visit;
mod world;

pub(crate) use engine::in_virtual_time;
pub use engine::run;
pub use front::Front;
pub(crate) use sim::burn;
