//! The work of a service at the bottom.

use super::{ledger::Ledger, scenario::Script};
use crate::socket::{Pool, burn};
use crate::workload::{Kind, Resource};
use std::sync::{Arc, OnceLock};
use std::time::Duration;
use tokio::time::{Instant, sleep};

pub(super) struct Backend {
    script: Arc<Script>,
    ledger: Arc<Ledger>,
    resource: Resource,
    pool: Pool,
    /// When the first call came, and when it was due. This stands in for the driver's clock.
    first_call: OnceLock<(Instant, f64)>,
}

impl Backend {
    pub fn new(script: &Arc<Script>, ledger: &Arc<Ledger>, resource: usize) -> Self {
        let resource = script.scenario.workload.resources[resource].clone();
        let pool = Pool::new(resource.at(0.0).slots);
        Self { script: script.clone(), ledger: ledger.clone(), resource, pool, first_call: OnceLock::new() }
    }

    /// Does one call's part of a task.
    pub async fn work(self: Arc<Self>, task: usize) {
        let cost = Duration::from_secs_f64(self.script.tasks[task].cost) / self.script.calls(task).count();
        match self.resource.kind {
            Kind::Runtime => {
                burn(cost);
                self.ledger.spend(task, cost.as_secs_f64());
            }
            Kind::Pool => self.hold(task, cost).await,
            Kind::Workers => tokio::spawn(self.hold(task, cost)).await.expect("a job does not panic"),
            kind => panic!("no backend is of the kind {kind:?}"),
        }
    }

    async fn hold(self: Arc<Self>, task: usize, cost: Duration) {
        let &(came, due) = self.first_call.get_or_init(|| (Instant::now(), self.script.tasks[task].due));
        let slot = self.pool.acquire().await;
        let now = due + came.elapsed().as_secs_f64();
        if self.resource.at(now).stalled {
            let next = self.resource.conditions.iter().find(|condition| condition.from > now);
            sleep(Duration::from_secs_f64(next.expect("a stall ends").from - now)).await;
        }
        let _spending = Spending { ledger: &self.ledger, task, since: Instant::now() };
        self.pool.hold(&slot, cost).await;
    }
}

/// Enters the time until it is dropped.
struct Spending<'a> {
    ledger: &'a Ledger,
    task: usize,
    since: Instant,
}

impl Drop for Spending<'_> {
    fn drop(&mut self) {
        self.ledger.spend(self.task, self.since.elapsed().as_secs_f64());
    }
}
