//! One measurement of latency and throughput at one limit. Times are in seconds.

use super::stats::Mean;

/// A round goes on until its mean latency is known to within this share.
const PRECISION: f64 = 0.08;
const FEWEST_SAMPLES: f64 = 16.0;
/// It lasts at least this many latencies, or the slow requests would be left out. After the second
/// many it makes do with what it has.
const LATENCIES: (f64, f64) = (2.2, 8.0);
const SHORTEST: f64 = 0.025;

/// What a round found.
#[derive(Clone, Copy, Debug)]
pub(super) struct Point {
    pub(super) concurrency: f64,
    pub(super) throughput: f64,
    pub(super) latency: f64,
    /// The mean base of the routes that were served. Comparing latencies as multiples of it keeps a
    /// change in the mix of routes from looking like a change in queueing.
    pub(super) usual: f64,
    /// The standard error of the latency, as a share of it.
    pub(super) error: f64,
    /// How many requests it rests on.
    pub(super) count: f64,
    /// The share of the time that requests waited for the limit.
    pub(super) bound: f64,
    /// Most requests failed or were abandoned, and slowly.
    pub(super) failing: bool,
}

impl Point {
    pub(super) fn stretch(&self) -> f64 {
        self.latency / self.usual
    }

    /// How latency followed concurrency from `other` to here, with its standard error: 1 if in
    /// proportion, so that the difference was all queueing, and 0 if not at all. It is NaN, which
    /// passes no test, if the two are too close to tell.
    pub(super) fn followed(&self, other: &Point) -> (f64, f64) {
        let change = (other.concurrency / self.concurrency).ln();
        let change = if change.abs() < 0.25 { f64::NAN } else { change };
        ((other.stretch() / self.stretch()).ln() / change, self.error.hypot(other.error) / change.abs())
    }
}

#[derive(Debug, Default)]
pub(super) struct Round {
    from: f64,
    /// The integral of the number in flight up to `counted_to`, and how many ended meanwhile.
    area: f64,
    counted_to: f64,
    ended: f64,
    /// The part of that integral that belongs to quick failures, and is not in `area`.
    left_out: f64,
    /// The rest is of requests that began in this round.
    latency: Mean,
    usual: Mean,
    /// Latency less the route's base, so that a mix of routes does not count as noise.
    excess: Mean,
    /// The latency of those that were not lost.
    served: Mean,
    bound: Mean,
}

impl Round {
    pub(super) fn starting(from: f64) -> Self {
        Self { from, counted_to: from, ..Self::default() }
    }

    /// This many have been in flight since the last call.
    pub(super) fn pass(&mut self, now: f64, in_flight: usize) {
        // Threads read the clock before they take the lock, so times can come out of order.
        let now = now.max(self.counted_to);
        self.area += in_flight as f64 * (now - std::mem::replace(&mut self.counted_to, now));
    }

    /// A request that is not counted has ended, so the time that it took is not either.
    pub(super) fn leave_out(&mut self, latency: f64) {
        self.area = (self.area - latency.min(self.counted_to - self.from)).max(0.0);
        self.left_out += latency.min(self.counted_to - self.from);
    }

    /// A request has ended. Says whether it began in this round.
    pub(super) fn add(&mut self, began: f64, latency: f64, usual: f64, lost: bool, bound: bool) -> bool {
        self.ended += 1.0;
        let fresh = began >= self.from - 1e-6;
        if fresh {
            self.latency.add(latency);
            self.usual.add(usual);
            self.excess.add(latency - usual);
            self.bound.add(bound.into());
            if !lost {
                self.served.add(latency);
            }
        }
        fresh
    }

    /// Whether the requests that end are prompt while the slots are taken by others that do not.
    pub(super) fn is_clogged(&self, target: f64) -> bool {
        self.served.count >= FEWEST_SAMPLES / 4.0
            && self.served.get() < target
            && (self.area / self.ended).min(self.counted_to - self.from) > 6.0 * target
    }

    /// The result, if there is enough to go on. `target` turns a base into a latency.
    pub(super) fn result(&self, limit: usize, target: impl Fn(f64) -> f64) -> Option<Point> {
        let (count, elapsed, usual) =
            (self.latency.count, self.counted_to - self.from, self.usual.get().max(1e-6));
        // The slowest have not ended yet, but Little's law counts the time that they have taken.
        let latency = self.latency.get().max(0.9 * self.area / self.ended.max(1.0)).max(1e-6);
        // A small sample seldom shows the tail, so it is never taken to be very exact.
        let error = (self.excess.error() / self.latency.get().max(1e-6)).max(1.5 / count.max(1.0));
        // If the few that are served are quick, the fault lies with the other requests themselves.
        let unharmed = self.served.count >= 4.0 && self.served.get() < target(usual);
        let failing = 2.0 * self.served.count < count && !unharmed;
        let plain = (latency / target(usual)).ln().abs() > 0.35 + 2.0 * error;
        let enough = count >= FEWEST_SAMPLES
            && (error <= PRECISION || elapsed >= LATENCIES.1 * latency.max(SHORTEST))
            || count >= FEWEST_SAMPLES / 2.0 && plain;
        let done = match failing {
            true => count >= (limit as f64).min(FEWEST_SAMPLES),
            // Waiting for the slowest could only make a latency that is far too high higher still.
            false if plain && latency > 2.0 * target(usual) => {
                enough && self.ended >= limit as f64 && elapsed >= SHORTEST
            }
            false => enough && elapsed >= SHORTEST.max(LATENCIES.0 * latency),
        };
        done.then(|| Point {
            concurrency: limit as f64,
            throughput: (self.area + self.left_out) / elapsed.max(1e-6) / latency,
            latency,
            usual,
            error,
            count,
            bound: self.bound.get(),
            failing,
        })
    }
}
