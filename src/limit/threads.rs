//! Lets as many jobs compute at once as there are cores, and keeps the rest in the one queue.
//!
//! A core stands idle from the end of one job until the next waiter's task has run. Short jobs would
//! feel that, so more of them are let in: `limit = cores * (1 + HANDOVER / cost)`.

use super::Limiter;
use super::slots::Steering;
use crate::law::Mean;
use std::sync::Mutex;

/// In seconds.
const HANDOVER: f64 = 0.002;
/// No job is taken to be shorter than this.
const LEAST_COST: f64 = 1e-5;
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
        Self { limiter: Limiter::self_sizing(cores), cores, cost: Mutex::default() }
    }

    /// A job has computed for so many seconds. It does not wait for another thread to say so.
    pub(crate) fn learn(&self, seconds: f64) {
        let Ok(mut cost) = self.cost.try_lock() else { return };
        cost.add(seconds.max(LEAST_COST), 1.0 / COSTS);
        let limit = (self.cores as f64 * (1.0 + HANDOVER / cost.get().unwrap_or(HANDOVER))) as usize;
        drop(cost);
        if limit != self.limiter.limit() {
            self.limiter.0.steer(Steering { limit, capacity: limit as f64, trial_until: None });
        }
    }
}
