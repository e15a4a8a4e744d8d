//! A histogram of the waits in a layer's queues.

use crate::types::WaitHistogram;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

/// In seconds.
const BOUNDS: [f64; 12] = [0.001, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0];

/// A timer fires a little late, and a wait that has timed out at a bound must not land in the next bucket.
const LATE: f64 = 1.02;

#[derive(Debug, Default)]
pub(crate) struct Waits {
    counts: [AtomicU64; BOUNDS.len() + 1],
    micros: AtomicU64,
}

impl Waits {
    pub(crate) fn add(&self, wait: Duration) {
        self.counts[BOUNDS.partition_point(|&bound| LATE * bound < wait.as_secs_f64())].fetch_add(1, Relaxed);
        self.micros.fetch_add(wait.as_micros() as u64, Relaxed);
    }

    pub(super) fn snapshot(&self) -> WaitHistogram {
        let mut count = 0;
        let totals = self.counts.each_ref().map(|bucket| {
            count += bucket.load(Relaxed);
            count
        });
        let sum = Duration::from_micros(self.micros.load(Relaxed));
        WaitHistogram { buckets: BOUNDS.into_iter().zip(totals).collect(), count, sum }
    }
}
