//! A handler's use of a resource.

use super::dependencies::{Progress, Visit};
use super::sim::{Sim, burn};
use crate::workload::Kind;
use std::sync::Arc;
use tokio::sync::oneshot;
use tower_shed::Overloaded;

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

/// Counts a task as inside a bottleneck's wait.
pub struct Waiting<'a>(&'a Sim);

impl<'a> Waiting<'a> {
    pub fn new(sim: &'a Sim) -> Self {
        sim.world().at_bottlenecks += 1;
        Self(sim)
    }
}

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        self.0.world().at_bottlenecks -= 1;
    }
}

impl Sim {
    /// Spends a visit's cost.
    pub async fn pay(self: &Arc<Self>, visit: Visit) -> Result<(), Overloaded> {
        if self.workload.resources[visit.resource].kind == Kind::Runtime {
            burn(visit.cost);
        } else if visit.cost > 0.0 {
            let is_named = self.bottlenecks[visit.resource].is_some();
            let stay = if is_named { self.enter(visit).await? } else { self.join(visit).0 };
            stay.finish().await;
        }
        Ok(())
    }

    /// Acquires a slot, through the resource's bottleneck if it has one.
    pub async fn enter(self: &Arc<Self>, visit: Visit) -> Result<Stay, Overloaded> {
        let Some(bottleneck) = &self.bottlenecks[visit.resource] else {
            return Ok(self.acquire(visit).await);
        };
        let _waiting = Waiting::new(self);
        bottleneck.wait(self.acquire(visit)).await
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
