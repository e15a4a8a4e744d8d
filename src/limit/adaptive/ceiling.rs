//! The bound on all requests that await a response head.
//!
//! Each of them holds a reference on its thread's stripe, so they are counted already. While no
//! stripe holds more than its share the sum cannot be near the bound, and no thread need touch
//! another's memory. A request is counted before it looks, so two cannot take the last place.

use crate::Priority;
use crate::util::{Local, STRIPES, Stripes};
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicUsize, fence};

const DEFAULT: usize = 10_000;

#[derive(Debug)]
pub(super) struct Ceiling {
    limit: AtomicUsize,
    /// Some stripe may hold more than its share, so everyone must add them up.
    uneven: AtomicBool,
    /// There is other traffic to keep the top of the ceiling for.
    varied: AtomicBool,
}

impl Default for Ceiling {
    fn default() -> Self {
        Self { limit: DEFAULT.into(), uneven: false.into(), varied: false.into() }
    }
}

impl Ceiling {
    pub(super) fn limit(&self) -> usize {
        self.limit.load(Relaxed)
    }

    pub(super) fn set_limit(&self, limit: usize) {
        self.limit.store(limit, Relaxed);
        self.uneven.store(true, SeqCst);
    }

    #[inline]
    pub(super) fn note_variety(&self) {
        if !self.varied.load(Relaxed) {
            self.varied.store(true, Relaxed);
        }
    }

    /// Half of an even share, which leaves room for races over `uneven`.
    #[inline]
    fn share(&self) -> usize {
        self.limit() / (2 * STRIPES)
    }

    /// Counts a request if it fits. `own` gives how many its route has in flight.
    #[inline(always)]
    pub(super) fn enter<T>(
        &self,
        all: &Stripes<T>,
        tier: Priority,
        own: impl FnOnce() -> u64,
    ) -> Option<Local<T>> {
        let place = all.local();
        let far_below = place.on_stripe() <= self.share() && !self.uneven.load(Relaxed);
        (far_below || self.fits(all, tier, own)).then_some(place)
    }

    #[cold]
    fn fits<T>(&self, all: &Stripes<T>, tier: Priority, own: impl FnOnce() -> u64) -> bool {
        fence(SeqCst);
        let (count, limit) = (all.locals(), self.limit());
        let uneven = count > self.share();
        if self.uneven.load(Relaxed) != uneven {
            self.uneven.store(uneven, SeqCst);
        }
        // Optional requests, and a route that hangs, must not take the last tenth from all others.
        let may_fill = || match tier {
            Priority::Optional => false,
            Priority::Important => !self.varied.load(Relaxed) || own() <= limit as u64 / 4,
            _ => true,
        };
        count <= limit - limit / 10 || count <= limit && may_fill()
    }
}
