//! The layer for outgoing calls.

mod answer;
mod destinations;
mod future;
mod kinds;
mod layer;
mod retry;
mod service;
mod target;

pub use future::ClientFuture;
pub use layer::{ClientLayer, ClientSnapshot};
pub use service::ShedClient;
