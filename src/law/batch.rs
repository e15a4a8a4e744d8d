//! How much handler time one turn of the event loop should start. Times are in seconds.
//!
//! `budget = max(LEAST_BUDGET, SHARE * others)`
//!
//! `others` is what tasks that are not requests take of a turn. A request that is held back waits
//! for those too, and refusing would not shorten them.

use super::{Mean, RouteId};
use foldhash::HashMap;

/// Handlers and handshakes that take less than this many seconds are never held: tokio's own turns of them are
/// shorter than ours, and refusing one would save little.
pub(crate) const TRIVIAL: f64 = 40e-6;
/// Long beside a poll of the driver, and short beside a caller's patience.
pub(crate) const LEAST_BUDGET: f64 = 0.005;
/// Requests may take this many times as long as other tasks do.
const SHARE: f64 = 2.0;
/// Reading a request and answering it takes less than this, and is not another task's time.
const READING: f64 = 100e-6;
/// A route's cost is a mean over about this many requests.
const MEMORY: f64 = 64.0;
/// After this long without a turn, and this many times the budget, the traffic may be other traffic.
const STALE: (f64, f64) = (1.0, 4.0);

#[derive(Debug, Default)]
pub(crate) struct Batch {
    costs: HashMap<RouteId, Mean>,
    /// Handler time and requests read since the last turn ended.
    spent: f64,
    read: f64,
    others: f64,
    /// The latest longer measure of that. One stall proves nothing, so it takes two.
    longest: f64,
    /// Handler time since other tasks last could have taken as long.
    unmatched: f64,
    ended_at: f64,
    /// Requests were waiting then, so the time since was not idle.
    crowded: bool,
}

impl Batch {
    pub(crate) fn new(now: f64) -> Self {
        Self { ended_at: now, ..Self::default() }
    }

    /// For each worker.
    pub(crate) fn budget(&self) -> f64 {
        LEAST_BUDGET.max(SHARE * self.others)
    }

    /// Whether handlers have yet to fill this turn. If so it is long for some other reason.
    pub(crate) fn has_room(&self) -> bool {
        self.spent < self.budget()
    }

    /// Notes a request, and gives what it is expected to cost.
    pub(crate) fn read(&mut self, route: RouteId) -> f64 {
        self.read += 1.0;
        self.costs.get(&route).and_then(Mean::get).unwrap_or(LEAST_BUDGET)
    }

    /// Takes in a piece of a handler's work.
    pub(crate) fn spend(&mut self, seconds: f64) {
        self.spent += seconds;
    }

    /// Takes in all the pieces of one request.
    pub(crate) fn learn(&mut self, route: RouteId, cost: f64) {
        self.costs.entry(route).or_default().add(cost, 1.0 / MEMORY);
    }

    /// Takes in a part of one, if nothing else is known.
    pub(crate) fn learn_first(&mut self, route: RouteId, cost: f64) {
        if !self.costs.contains_key(&route) {
            self.learn(route, cost);
        }
    }

    pub(crate) fn is_stale(&self, now: f64) -> bool {
        now - self.ended_at > STALE.0.max(STALE.1 * self.budget())
    }

    /// A turn has ended on one of the `workers`, and left requests waiting or not.
    pub(crate) fn end_turn(&mut self, now: f64, workers: usize, crowded: bool) {
        if self.spent == 0.0 {
            return;
        }
        let (spent, read) = (std::mem::take(&mut self.spent), std::mem::take(&mut self.read));
        let elapsed = now - std::mem::replace(&mut self.ended_at, now);
        let rest = (elapsed * workers as f64 - spent - READING * read).max(0.0);
        self.unmatched =
            if SHARE * rest >= self.longest.max(self.others) { 0.0 } else { self.unmatched + spent };
        if self.unmatched > SHARE * self.longest.max(self.others) {
            (self.others, self.longest) = (rest, rest);
        }
        // Unless requests were waiting, the rest may have been idle, and shows only an upper bound.
        if std::mem::replace(&mut self.crowded, crowded) && rest > self.others {
            self.others = self.others.max(rest.min(std::mem::replace(&mut self.longest, rest)));
        }
    }
}
