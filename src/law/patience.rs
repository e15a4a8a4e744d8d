//! How long callers have lately been seen to wait. Times are in seconds.
//!
//! Only the oldest waiter's leaving is evidence. If any other leaves, an older one has waited longer.

/// So many oldest waiters in a row must give up.
const WITNESSES: u32 = 3;
/// The estimate is dropped when a waiter stays this many times as long.
const OUTLASTED: f64 = 1.5;
/// No caller's timeout is shorter than this. One that leaves sooner has changed its mind.
const LEAST: f64 = 0.1;
/// What was seen is believed for this long.
const MEMORY: f64 = 60.0;

#[derive(Debug, Default)]
pub(crate) struct Patience {
    /// The mean wait of the latest witnesses.
    wait: f64,
    witnesses: u32,
    seen_at: f64,
}

impl Patience {
    /// The oldest waiter has given up.
    pub(crate) fn give_up(&mut self, now: f64, wait: f64) {
        if wait >= LEAST {
            self.witnesses = WITNESSES.min(self.witnesses + 1);
            self.wait += (wait - self.wait) / f64::from(self.witnesses);
            self.seen_at = now;
        }
    }

    /// The oldest waiter is still there.
    pub(crate) fn endure(&mut self, now: f64, wait: f64) {
        if wait > OUTLASTED * self.wait || now - self.seen_at > MEMORY {
            self.witnesses = 0;
        }
    }

    /// Infinite while it is not known.
    pub(crate) fn seconds(&self) -> f64 {
        if self.witnesses == WITNESSES { self.wait } else { f64::INFINITY }
    }
}
