//! The gate behind each layer. You need these names only to write out a service's type.

mod adaptive;
mod concurrency;
#[cfg(feature = "sysinfo")]
mod cpu;
mod deadline;
mod degraded;
mod fallback;
mod fixed;
mod gauge;
mod paths;
mod priority;
mod runtime_delay;
mod shed;
mod slow_start;

pub use concurrency::ConcurrencyGate;
#[cfg(feature = "sysinfo")]
pub use cpu::CpuGate;
pub use deadline::DeadlineGate;
pub use fallback::FallbackGate;
pub use gauge::GaugeGate;
pub use priority::PriorityGate;
pub use runtime_delay::RuntimeDelayGate;
pub use shed::ShedGate;
pub use slow_start::SlowStartGate;

pub(crate) use deadline::{Arrived, BodyDeadline, Deadline};
pub(crate) use degraded::mark_degraded;

/// What the crate's root exports.
pub(crate) mod layers {
    pub use super::concurrency::ConcurrencyLayer;
    #[cfg(feature = "sysinfo")]
    pub use super::cpu::CpuLayer;
    pub use super::deadline::{Deadline, DeadlineLayer};
    pub use super::degraded::Degraded;
    pub use super::fallback::FallbackLayer;
    pub use super::gauge::GaugeLayer;
    pub use super::priority::PriorityLayer;
    pub use super::runtime_delay::RuntimeDelayLayer;
    pub use super::shed::ShedLayer;
    pub use super::slow_start::{Recovery, SlowStartLayer};
}
