//! The acquires that a `TimedBottleneck` makes for itself.

use super::dependencies::Visit;
use super::sim::Sim;
use super::visit::Waiting;
use fastrand::Rng;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use tower_shed::{ShedLayer, TimedBottleneck};

impl Sim {
    /// Gives the layer a timed bottleneck for each resource that is acquired.
    pub fn with_timers(self: &Arc<Self>, layer: ShedLayer) -> ShedLayer {
        let acquired = self.workload.resources.iter().enumerate().filter(|(_, it)| it.is_acquired());
        acquired.fold(layer, |layer, (resource, _)| {
            let sim = self.clone();
            layer.bottleneck(TimedBottleneck::new("pool", move || sim.clone().acquire_and_release(resource)))
        })
    }

    async fn acquire_and_release(self: Arc<Self>, resource: usize) {
        let id = self.spare_id.fetch_sub(1, Relaxed);
        let mut rng = Rng::with_seed(self.workload.seed ^ id as u64);
        let acquire = self.workload.resources[resource].at(self.now()).acquire.draw(&mut rng);
        let _waiting = Waiting::new(&self);
        self.counted(self.acquire(Visit { id, resource, cost: acquire, acquire })).await;
    }
}
