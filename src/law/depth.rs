//! How many waits may be pending at a named bottleneck. Times are in seconds.
//!
//! A wait that begins as the `n`th pending one takes `max(base, n / rate)`. In a pool's own queue the
//! base is nothing, and a *shallow* depth keeps it busy. Where a wait takes long even without a queue,
//! as to connect, that would starve it, so the depth is *deep*:
//!
//! `shallow = 1 + rate * SHORT`, `deep = shallow + rate * HEADROOM * base`, `rate = sum(n) / sum(wait)`
//!
//! The two take turns. A shallow stretch gives the base. In a deep one the rate and the depth raise each
//! other until waits grow, so its end shows a queue and *confirms* the rate. Whichever is the better gets
//! longer stretches, and deep is better if it gained any rate.

use super::{PATIENCE, TINY};

/// A wait this short is no reason to hold anyone back.
pub(crate) const SHORT: f64 = 0.01;
const HEADROOM: f64 = 3.0;
/// The factor by which a deep stretch must raise the rate to be the better.
const GAIN: f64 = 1.25;
/// The rate is taken over about this many waits.
const WAITS: f64 = 16.0;
/// A stretch lasts for its depth in waits, and at least so many.
const FEWEST: f64 = 2.0;
/// A deep one lasts this many times that, since its first waits met less of a queue.
const DEEP_LENGTH: f64 = 2.0;
/// Each time that the same one is better again, its stretch gets this many times longer, so often.
const LONGER: f64 = 3.0;
const MOST_WINS: i32 = 4;
/// If the rate falls by this factor, the base may have changed.
const SURPRISE: f64 = 4.0;
/// While no wait ends, one more may be pending after this long, or after so many usual gaps. Those that
/// are pending may be stuck for a reason of their own.
pub(crate) const LOOK_EVERY: f64 = 1.0;
const GAPS: f64 = 8.0;
/// What is known is forgotten after this many bases, or a patience, without a long wait.
const STALE: f64 = 10.0;

/// One wait at the bottleneck itself.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Wait {
    pub(crate) began: f64,
    /// How many were pending then, with itself.
    pub(crate) depth: f64,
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
    /// Adds a wait, and keeps this share of the earlier ones.
    fn add(&mut self, keep: f64, depth: f64, time: f64) {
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
}

#[derive(Debug, Default)]
pub(crate) struct Depth {
    recent: Sums,
    is_deep: bool,
    /// This stretch, and when it began.
    stretch: Sums,
    since: f64,
    /// The last shallow one.
    shallow: Sums,
    /// How often in a row deep has been the better, or below zero, shallow.
    wins: i32,
    /// The rate at the end of the last deep stretch, while it is confirmed.
    confirmed: Option<f64>,
    /// When a wait last ended, or began with none pending.
    progress_at: f64,
}

impl Depth {
    pub(crate) fn new(now: f64) -> Self {
        Self { since: f64::NEG_INFINITY, progress_at: now, ..Self::default() }
    }

    fn base(&self) -> f64 {
        self.shallow.time / self.shallow.waits.max(1.0)
    }

    fn depth(&self) -> f64 {
        let allowed = SHORT + if self.is_deep { HEADROOM * self.base() } else { 0.0 };
        (1.0 + self.recent.rate() * allowed).floor()
    }

    /// Call this first. The oldest pending wait began no earlier than `head`.
    pub(crate) fn advance(&mut self, now: f64, head: f64, is_calm: bool) {
        if head - self.progress_at > PATIENCE.max(STALE * self.base()) {
            *self = Self::new(now);
        }
        self.progress_at = self.progress_at.max(head);
        if is_calm {
            (self.wins, self.confirmed) = (0, None);
        }
    }

    pub(crate) fn limit(&self, now: f64) -> usize {
        let gap = if self.recent.depth > 0.0 { self.recent.rate().recip() } else { 0.0 };
        let looks = (now - self.progress_at) / LOOK_EVERY.max(GAPS * gap);
        (self.depth() + looks.max(0.0)) as usize
    }

    /// Waits that end in a second. A long silence bounds it.
    pub(crate) fn rate(&self, now: f64) -> f64 {
        let silence = now - self.progress_at;
        if self.recent.depth == 0.0 || silence > PATIENCE {
            silence.max(SHORT).recip()
        } else {
            self.recent.rate()
        }
    }

    /// Nobody is refused before this time, unless the rate is confirmed.
    pub(crate) fn trial_until(&self) -> Option<f64> {
        self.confirmed.is_none().then(|| self.progress_at + PATIENCE.max(STALE * self.base()))
    }

    /// A wait has ended, with what it waited for or because its caller has left.
    pub(crate) fn end(&mut self, now: f64, wait: Wait, is_served: bool) {
        let (depth, time) = (if is_served { wait.depth } else { 0.0 }, now - wait.began);
        let counts =
            wait.began >= self.since && if self.is_deep { wait.was_held } else { wait.depth <= self.depth() };
        self.recent.add(1.0 - 1.0 / WAITS, depth, time);
        if !is_served {
            return;
        }
        self.progress_at = now;
        if self.confirmed.is_some_and(|rate| self.recent.rate() < rate / SURPRISE) {
            (self.wins, self.confirmed) = (0, None);
            return self.begin(now, false);
        }
        if counts {
            self.stretch.add(1.0, depth, time);
        }
        if self.stretch.waits >= self.length() {
            self.close();
            self.begin(now, !self.is_deep);
        }
    }

    fn length(&self) -> f64 {
        let (length, wins) = if self.is_deep { (DEEP_LENGTH, self.wins) } else { (1.0, -self.wins) };
        length * self.depth().max(FEWEST) * LONGER.powi(wins.max(0))
    }

    fn close(&mut self) {
        if !self.is_deep {
            self.shallow = self.stretch;
            return;
        }
        self.wins = match self.stretch.rate() > GAIN * self.shallow.rate() {
            true => (self.wins + 1).clamp(1, MOST_WINS),
            false => (self.wins - 1).clamp(-MOST_WINS, -1),
        };
        self.confirmed = Some(self.stretch.rate());
    }

    fn begin(&mut self, now: f64, is_deep: bool) {
        (self.is_deep, self.stretch, self.since) = (is_deep, Sums::default(), now);
    }
}
