//! Counting, queueing and the control laws. Nothing here knows of HTTP.

pub(crate) mod adaptive;
mod backlog;
mod claim;
#[cfg(feature = "sysinfo")]
pub(crate) mod cpu_law;
mod limiter;
mod line;
mod pace;
mod queue;
mod rank;
pub(crate) mod runtime;
mod settings;
mod slots;

pub(crate) use claim::Claim;
pub use limiter::{Limiter, Permit, Slot};
pub(crate) use pace::{Bucket, Sieve};
pub(crate) use rank::Rank;
pub use settings::{DropPolicy, Queue};

// `slots` and the modules below it import only through here, so that the loom models can compile
// the same files against loom's primitives and a clock of their own.
use crate::util::clock::now;
use crate::{Priority, Reason};
use queue::Rules;
use std::sync::{Mutex, MutexGuard, atomic::AtomicU64};

#[cfg(test)]
mod tests;
