//! The bound on all requests that await a response head.
//!
//! Each of them holds a reference on its thread's stripe, so they are counted already. While no
//! stripe holds more than its share the sum cannot be near the bound, and no thread need touch
//! another's memory. A request is counted before it looks, so two cannot take the last place.

use crate::Priority;
use crate::util::{Local, STRIPES, Stripes, lock};
use std::sync::Mutex;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicUsize, fence};

const DEFAULT: usize = 100_000;

/// No stripe holds more than its share.
const EVEN: u8 = 0;
/// Some stripe may, so everyone must add them up.
const UNEVEN: u8 = 1;
/// Someone is making sure that none does. Whoever sees otherwise meanwhile overwrites this.
const SETTLING: u8 = 2;

#[derive(Debug)]
pub(super) struct Ceiling {
    limit: AtomicUsize,
    spread: AtomicU8,
    /// There is other traffic to keep the top of the ceiling for.
    varied: AtomicBool,
    /// Requests that count each other out try again one at a time. So the last place is not lost.
    last_call: Mutex<()>,
}

impl Default for Ceiling {
    fn default() -> Self {
        Self { limit: DEFAULT.into(), spread: EVEN.into(), varied: false.into(), last_call: Mutex::default() }
    }
}

impl Ceiling {
    #[inline]
    pub(super) fn limit(&self) -> usize {
        self.limit.load(SeqCst)
    }

    pub(super) fn set_limit(&self, limit: usize) {
        self.limit.store(limit, SeqCst);
        self.spread.store(UNEVEN, SeqCst);
    }

    #[inline]
    pub(super) fn note_variety(&self) {
        if !self.varied.load(Relaxed) {
            self.varied.store(true, Relaxed);
        }
    }

    /// Together the shares stay clear of the last tenth, which has rules of its own.
    #[inline]
    fn share(&self) -> usize {
        self.limit() / (STRIPES + STRIPES / 4)
    }

    /// Counts a request if it fits. `own` gives how many its route has in flight.
    #[inline(always)]
    pub(super) fn enter<T>(
        &self,
        all: &Stripes<T>,
        tier: Priority,
        own: impl Fn() -> u64,
    ) -> Option<Local<T>> {
        let place = all.local();
        if place.on_stripe() <= self.share() && self.spread.load(SeqCst) == EVEN {
            return Some(place);
        }
        self.enter_by_sum(place, all, tier, &own)
    }

    #[cold]
    fn enter_by_sum<T>(
        &self,
        place: Local<T>,
        all: &Stripes<T>,
        tier: Priority,
        own: &dyn Fn() -> u64,
    ) -> Option<Local<T>> {
        let keep = |place| self.fits(self.count(all), tier, own).then_some(place);
        keep(place).or_else(|| {
            let _alone = lock(&self.last_call);
            keep(all.local())
        })
    }

    /// Adds up the stripes, and notes whether others must too.
    fn count<T>(&self, all: &Stripes<T>) -> usize {
        let sum = || {
            fence(SeqCst);
            all.locals()
        };
        let change = |from, to| self.spread.compare_exchange(from, to, SeqCst, SeqCst).is_ok();
        let count = sum();
        if count <= self.share() && change(UNEVEN, SETTLING) {
            change(SETTLING, if sum() <= self.share() { EVEN } else { UNEVEN });
        } else if count > self.share() && self.spread.load(SeqCst) != UNEVEN {
            self.spread.store(UNEVEN, SeqCst);
        }
        count
    }

    /// Optional requests, and a route that hangs, must not take the last tenth from all the others.
    fn fits(&self, count: usize, tier: Priority, own: &dyn Fn() -> u64) -> bool {
        let limit = self.limit();
        let may_fill = || match tier {
            Priority::Optional => false,
            Priority::Important => !self.varied.load(Relaxed) || own() <= limit as u64 / 4,
            _ => true,
        };
        count <= limit - limit / 10 || count <= limit && may_fill()
    }
}
