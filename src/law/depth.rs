//! How many waits may be pending at a named bottleneck. Times are in seconds.
//!
//! A wait that begins as the `n`th pending one takes `max(base, n / rate)`. In a pool's own queue the
//! base is nothing, and a *shallow* depth keeps it busy. Where a wait takes long even without a queue,
//! as to connect, that would starve it, so the depth is *deep*:
//!
//! ```text
//! rate    = sum(n) / sum(wait)
//! least   = 1 + rate * SHORT
//! deep    = least + max(LEAST_EXTRA, rate * HEADROOM * base)
//! shallow = max(least, deep / CUT)
//! ```
//!
//! The two take turns, and a shallow stretch gives the base. In a deep one the rate and the depth raise
//! each other until waits grow, and if they are shorter in the next shallow one, that *confirms* a queue. Deep
//! is the better if it gained any rate, and the better one gets longer stretches. That shallow was the better is
//! forgotten once `HEADROOM * recent rate < steady rate`.
//!
//! A queue keeps its order. So waits that do not overtake each other are all alike or in a queue, and their
//! base is the least of them. Those that do overtake vary by themselves. Their base is their mean, and they
//! show a queue only once none of them is quick.

use super::backlog::Front;
use super::stall::{LOOK_EVERY, Stall};
use super::{PATIENCE, TINY};

/// A wait this short is no reason to hold anyone back.
pub(crate) const SHORT: f64 = 0.01;
const HEADROOM: f64 = 3.0;
const LEAST_EXTRA: f64 = 2.0;
/// The depth until the first long wait has ended. That one gives the first base.
const FIRST_DEPTH: f64 = 4.0;
const CUT: f64 = 2.0 * HEADROOM;
/// The factor by which a deep stretch must raise the rate to be the better.
const GAIN: f64 = 1.25;
/// The rate is taken over about this many waits, and for `least` and the queue's backlog, over this many.
const WAITS: f64 = 16.0;
const STEADY_WAITS: f64 = 256.0;
/// A stretch lasts for its depth in waits, and at least so many.
const FEWEST: f64 = 2.0;
/// A deep one lasts this many times that, since its first waits met less of a queue.
const DEEP_LENGTH: f64 = 2.0;
/// Each time that the same one is better again, its stretch gets this many times longer, so often. So does
/// a shallow stretch of waits that vary, whose quickest end first.
const LONGER: f64 = 3.0;
const MOST_WINS: i32 = 4;
/// Waits are taken to vary until so many shallow stretches have begun without one being overtaken.
const VARIED_STRETCHES: u8 = 2;
/// One of those is quick within this share of the base.
const QUICK: f64 = 0.5;
/// After this many bases, or a patience, without a long wait, what is known is forgotten. After as many
/// bases, or a look, without any end, the bottleneck hangs.
const SILENCE: f64 = 10.0;

/// One wait at the bottleneck itself.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Wait {
    pub(crate) began: f64,
    /// How many were pending then, with itself.
    pub(crate) depth: usize,
    /// It had been held back, so the depth was all used.
    pub(crate) was_held: bool,
}

#[derive(Clone, Copy, Debug, Default)]
struct Sums {
    waits: f64,
    depth: f64,
    time: f64,
}

impl Sums {
    /// Adds a wait, so that the sums are over about so many.
    fn add(&mut self, over: f64, depth: f64, time: f64) {
        let keep = 1.0 - over.recip();
        *self = Self {
            waits: keep * self.waits + 1.0,
            depth: keep * self.depth + depth,
            time: keep * self.time + time,
        };
    }

    /// By Little's law.
    fn rate(&self) -> f64 {
        self.depth / self.time.max(TINY)
    }

    fn mean(&self) -> f64 {
        self.time / self.waits.max(1.0)
    }
}

#[derive(Debug, Default)]
pub(crate) struct Depth {
    is_deep: bool,
    /// The recent waits at this depth and at the other, and a longer run of all.
    recent: Sums,
    other: Sums,
    steady: Sums,
    /// This stretch, and when it began.
    stretch: Sums,
    since: f64,
    /// The stretch before, and the depth at its end.
    last: Sums,
    deepest: f64,
    /// The mean wait of the last shallow stretch.
    base: f64,
    /// The least wait since the last shallow stretch began.
    least: f64,
    /// Above 0 while waits vary.
    varied: u8,
    /// Of the waits that have ended, when the latest began, and how long it took.
    latest: (f64, f64),
    /// How often in a row deep has been the better, or below zero, shallow.
    wins: i32,
    is_confirmed: bool,
    stall: Stall,
}

impl Depth {
    pub(crate) fn new(now: f64) -> Self {
        Self {
            since: f64::NEG_INFINITY,
            latest: (f64::NEG_INFINITY, 0.0),
            stall: Stall::new(now),
            deepest: CUT * FIRST_DEPTH,
            ..Self::default()
        }
    }

    fn base(&self) -> f64 {
        if self.varied > 0 { self.base } else { self.least }
    }

