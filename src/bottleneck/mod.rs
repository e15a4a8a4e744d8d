//! Named bottlenecks: queues inside a handler, at the place where it really waits.

mod cpu;
mod overloaded;
mod releases;
mod timed;
mod wait;

pub use cpu::CpuBottleneck;
pub use overloaded::Overloaded;
pub use timed::TimedBottleneck;
pub use wait::Bottleneck;

use crate::middleware::{current, task};
use crate::observe::Named;
use crate::types::Reason;

/// Waits for the current request's turn. It goes on without one if its layers have been switched off meanwhile.
async fn queue<T>(
    named: &Named,
    turn: impl Future<Output = Result<T, Reason>>,
) -> Result<Option<T>, Overloaded> {
    current::note(|notes| notes.met_queue = true);
    match turn.await {
        Ok(turn) => {
            current::note(|notes| notes.has_turn = true);
            Ok(Some(turn))
        }
        Err(_) if task::class().is_none() => Ok(None),
        Err(reason) => Err(Overloaded::at(named, reason)),
    }
}
