//! The backlog that was admitted before a limit began, as it drains. Times are in seconds.
//!
//! It is the only sight of the service at high concurrency that costs nothing more, so it serves as
//! the high point of the first experiment.

use super::round::Point;
use super::stats::{Fit, Mean};
use super::{Outcome, Sample};

#[derive(Debug)]
pub(super) struct Drain {
    /// Requests in flight that hold no slot of the limit.
    pub(super) strays: usize,
    began: f64,
    ended_at: f64,
    counted_to: f64,
    /// The integral of `strays` over time.
    area: f64,
    ended: f64,
    /// Of those, how many failed or were abandoned after a long time.
    lost: f64,
    usual: Mean,
    /// Latency against the time of arrival.
    by_start: Fit,
}

impl Drain {
    pub(super) fn add(&mut self, now: f64, strays: usize) {
        self.strays += strays;
        self.ended_at = now;
    }

    pub(super) fn new(now: f64) -> Self {
        Self {
            strays: 0,
            began: now,
            counted_to: now,
            ended_at: now,
            area: 0.0,
            ended: 0.0,
            lost: 0.0,
            usual: Mean::default(),
            by_start: Fit::default(),
        }
    }

    /// How long since the last one ended.
    pub(super) fn silence(&self, now: f64) -> f64 {
        now - self.ended_at
    }

    /// One has ended. Those that end below `limit` share the service with newer requests.
    pub(super) fn end(&mut self, now: f64, sample: Option<Sample>, usual: f64, limit: usize) {
        if self.strays >= limit {
            self.area += self.strays as f64 * (now - self.counted_to);
            self.counted_to = now;
            self.ended += 1.0;
            self.lost += f64::from(
                sample.is_some_and(|sample| sample.outcome.is_lost() && sample.latency > 2.0 * usual + 0.25),
            );
            self.usual.add(usual);
            if let Some(sample @ Sample { outcome: Outcome::Served, .. }) = sample {
                self.by_start.add(now - sample.latency - self.began, sample.latency);
            }
        }
        self.ended_at = now;
        self.strays = self.strays.saturating_sub(1);
    }

    /// The share that failed or were abandoned after a long time, if enough did to tell.
    pub(super) fn lost(&self) -> f64 {
        if self.lost >= 4.0 { self.lost / self.ended.max(24.0) } else { 0.0 }
    }

    /// Latency here comes from Little's law. The strays' own latencies would overstate it, because
    /// slow requests are the likeliest to be caught in flight.
    pub(super) fn point(&self) -> Option<Point> {
        let elapsed = self.counted_to - self.began;
        (self.area > 0.0).then(|| Point {
            concurrency: self.area / elapsed,
            throughput: self.ended / elapsed,
            latency: self.area / self.ended,
            usual: self.usual.get().max(1e-6),
            error: 0.7 / self.ended.sqrt(),
            count: self.ended,
            bound: 1.0,
            failing: false,
        })
    }

    /// What the bottleneck serves in a second, if it is already plain that the later a request came,
    /// the longer it took. That is a growing queue.
    pub(super) fn shows_queue(&self) -> Option<f64> {
        let (slope, error) = self.by_start.slope();
        self.point()
            .filter(|_| self.by_start.y().count >= 8.0 && slope - 2.0 * error > 0.3)
            .map(|point| point.throughput)
    }

    /// The mean latency, if it is already plain that those who came late were no slower than those
    /// who came early. No growing queue behaves so.
    pub(super) fn shows_no_queue(&self, now: f64) -> Option<f64> {
        // A shorter experiment harms nobody, and the full one is surer.
        const WORTH_CUTTING_SHORT: f64 = 0.12;
        // A slower one costs too much if it is wrong: shared cores, too, keep no order.
        const SLOWEST: f64 = 0.5;
        let (slope, error) = self.by_start.slope();
        let latency = self.by_start.y();
        let ripe = now - self.began > WORTH_CUTTING_SHORT
            && latency.count >= 14.0
            && self.ended >= 1.5 * self.strays as f64;
        (ripe && slope + 1.5 * error < 0.6 && slope < 0.1 && latency.get() < SLOWEST).then(|| latency.get())
    }
}
