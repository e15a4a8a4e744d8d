//! How far behind a queue is, and whether it is falling further behind.
//!
//! Work is in slot-seconds. The backlog is what a first-come-first-served queue that refused nobody
//! would hold now:
//!
//! `backlog = work waiting + work refused or given up - capacity that has since stood idle`

/// The backlog is growing when it has risen by a step: this many requests, or this many seconds of
/// work if that is more. Less is chance, or too short a wait for its order to matter. It is not a
/// whole number, so that rounding does not decide.
const STEP_REQUESTS: f64 = 3.7;
const STEP_TIME: f64 = 0.05;
/// It has stopped when it has fallen by this many steps, or this many have been served without a
/// rise.
const FALL: f64 = 5.0;
const LEVEL: f64 = 10.0;
/// After a fall of this many steps, or a level stretch several times as long, the overload is over
/// and what it lost is forgotten.
const OVER: f64 = 15.0;
/// Losses also fade over this many seconds, or the odd caller who leaves would add up to an overload.
const MEMORY: f64 = 200.0;
/// Callers in a closed loop come back sooner for being refused, and so look like an overload for as
/// long as they are. Losses are therefore forgotten each time that they add up to this many patiences,
/// and a true overload fills the queue again. So one refusal in this many is a slow one.
const UNPROVEN: f64 = 32.0;
/// The typical cost is a mean over about this many requests.
const COSTS: f64 = 64.0;

/// The queue in front of a limit, as its law sees it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Front {
    pub(crate) is_empty: bool,
    pub(crate) is_behind: bool,
    /// How long its backlog would take to serve.
    pub(crate) wait: f64,
}

#[derive(Debug, Default)]
pub(crate) struct Backlog {
    /// The work that is served in a second.
    pub(crate) capacity: f64,
    waiting: f64,
    lost: f64,
    /// Where the next rise is measured from, and the greatest size since the last one.
    low: f64,
    high: f64,
    served_since_rise: f64,
    growing: bool,
    /// What has been lost since losses were last forgotten. It does not fade.
    unproven: f64,
    /// Fading sums of cost and of its square.
    costs: (f64, f64),
    updated: f64,
    /// When the queue was last seen with waiters.
    waited_at: f64,
}

impl Backlog {
    /// How long it would take to serve.
    pub(crate) fn seconds(&self) -> f64 {
        (self.waiting + self.lost) / self.capacity
    }

    pub(crate) fn is_growing(&self) -> bool {
        self.growing
    }

    pub(crate) fn has_lost(&self) -> bool {
        self.lost > 0.0
    }

    /// The time between two slots coming free. Costs are weighted by cost, as slots are filled.
    pub(crate) fn gap(&self) -> f64 {
        self.costs.1 / self.costs.0.max(f64::MIN_POSITIVE) / self.capacity
    }

    /// Lets time pass, in which the queue was `empty` or not.
    pub(crate) fn advance(&mut self, now: f64, empty: bool) {
        let elapsed = (now - std::mem::replace(&mut self.updated, now)).max(0.0);
        self.forget(self.lost * (elapsed / MEMORY).min(1.0));
        if empty {
            self.waiting = 0.0;
            // Just after the queue has emptied, the slots are all still busy.
            let idle = elapsed.min(now - self.waited_at - STEP_REQUESTS * self.gap()).max(0.0);
            self.lost = (self.lost - idle * self.capacity).max(0.0);
        } else {
            self.waited_at = now;
        }
        self.follow();
    }

    /// The work that is waiting has been found to be this much more. That is no rise or fall.
    pub(crate) fn revalue(&mut self, change: f64) {
        (self.waiting, self.low, self.high) = (self.waiting + change, self.low + change, self.high + change);
    }

    fn forget(&mut self, work: f64) {
        (self.lost, self.low, self.high) = (self.lost - work, self.low - work, self.high - work);
    }

    /// Forgets the losses once `unproven > UNPROVEN * patience * capacity`.
    pub(crate) fn forget_unproven(&mut self, patience: f64) {
        if self.unproven > UNPROVEN * patience * self.capacity {
            self.unproven = 0.0;
            self.forget(self.lost);
        }
    }

    pub(crate) fn arrive(&mut self, cost: f64) {
        let keep = 1.0 - 1.0 / COSTS;
        self.costs = (self.costs.0 * keep + cost, self.costs.1 * keep + cost * cost);
        self.waiting += cost;
    }

    pub(crate) fn serve(&mut self, cost: f64) {
        self.waiting -= cost;
        self.served_since_rise += cost;
    }

    /// A request leaves unserved. It is `lost` unless it would have left any queue.
    pub(crate) fn leave(&mut self, cost: f64, lost: bool) {
        self.waiting -= cost;
        if lost {
            (self.lost, self.unproven) = (self.lost + cost, self.unproven + cost);
        }
    }

    fn follow(&mut self) {
        let size = self.waiting + self.lost;
        let step = (STEP_REQUESTS * self.gap()).max(STEP_TIME) * self.capacity;
        self.high = self.high.max(size);
        if size > self.low + step {
            (self.low, self.high, self.served_since_rise, self.growing) = (size, size, 0.0, true);
        } else if size <= 0.0 || size < self.high - FALL * step || self.served_since_rise > LEVEL * step {
            (self.low, self.growing) = (self.low.min(size + step), false);
        }
        if size < self.high - OVER * step || self.served_since_rise > OVER * STEP_REQUESTS * step {
            self.forget(self.lost);
            (self.unproven, self.high, self.served_since_rise) = (0.0, self.waiting, 0.0);
        }
        if size <= 0.0 {
            (self.low, self.high) = (0.0, 0.0);
        }
    }
}
