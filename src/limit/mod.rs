//! Counting, queueing, and the limits that the control laws steer. Nothing here knows of HTTP.

mod acquire;
pub(crate) mod adaptive;
mod bill;
mod class;
mod cohorts;
mod fair;
pub(crate) mod handshakes;
mod known;
mod limiter;
mod line;
mod pace;
mod permit;
mod queue;
mod rules;
pub(crate) mod runtime;
mod saturation;
mod settings;
mod shares;
mod slots;
pub(crate) mod threads;
mod usage;
mod waiter;
pub(crate) mod waits;

#[cfg(test)]
mod tests;

pub(crate) use acquire::Acquire;
pub(crate) use bill::Bill;
pub(crate) use class::{Caller, Candidate, Class};
pub(crate) use known::Known;
pub use limiter::Limiter;
pub(crate) use pace::{Bucket, Sieve};
pub use permit::{Permit, Slot};
pub use rules::WaitChange;
pub use settings::{DropPolicy, Queue};

// `slots` and the modules below it import only through here, so that the loom models can compile
// the same files against loom's primitives and a clock of their own.
use crate::law::backlog::{Backlog, Front};
use crate::law::patience::Patience;
use crate::law::recent::Recent;
use crate::law::{Mean, PATIENCE, Proof, RouteId, ticks};
use crate::types::{Cohort, Priority, Reason};
use crate::util::clock::now;
use rules::Rules;
use std::sync::{Mutex, MutexGuard, atomic::AtomicU64};
