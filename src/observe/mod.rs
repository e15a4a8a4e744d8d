//! Counts, live control, metrics and logs.

#[cfg(feature = "serde")]
mod apply;
mod counts;
mod handle;
mod listening;
#[cfg(feature = "tracing")]
mod log;
#[cfg(feature = "metrics")]
mod metrics;
mod named;
mod names;
mod observer;
mod refusing;
mod report;
mod switches;
mod waits;

pub use handle::{Force, Handle};
pub(crate) use listening::{ConnectionEvent, Listening};
#[cfg(feature = "metrics")]
pub(crate) use metrics::{client_refused, client_retried};
pub(crate) use named::Named;
pub(crate) use names::Names;
pub use observer::Refused;
pub(crate) use observer::{Inspect, Observer};
pub(crate) use switches::{FORCED, Flags, LAME_DUCK, Mode};

// The switches import only through here, so that the loom models can compile them too.
use std::sync::atomic::AtomicU8;
