//! The gate behind each layer, and its hold. You need these names only to write out a type.

mod adaptive;
mod concurrency;
#[cfg(feature = "serde")]
mod configure;
#[cfg(feature = "sysinfo")]
mod cpu;
mod deadline;
mod erased;
mod fallback;
mod gauge;
mod paths;
mod priority;
mod runtime_delay;
mod shed;
mod slow_start;

pub use crate::limit::adaptive::AdaptiveHold;
pub use crate::limit::runtime::RuntimeDelayHold;
pub use adaptive::AdaptiveGate;
pub use concurrency::{ConcurrencyGate, ConcurrencyHold};
#[cfg(feature = "sysinfo")]
pub use cpu::CpuGate;
pub use deadline::{DeadlineGate, DeadlineHold};
pub use fallback::{FallbackGate, FallbackHold};
pub use gauge::GaugeGate;
pub use priority::{PriorityGate, PriorityHold};
pub use runtime_delay::RuntimeDelayGate;
pub use shed::{LimitGate, ShedGate, ShedHold};
pub use slow_start::SlowStartGate;

/// What the crate's root exports.
pub(crate) mod layers {
    pub use super::adaptive::AdaptiveLayer;
    pub use super::concurrency::ConcurrencyLayer;
    #[cfg(feature = "sysinfo")]
    pub use super::cpu::CpuLayer;
    pub use super::deadline::DeadlineLayer;
    pub use super::fallback::FallbackLayer;
    pub use super::gauge::GaugeLayer;
    pub use super::priority::PriorityLayer;
    pub use super::runtime_delay::RuntimeDelayLayer;
    pub use super::shed::ShedLayer;
    pub use super::slow_start::{Recovery, SlowStartLayer};
}
