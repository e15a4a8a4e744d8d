//! Lets as many jobs compute at once as there are cores, and keeps the rest in the one queue.
//!
//! A core stands idle from the end of one job until the next waiter's task has run. Short jobs would
//! feel that, so more of them are let in: `limit = cores * min(1 + HANDOVER / cost, MOST_PER_CORE)`.

use super::slots::Steering;
use super::{Class, Limiter, Permit};
use crate::law::Mean;
use crate::types::Reason;
use crate::util::lock;
use std::sync::Mutex;

/// In seconds.
const HANDOVER: f64 = 0.002;
const MOST_PER_CORE: f64 = 8.0;
/// What a job is taken to cost until one has ended. The queue corrects a guess that is too high.
const FIRST_COST: f64 = 0.25;
/// The cost is a mean over about this many jobs.
const COSTS: f64 = 64.0;

#[derive(Debug)]
pub(crate) struct Threads {
    pub(crate) limiter: Limiter,
    cores: usize,
    cost: Mutex<Mean>,
}

impl Threads {
    pub(crate) fn new(cores: usize) -> Self {
        Self { limiter: Limiter::named(cores), cores, cost: Mutex::default() }
    }

    /// Waits for a core.
    pub(crate) async fn enter(&self, class: Class) -> Result<Permit, Reason> {
        let cost = self.limiter.expected(&class).or_else(|| lock(&self.cost).get());
        self.limiter.acquire_as(Class { cost: cost.or(Some(FIRST_COST)), ..class }).await
    }

    /// A job has computed for so many seconds. It does not wait for another thread to say so.
    pub(crate) fn learn(&self, seconds: f64) {
        let Ok(mut cost) = self.cost.try_lock() else { return };
        cost.add(seconds, 1.0 / COSTS);
        let limit = (self.cores as f64
            * (1.0 + HANDOVER / cost.get().unwrap_or(FIRST_COST)).min(MOST_PER_CORE))
            as usize;
        drop(cost);
        if limit != self.limiter.limit() {
            self.limiter.0.steer(Steering { limit, capacity: limit as f64, trial_until: None });
        }
    }
}
