//! Lets through a given rate, or a given share, without a lock.

use crate::util::AtomicF64;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

/// A token bucket kept as one number: the time at which it will be full again.
#[derive(Debug)]
pub(crate) struct Bucket(AtomicF64);

impl Default for Bucket {
    fn default() -> Self {
        Self(AtomicF64::new(f64::NEG_INFINITY))
    }
}

impl Bucket {
    /// Makes the bucket full by this time at the latest. A debt from a low rate would otherwise
    /// outlast it.
    #[cfg(feature = "sysinfo")]
    pub(crate) fn fill_by(&self, time: f64) {
        self.0.update(|full_at| Some(full_at.min(time)));
    }

    /// Takes a token from a bucket that holds `depth` and gains `rate` a second.
    pub(crate) fn take(&self, now: f64, rate: f64, depth: f64) -> bool {
        self.0.update(|full_at| {
            let full_at = full_at.max(now);
            // Half a token absorbs rounding.
            ((full_at - now) * rate < depth - 0.5).then(|| full_at + rate.recip())
        })
    }
}

/// Picks a share of a stream, evenly spread: chance would make runs of refusals, and a plain count
/// could fall in step with a pattern in the traffic.
#[derive(Debug, Default)]
pub(crate) struct Sieve(AtomicU32);

impl Sieve {
    pub(crate) fn picks(&self, share: f64) -> bool {
        // Steps of the golden ratio cover the unit interval more evenly than any others.
        const GOLDEN: u32 = 0x9E37_79B9;
        share > 0.0 && f64::from(self.0.fetch_add(GOLDEN, Relaxed)) < share * 2f64.powi(32)
    }
}

#[cfg(all(test, feature = "sysinfo"))]
mod tests {
    #[test]
    fn a_debt_from_a_low_rate_does_not_outlast_it() {
        let bucket = super::Bucket::default();
        assert!(bucket.take(0.0, 0.01, 1.0) && !bucket.take(1.0, 100.0, 1.0));
        bucket.fill_by(1.0);
        assert!(bucket.take(1.0, 100.0, 1.0));
    }
}
