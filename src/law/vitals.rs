//! How a route is doing, from its timed requests, for people to read. Times are in seconds.
//!
//! A request that only waits in a queue is not overtaken. So among routes that are slow, one is slow by itself for as
//! long as later requests have been answered before it:
//!
//! `hanging = sum(latest admission of an answered request - own admission - overdue time) / time`

use super::recent::{RECENT, Recent};
use super::{Outcome, Sample, overdue_after};

/// A request is far too late after this many overdue times.
const STUCK: f64 = 3.0;
/// Those that have ended say little if they are only this share of those in flight.
const FEW: f64 = 0.25;
/// Fewer late requests than this, of which none is left, are chance.
const SEVERAL: f64 = 3.0;

#[derive(Debug, Default)]
pub(crate) struct Vitals {
    /// The time that all its requests have been in flight.
    pub(crate) slot_time: f64,
    /// Admissions, answers, and the answers' latencies.
    recent: Recent<3>,
    /// Requests that have ended in any way, their latencies, and the time by which they were overtaken.
    ended: Recent<3>,
    /// When one last ended far too late, and how many have in a row. A route that is held back has few in any window.
    late_at: Option<f64>,
    late_in_a_row: f64,
    /// The first admission since which no answer has come in good time.
    untimely_from: Option<f64>,
    /// The last admission whose answer was not overdue.
    pub(crate) untroubled_at: Option<f64>,
}

impl Vitals {
    pub(crate) fn begin(&mut self, now: f64, stride: u32, in_flight: impl FnOnce() -> u64) {
        if self.untimely_from.is_some() && self.rates(now).0 == 0.0 && in_flight() <= 1 {
            // It has been idle, and not stuck.
            (self.untimely_from, self.late_in_a_row) = (None, 0.0);
        }
        self.recent.add(now, [stride.into(), 0.0, 0.0]);
        self.untimely_from.get_or_insert(now);
    }

    /// `latest` is called if the route is slow. It takes the admission of a request that is answered, and gives the
    /// latest of those over all slow routes.
    pub(crate) fn end(
        &mut self,
        now: f64,
        sample: Sample,
        base: f64,
        latest: impl FnOnce(Option<f64>) -> f64,
    ) {
        let Sample { began, latency, outcome, .. } = sample;
        let (stride, is_answered) =
            (f64::from(sample.stride), matches!(outcome, Outcome::Served | Outcome::Rejected));
        if latency > STUCK * overdue_after(base) {
            (self.late_at, self.late_in_a_row) = (Some(now), self.late_in_a_row + stride);
        } else if outcome != Outcome::Abandoned {
            self.late_in_a_row = 0.0;
            self.untimely_from.take_if(|from| began >= *from);
        }
        let is_slow = self.late_at.is_some_and(|at| now - at < RECENT);
        let overtaken =
            if is_slow { latest(is_answered.then_some(began)) - began - overdue_after(base) } else { 0.0 };
        self.slot_time += stride * latency;
        self.ended.add(now, [stride, stride * latency, stride * overtaken.clamp(0.0, latency.max(0.0))]);
        if is_answered {
            self.recent.add(now, [0.0, stride, stride * latency]);
            if latency <= overdue_after(base) {
                self.untroubled_at = Some(self.untroubled_at.map_or(began, |at| at.max(began)));
            }
        }
    }

    /// Admissions a second, and the answers' mean latency.
    pub(crate) fn rates(&self, now: f64) -> (f64, Option<f64>) {
        let ([admitted, answered, latencies], span) = self.recent.sums(now);
        (admitted / span, (answered > 0.0).then(|| latencies / answered))
    }

    /// Unless almost none have ended: whether they were far too late on average, and how many have been hanging.
    pub(crate) fn of_ended(&self, now: f64, base: f64, in_flight: u64) -> Option<(bool, f64)> {
        let ([ended, latencies, overtaken], span) = self.ended.sums(now);
        let is_several = ended.max(self.late_in_a_row) >= SEVERAL;
        (ended > FEW * in_flight as f64)
            .then(|| (is_several && latencies / ended > STUCK * overdue_after(base), overtaken / span))
    }

    /// For how long every answer has been far too late, or has not come.
    pub(crate) fn stuck_for(&self, now: f64, base: f64, in_flight: u64) -> Option<f64> {
        let is_in_use = in_flight > 0 || self.recent.sums(now).0[0] >= SEVERAL;
        Some(now - self.untimely_from?).filter(|&time| is_in_use && time > STUCK * overdue_after(base))
    }
}
