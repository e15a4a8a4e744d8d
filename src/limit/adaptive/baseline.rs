//! What a route's latency is without a queue, and what it has been lately. Times are in seconds.

use super::watch::Flow;
use super::{Outcome, Sample, slack};

/// The first requests, which arrived before any had ended, show the unloaded latency.
const FIRST_COHORT: u64 = 48;
/// A base with fewer samples than this is new.
const NEW: f64 = 16.0;
/// A new base settles for one more in flight each time that this many requests have found too many.
const PATIENCE: u32 = 4;
/// Slow means are over about this many samples.
const MEMORY: f64 = 256.0;
/// A caller that leaves sooner than the first is impatient. One that stays longer than the second is
/// at the end of a long poll, unless the route is slow enough for that to be a timeout.
const TIMEOUTS: (f64, f64) = (0.25, 12.0);
/// A higher latency that raises no alarm for this many times itself, and a minute, is the new base.
const PROBATION: (f64, f64) = (300.0, 60.0);

pub(super) fn longest_timeout(latency: f64) -> f64 {
    TIMEOUTS.1.max(40.0 * latency)
}

#[derive(Debug, Default)]
pub(super) struct Baseline {
    /// The unloaded latency, a mean of `weight` samples.
    base: f64,
    weight: f64,
    /// A request that found fewer than this in flight teaches the base. Others may have queued, and
    /// learning from them would let a slow overload raise the base for ever.
    calm: u64,
    /// Requests that did not teach a base that is still new.
    passed_over: u32,
    /// The first request has ended, or many have, so the base is not just the quickest of a slow cohort.
    ripe: bool,
    ended: u8,
    /// When the first request that was served began.
    pub(super) born: f64,
    /// A latency that a limit found to be normal, and when. It only holds back the alarm, because
    /// it may have been a queue after all.
    tolerated: Option<(f64, f64)>,
    /// Latency over the last few samples, and over the last few hundred.
    pub(super) recent: f64,
    lately: f64,
    /// When a request last ended that was not overdue, and how many have been overdue since.
    pub(super) prompt_at: f64,
    late_in_a_row: u32,
    /// A fading count of late answers, as it stood at this time.
    late: (f64, f64),
    /// The share of recent requests that timed out, at the caller or in the service.
    pub(super) lost: f64,
}

impl Baseline {
    pub(super) fn base(&self) -> Option<f64> {
        (self.weight > 0.0).then_some(self.base)
    }

    pub(super) fn is_ripe(&self) -> bool {
        self.ripe && self.weight > 0.0
    }

    pub(super) fn is_sure(&self) -> bool {
        self.weight >= NEW.max(self.calm.min(FIRST_COHORT) as f64)
    }

    /// The latency that raises no eyebrow.
    pub(super) fn normal(&self) -> f64 {
        self.tolerated.map_or(self.base, |(latency, _)| latency.max(self.base))
    }

    pub(super) fn overdue_after(&self) -> f64 {
        1.35 * self.normal() + slack(self.normal())
    }

    /// About how many requests have ended late in the time that two take to become overdue.
    pub(super) fn late_lately(&self, now: f64) -> f64 {
        self.late.0 * ((self.late.1 - now).min(0.0) / (2.0 * self.overdue_after())).exp()
    }

    /// Takes in a request that has ended. `flow` gives the route's totals.
    /// Says whether the request was real work.
    pub(super) fn sample(&mut self, now: f64, sample: Sample, flow: impl Fn() -> Flow) -> bool {
        let Sample { latency, depth, outcome } = sample;
        self.ended = self.ended.saturating_add(1);
        self.ripe |= depth == 0 || self.weight >= NEW / 2.0 || u64::from(self.ended) > FIRST_COHORT;
        if outcome == Outcome::Served {
            if self.weight == 0.0 {
                self.calm = flow().arrived.min(FIRST_COHORT).max(u64::from(depth) + 1);
                self.born = now - latency;
                (self.base, self.recent, self.lately) = (latency, latency, latency);
            }
            self.learn(now, sample, flow);
            self.lost -= self.lost / 16.0;
        } else if self.is_timeout(sample) {
            self.lost += (1.0 - self.lost) / 16.0;
        } else if self.weight == 0.0 || latency < self.overdue_after() {
            // A quick failure or cancellation says nothing about how long the work takes.
            return false;
        }
        self.recent += (latency - self.recent) / 4.0;
        if latency <= self.overdue_after() {
            (self.prompt_at, self.late_in_a_row) = (now, 0);
        } else {
            self.late_in_a_row = self.late_in_a_row.saturating_add(1);
            self.late = (self.late_lately(now) + 1.0, now);
        }
        true
    }

    fn is_timeout(&self, Sample { latency, outcome, .. }: Sample) -> bool {
        match outcome {
            _ if self.weight == 0.0 => false,
            Outcome::Abandoned => {
                (self.normal().max(TIMEOUTS.0)..longest_timeout(self.normal())).contains(&latency)
            }
            Outcome::Failed => latency > TIMEOUTS.0.max(4.0 * self.overdue_after()),
            Outcome::Served | Outcome::Rejected => false,
        }
    }

    fn learn(&mut self, now: f64, sample: Sample, flow: impl Fn() -> Flow) {
        self.lately += (sample.latency - self.lately) / MEMORY;
        // A quiet route finds few of its own in flight even when it queues behind other routes.
        let queued = self.late_in_a_row >= 2 && self.weight >= self.calm as f64;
        if u64::from(sample.depth) < self.calm && !queued {
            self.weight = (self.weight + 1.0).min(MEMORY);
            self.base += (sample.latency.min(4.0 * self.overdue_after()) - self.base) / self.weight;
            self.lately = self.lately.max(self.base);
        } else if !self.is_sure() && flow().in_flight() < sample.depth.into() {
            // The first to end may have been a lucky one, so that a healthy route is never that calm.
            self.passed_over += 1;
            self.calm += u64::from(self.passed_over.is_multiple_of(PATIENCE));
        }
        if self.lately < 0.75 * self.base {
            self.base = self.lately;
        }
        if let Some((latency, since)) = &mut self.tolerated {
            if self.lately < 0.75 * *latency {
                *latency = self.lately;
            }
            if now - *since > PROBATION.1.max(PROBATION.0 * *latency) {
                (self.base, self.tolerated) = (self.base.max(*latency), None);
            }
        }
    }

    /// Takes in the base that a limit found.
    pub(super) fn resume(&mut self, now: f64, base: f64) {
        // A new base has just been shown up, and would only raise the same alarm again.
        self.base = if self.is_sure() { self.base.min(base) } else { base };
        (self.tolerated, self.recent, self.lately) = (Some((base, now)), base, base);
        self.ripe = true;
        (self.prompt_at, self.late_in_a_row, self.lost) = (now, 0, 0.0);
    }
}
