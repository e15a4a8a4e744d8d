//! The bound on all requests that await a response head.
//!
//! Each of them holds a reference on its thread's stripe, so they are counted already. While no
//! stripe holds more than its share the sum cannot be near the bound, and no thread need touch
//! another's memory. A request is counted before it looks, so two cannot take the last place.

use super::{AtomicBool, AtomicU8, AtomicUsize, Census, Mutex, Priority, STRIPES};
use std::sync::atomic::Ordering::{Relaxed, SeqCst};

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
    pub(super) fn limit(&self) -> usize {
        self.limit.load(SeqCst)
    }

    pub(super) fn set_limit(&self, limit: usize) {
        self.limit.store(limit, SeqCst);
        self.spread.store(UNEVEN, SeqCst);
    }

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
    pub(super) fn enter<C: Census>(
        &self,
        all: &C,
        tier: Priority,
        own: impl Fn() -> u64,
    ) -> Option<C::Member> {
        let place = all.join();
        if C::on_stripe(&place) <= self.share() && self.spread.load(SeqCst) == EVEN {
            return Some(place);
        }
        self.enter_by_sum(place, all, tier, &own)
    }

    #[cold]
    fn enter_by_sum<C: Census>(
        &self,
        place: C::Member,
        all: &C,
        tier: Priority,
        own: &dyn Fn() -> u64,
    ) -> Option<C::Member> {
        let keep = |place| self.fits(self.count(all), tier, own).then_some(place);
        keep(place).or_else(|| {
            let _alone = self.last_call.lock();
            keep(all.join())
        })
    }

    /// Adds up the stripes, and notes whether others must too.
    fn count(&self, all: &impl Census) -> usize {
        let change = |from, to| self.spread.compare_exchange(from, to, SeqCst, SeqCst).is_ok();
        let count = all.count();
        let is_settling = count <= self.share() && change(UNEVEN, SETTLING);
        if is_settling && all.count() <= self.share() {
            change(SETTLING, EVEN);
        } else if is_settling || count > self.share() && self.spread.load(SeqCst) != UNEVEN {
            // Whatever it now is, since a slower thread may have ended our settling as its own.
            self.spread.swap(UNEVEN, SeqCst);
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
