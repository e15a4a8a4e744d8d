//! Spending a cost on the server's backends.

use std::sync::Arc;

use http::Extensions;
use tokio::{sync::OwnedSemaphorePermit, task::spawn_blocking, time::sleep};
use tower_shed::{Bottleneck, CpuBottleneck, Overloaded};

use super::{commit::GroupCommit, cpu::burn, pool::Pool};
use crate::socket::Cost;

pub(super) struct Backends {
    pub pool: Pool,
    pub log: GroupCommit,
}

/// One request's use of the backends.
pub(super) struct Work {
    backends: Arc<Backends>,
    /// What a shedder has put in the request, to wrap the pool's acquire and `spawn_blocking` in.
    named_pool: Option<Bottleneck>,
    named_cores: Option<CpuBottleneck>,
    slot: Option<OwnedSemaphorePermit>,
}

impl Work {
    pub fn new(backends: Arc<Backends>, extensions: &mut Extensions) -> Self {
        Self { backends, named_pool: extensions.remove(), named_cores: extensions.remove(), slot: None }
    }

    /// With `keep_slot`, the pool's slot is kept for the next call.
    pub async fn spend(&mut self, cost: Cost, keep_slot: bool) -> Result<(), Overloaded> {
        let Backends { pool, log } = &*self.backends;
        if !cost.sleep.is_zero() {
            sleep(cost.sleep).await;
        }
        if !cost.pool.is_zero() {
            let slot = match (self.slot.take(), &self.named_pool) {
                (Some(slot), _) => slot,
                (None, Some(bottleneck)) => bottleneck.wait(pool.acquire()).await?,
                (None, None) => pool.acquire().await,
            };
            pool.hold(&slot, cost.pool).await;
            self.slot = keep_slot.then_some(slot);
        }
        if !cost.cpu.is_zero() {
            burn(cost.cpu);
        }
        if !cost.blocking.is_zero() {
            let job = move || burn(cost.blocking);
            match &self.named_cores {
                Some(bottleneck) => bottleneck.spawn_blocking(job).await?,
                None => spawn_blocking(job).await.expect("burning does not panic"),
            }
        }
        if !(cost.batch + cost.row).is_zero() {
            log.commit(cost).await;
        }
        Ok(())
    }
}
