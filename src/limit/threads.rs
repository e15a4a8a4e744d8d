//! Lets as many jobs compute at once as there are cores, and keeps the rest in the one queue.
//!
//! A core stands idle from the end of one job until the next waiter's task has run. Short jobs would
//! feel that, so more of them are let in: `limit = cores * min(1 + HANDOVER / cost, MOST_PER_CORE)`.
//! Jobs that run far longer than others stop counting, so that those others are not stuck behind them.

use super::slots::{Steering, Woken};
use super::{Class, Limiter, Permit, Proof};
use crate::law::Mean;
use crate::law::stall::Stall;
use crate::types::Reason;
use crate::util::{clock, lock};
use std::sync::Mutex;

/// In seconds.
const HANDOVER: f64 = 0.002;
const MOST_PER_CORE: usize = 8;
/// What a job is taken to cost until one has ended. Nobody is refused early on that guess, and the queue
/// corrects it if it is too high.
const FIRST_COST: f64 = 0.25;
/// The cost is a mean over about this many jobs.
const COSTS: f64 = 64.0;

#[derive(Debug)]
pub(crate) struct Threads {
    pub(crate) limiter: Limiter,
    cores: usize,
    state: Mutex<State>,
}

#[derive(Debug)]
struct State {
    cost: Mean,
    stall: Stall,
}

/// A job that has its core.
#[derive(Debug)]
pub(crate) struct Job {
    began: f64,
    depth: usize,
    _permit: Permit,
}

impl Threads {
    pub(crate) fn new(cores: usize) -> Self {
        let state = State { cost: Mean::default(), stall: Stall::new(f64::NEG_INFINITY) };
        Self { limiter: Limiter::named(cores), cores, state: state.into() }
    }

    pub(crate) fn try_enter(&self) -> Option<Job> {
        self.limiter.try_acquire().map(|permit| self.begin(permit))
    }

    /// Waits for a core.
    pub(crate) async fn enter(&self, class: Class) -> Result<Job, Reason> {
        let cost = self.limiter.expected(&class).or_else(|| lock(&self.state).cost.get());
        let look = || {
            self.update(|State { cost, stall, .. }, now| {
                let gap = cost.get().map_or(0.0, |cost| cost / self.cores as f64);
                stall.endure(now, gap, self.limiter.in_flight())
            })
        };
        let permit =
            self.limiter.acquire_looking(Class { cost: cost.or(Some(FIRST_COST)), ..class }, look).await?;
        Ok(self.begin(permit))
    }

    fn begin(&self, permit: Permit) -> Job {
        let (began, depth) = (clock::now(), self.limiter.in_flight());
        if depth == 1 {
            lock(&self.state).stall.note_progress(began);
        }
        Job { began, depth, _permit: permit }
    }

    /// A job has ended, after computing for so many seconds.
    pub(crate) fn end(&self, Job { began, depth, _permit }: Job, seconds: f64) {
        self.update(|State { cost, stall, .. }, now| {
            let counted = stall.end(now, began, depth, self.limiter.in_flight() - 1, true);
            counted.inspect(|_| cost.add(seconds, 1.0 / COSTS));
        });
    }

    fn update<T>(&self, change: impl FnOnce(&mut State, f64) -> T) -> T {
        // Declared first, so that it is dropped after the lock.
        let mut woken = Woken::default();
        let state = &mut *lock(&self.state);
        let result = change(state, clock::now());
        let most = self.cores.saturating_mul(MOST_PER_CORE);
        let wanted = (self.cores as f64 * (1.0 + HANDOVER / state.cost.get().unwrap_or(FIRST_COST))) as usize;
        let limit = state.stall.limit(wanted.min(most)).min(most);
        let proof =
            state.cost.get().map_or(Proof::Unmeasured { hangs_at: f64::NEG_INFINITY }, |_| Proof::Confirmed);
        woken.add(self.limiter.0.steer(Steering::new(limit, wanted.min(most) as f64, proof)));
        result
    }
}
