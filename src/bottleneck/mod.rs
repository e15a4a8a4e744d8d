//! Named bottlenecks: queues inside a handler, at the place where it really waits.

mod cpu;
mod overloaded;
mod wait;

pub use cpu::CpuBottleneck;
pub use overloaded::Overloaded;
pub use wait::Bottleneck;
