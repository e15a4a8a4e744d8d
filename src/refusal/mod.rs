//! Why a request was refused, and how the caller is told.

mod dialect;
pub(crate) mod grpc;
mod reason;
mod reply;

pub(crate) use dialect::Dialect;
pub use reason::Reason;
pub use reply::Refusals;
pub(crate) use reply::{overran, remove_reason};
