//! The plain values that every other folder speaks in.

mod cohort;
mod decision;
mod priority;
pub(crate) mod reason;
pub(crate) mod setting;
mod snapshot;

pub(crate) use cohort::{Begun, Cohort};
pub use decision::Decision;
pub use priority::Priority;
pub use reason::Reason;
pub use setting::{Setting, SettingError};
pub use snapshot::{BottleneckSnapshot, ConnectionSnapshot, Counts, RouteSnapshot, Snapshot};

/// Holds a value for every possible route.
pub(crate) type PerRoute<T> = crate::util::Sparse<T, 64>;
