//! Named bottlenecks: queues inside a handler, at the place where it really waits.

mod cpu;
mod overloaded;
mod timed;
mod wait;

pub use cpu::CpuBottleneck;
pub use overloaded::Overloaded;
pub use timed::TimedBottleneck;
pub use wait::Bottleneck;
