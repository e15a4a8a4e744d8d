//! The plain values that every other folder speaks in.

mod cohort;
#[cfg(feature = "serde")]
mod config;
mod decision;
mod explain;
mod priority;
pub(crate) mod reason;
mod saturation;
pub(crate) mod setting;
mod snapshot;

pub(crate) use cohort::{Begun, Cohort};
#[cfg(feature = "serde")]
pub use config::Config;
pub use decision::Decision;
pub use priority::Priority;
pub use reason::Reason;
pub use saturation::{LimitCause, LimitChange, Resource, Saturation, User, WaitHistogram};
pub use setting::{Setting, SettingError};
pub(crate) use snapshot::Trouble;
pub use snapshot::{BottleneckSnapshot, ConnectionSnapshot, Counts, RouteSnapshot, Snapshot};

/// Holds a value for every possible route.
pub(crate) type PerRoute<T> = crate::util::Sparse<T, 64>;
