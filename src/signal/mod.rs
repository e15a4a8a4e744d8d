//! Numbers sampled from outside the request path. Nothing here knows of requests.

#[cfg(feature = "sysinfo")]
mod allowance;
#[cfg(feature = "sysinfo")]
mod cgroup;
#[cfg(feature = "sysinfo")]
mod cgroup_memory;
#[cfg(feature = "sysinfo")]
pub(crate) mod cpu;
#[cfg(feature = "sysinfo")]
mod files;
mod gauge;
#[cfg(feature = "sysinfo")]
mod memory;
mod sampler;

pub use gauge::Gauge;
pub(crate) use sampler::Sampler;
#[cfg(any(feature = "sysinfo", feature = "metrics"))]
pub(crate) use sampler::Singleton;
