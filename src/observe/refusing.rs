//! One route's refusals of the last few seconds. Threads that race at the end of a window lose a few.

use crate::law::recent::{WINDOWS, place, span, window};
use crate::util::AtomicF64;
use std::sync::atomic::{AtomicI64, AtomicU32, Ordering::Relaxed};

#[derive(Debug, Default)]
struct Window {
    number: AtomicI64,
    began: AtomicF64,
    count: AtomicU32,
    /// A bit for each reason's index.
    reasons: AtomicU32,
}

#[derive(Debug, Default)]
pub(super) struct Refusing([Window; WINDOWS]);

impl Refusing {
    pub(super) fn add(&self, now: f64, reason: usize) {
        let number = window(now);
        let window = &self.0[place(number)];
        if window.number.load(Relaxed) != number || window.count.load(Relaxed) == 0 {
            window.number.store(number, Relaxed);
            window.began.set(now);
            [&window.count, &window.reasons].into_iter().for_each(|it| it.store(0, Relaxed));
        }
        window.count.fetch_add(1, Relaxed);
        if window.reasons.load(Relaxed) & 1 << reason == 0 {
            window.reasons.fetch_or(1 << reason, Relaxed);
        }
    }

    /// Refusals a second, and their reasons.
    pub(super) fn read(&self, now: f64) -> (f64, u32) {
        let (mut count, mut reasons, mut since) = (0, 0, now);
        for it in
            self.0.iter().filter(|it| (0..WINDOWS as i64).contains(&(window(now) - it.number.load(Relaxed))))
        {
            if let refusals @ 1.. = it.count.load(Relaxed) {
                (count, reasons, since) =
                    (count + refusals, reasons | it.reasons.load(Relaxed), since.min(it.began.get()));
            }
        }
        // A single refusal just now is not ten a second.
        (f64::from(count) / span(since, now).max(1.0), reasons)
    }
}
