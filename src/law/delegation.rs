//! Leaves a route's overload to the service that it calls. Times are in seconds.
//!
//! Two queues in a row hide each other's growth, and only the last one sees all its callers and their cohorts. So
//! while a route's calls wait in another service's queue, it raises no alarm, unless it has a queue of its own too:
//!
//! `own time = latency - time in calls that were queued`
//!
//! `evidence = max(0, evidence + (own time is overdue ? 1 : -1))`

use super::overdue_after;

/// One such answer delegates the requests that begin within this time, and an overdue time more.
const LASTS: f64 = 1.0;
/// This much evidence shows a queue of its own, which is believed for so many overdue times.
const OWN_QUEUE: u8 = 8;
const BELIEVED: f64 = 100.0;

#[derive(Debug)]
pub(super) struct Delegation {
    until: f64,
    evidence: u8,
    own_until: f64,
}

impl Default for Delegation {
    fn default() -> Self {
        Self { until: f64::NEG_INFINITY, evidence: 0, own_until: f64::NEG_INFINITY }
    }
}

impl Delegation {
    pub(super) fn covers(&self, time: f64) -> bool {
        time < self.until
    }

    /// A request has ended, of which some call was queued.
    pub(super) fn extend(&mut self, now: f64, own_time: f64, base: f64) {
        self.weigh(now, own_time, base);
        if own_time <= overdue_after(base) && now >= self.own_until {
            self.until = now + LASTS + overdue_after(base);
        }
    }

    /// Takes in a request's own time.
    pub(super) fn weigh(&mut self, now: f64, own_time: f64, base: f64) {
        let is_overdue = own_time > overdue_after(base);
        self.evidence = if is_overdue { self.evidence + 1 } else { self.evidence.saturating_sub(1) };
        if self.evidence == OWN_QUEUE {
            *self = Self { own_until: now + BELIEVED * overdue_after(base), ..Self::default() };
        }
    }
}
