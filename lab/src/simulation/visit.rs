//! A handler's use of a resource.

use super::dependencies::{Progress, Visit};
use super::sim::{Sim, burn};
use crate::workload::Kind;
use std::convert::Infallible;
use std::sync::Arc;
use tokio::sync::oneshot;

/// A place in a resource's queue, or a slot of it. Dropping it gives that up.
pub struct Stay {
    sim: Arc<Sim>,
    id: usize,
    done: oneshot::Receiver<()>,
}

impl Stay {
    /// Waits until the visit's cost is spent.
    pub async fn finish(mut self) {
        let _ = (&mut self.done).await;
    }
}

impl Drop for Stay {
    fn drop(&mut self) {
        self.sim.world().dependencies.abandon(self.sim.now(), self.id);
    }
}

impl Sim {
    /// Spends a visit's cost.
    pub async fn pay(self: &Arc<Self>, visit: Visit) -> Result<(), Infallible> {
        if self.workload.resources[visit.resource].kind == Kind::Runtime {
            burn(visit.cost);
        } else if visit.cost > 0.0 {
            self.join(visit).0.finish().await;
        }
        Ok(())
    }

    /// What a pool's `acquire` does. It joins the queue when it is first polled.
    pub async fn acquire(self: &Arc<Self>, visit: Visit) -> Stay {
        let (stay, started) = self.join(visit);
        let _ = started.await;
        self.sleep(visit.id, visit.acquire).await;
        stay
    }

    fn join(self: &Arc<Self>, visit: Visit) -> (Stay, oneshot::Receiver<()>) {
        let Progress { started, done } = self.world().dependencies.submit(self.now(), visit);
        (Stay { sim: self.clone(), id: visit.id, done }, started)
    }
}