    fn depth(&self) -> f64 {
        let least = 1.0 + self.steady.rate() * SHORT;
        let deep = least + (self.recent.rate() * HEADROOM * self.base()).max(LEAST_EXTRA);
        if self.is_deep { deep } else { least.max(self.deepest / CUT) }.floor()
    }

    /// Call this first. The oldest pending wait began no earlier than `head`.
    pub(crate) fn advance(&mut self, now: f64, head: f64, front: Front) {
        if head - self.stall.progress_at > PATIENCE.max(SILENCE * self.base()) {
            *self = Self::new(now);
        }
        self.stall.note_progress(head);
        if front.is_empty && !front.is_behind {
            self.doubt();
            if self.is_deep {
                self.stretch = Sums::default();
            }
        }
    }

    /// Others are held back while so many are `pending`. Gives the time until it would let one look.
    pub(crate) fn endure(&mut self, now: f64, pending: usize) -> f64 {
        let gap = if self.steady.depth > 0.0 { self.steady.rate().recip() } else { 0.0 };
        self.stall.endure(now, gap, pending)
    }

    fn doubt(&mut self) {
        (self.wins, self.is_confirmed) = (0, false);
    }

    pub(crate) fn limit(&self) -> usize {
        self.stall.limit(self.depth() as usize)
    }

    /// Waits that end in a second. A long silence bounds it.
    pub(crate) fn rate(&self, now: f64) -> f64 {
        let silence = now - self.stall.progress_at;
        if self.steady.depth == 0.0 || silence > PATIENCE {
            silence.max(SHORT).recip()
        } else {
            self.steady.rate()
        }
    }

    /// Nobody is refused before this time, unless the rate is confirmed.
    pub(crate) fn trial_until(&self) -> Option<f64> {
        (!self.is_confirmed).then(|| self.stall.progress_at + LOOK_EVERY.max(SILENCE * self.base()))
    }

    /// A wait has ended, with what it waited for or because its caller has left. So many are still `pending`.
    pub(crate) fn end(&mut self, now: f64, wait: Wait, pending: usize, is_served: bool) {
        let Some(depth) = self.stall.end(now, wait.began, wait.depth, pending, is_served) else { return };
        let (depth, time) = (if is_served { depth as f64 } else { 0.0 }, now - wait.began);
        let is_ours = wait.began >= self.since;
        let counts = is_ours && (wait.was_held || !self.is_deep && depth <= self.depth());
        self.steady.add(STEADY_WAITS, depth, time);
        if is_ours || self.wins <= 0 {
            self.recent.add(WAITS, depth, time);
        }
        if !is_served {
            return;
        }
        if wait.began >= self.latest.0 {
            self.latest = (wait.began, time);
        } else if time > self.latest.1 + SHORT {
            self.varied = VARIED_STRETCHES;
        }
        if self.is_deep && self.varied > 0 && self.wins <= 0 && time < QUICK * self.base() {
            // There is no queue, so all that the recent waits took is their base.
            (self.base, self.stretch) = (self.recent.mean(), Sums::default());
        } else if self.wins < 0 && HEADROOM * self.recent.rate() < self.steady.rate() {
            // Shallow was the better for far quicker waits, and its stretch could now last for minutes.
            self.doubt();
            self.stretch = Sums::default();
        } else if counts {
            self.count(now, depth, time);
        }
    }

    fn count(&mut self, now: f64, depth: f64, time: f64) {
        if !self.is_deep && self.stretch.waits == 0.0 {
            (self.least, self.varied) = (time, self.varied.saturating_sub(1));
        }
        self.least = self.least.min(time);
        self.stretch.add(f64::INFINITY, depth, time);
        if self.stretch.waits >= self.length() {
            self.close();
            self.begin(now);
        }
    }

    fn length(&self) -> f64 {
        if self.last.waits == 0.0 {
            return 1.0;
        }
        let (length, wins) = match self.is_deep {
            true => (DEEP_LENGTH, self.wins),
            false => (1.0, (-self.wins).max((self.varied > 0).into())),
        };
        length * self.depth().max(if self.is_confirmed { WAITS } else { FEWEST }) * LONGER.powi(wins.max(0))
    }

    fn close(&mut self) {
        let (this, last) = (self.stretch, std::mem::replace(&mut self.last, self.stretch));
        if self.is_deep {
            self.wins = match this.rate() > GAIN * last.rate() || self.varied > 0 {
                true => (self.wins + 1).clamp(1, MOST_WINS),
                false => (self.wins - 1).clamp(-MOST_WINS, -1),
            };
            return;
        }
        self.base = this.mean();
        let has_risen = self.base() > HEADROOM * last.mean();
        self.is_confirmed = GAIN * this.mean() < last.mean() || self.is_confirmed && !has_risen;
        if !self.is_confirmed {
            self.wins = self.wins.min(0);
        }
    }

    /// Changes to the other depth.
    fn begin(&mut self, now: f64) {
        self.deepest = self.depth();
        // Where deep is the better, each has its own rate to come back to.
        let left = self.recent;
        self.recent = if self.wins > 0 { self.other } else { left };
        (self.is_deep, self.other, self.stretch, self.since) = (!self.is_deep, left, Sums::default(), now);
    }
}
