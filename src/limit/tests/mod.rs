//! The queue's rules and the CPU law, with time passed in. `tests/it` covers them through the layers.

mod backlog;
#[cfg(feature = "sysinfo")]
mod cpu_law;
mod queue;
