//! Lets a few waits be pending at a named bottleneck, and keeps the rest in the one queue.
//!
//! A slot is one pending wait. While waits are short, nothing is locked and nothing is learnt.

use super::slots::{Steering, Woken};
use super::{Class, Limiter, Permit, Proof};
use crate::law::Mean;
use crate::law::depth::{Depth, SHORT, Wait};
use crate::types::Reason;
use crate::util::{AtomicF64, clock, lock};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// While waits are short, so many may be pending beyond the depth.
const BURST: usize = 32;
/// The typical cost is a mean over about this many requests.
const COSTS: f64 = 64.0;

#[derive(Debug)]
pub(crate) struct Waits {
    pub(crate) limiter: Limiter,
    /// The oldest pending wait began no earlier than this, if they end in order.
    head: AtomicF64,
    /// The last wait to end was not short, or others were held back.
    is_slow: AtomicBool,
    /// The cost of a request of which nothing is known.
    typical: AtomicF64,
    state: Mutex<State>,
}

#[derive(Debug)]
struct State {
    depth: Depth,
    /// Of the requests that the queue has served. It turns a rate into slot time.
    cost: Mean,
}

/// A pending wait. Unless it is [`served`](Self::served), its caller has left.
#[derive(Debug)]
pub(crate) struct Pending<'a> {
    waits: &'a Waits,
    wait: Wait,
    is_served: bool,
    pub(crate) permit: Permit,
}

impl Default for Waits {
    fn default() -> Self {
        Self {
            limiter: Limiter::named(1),
            head: AtomicF64::new(f64::NEG_INFINITY),
            is_slow: AtomicBool::new(false),
            typical: AtomicF64::new(SHORT),
            state: Mutex::new(State { depth: Depth::new(f64::NEG_INFINITY), cost: Mean::default() }),
        }
    }
}

impl Waits {
    #[inline]
    pub(crate) fn is_slow(&self) -> bool {
        self.is_slow.load(Relaxed)
    }

    /// Lets a wait begin at once, if there is room for it or waits are short.
    #[inline]
    pub(crate) fn try_enter(&self) -> Option<Pending<'_>> {
        let now = clock::now();
        let permit =
            self.limiter.try_acquire_beyond(if now - self.head.get() <= SHORT { BURST } else { 0 })?;
        Some(self.begin(now, permit, false))
    }

    /// Lets a wait begin at once, whoever is held back.
    pub(crate) fn pass(&self) -> Pending<'_> {
        self.begin(clock::now(), self.limiter.acquire_at_once(), false)
    }

    /// Lets a wait begin in its turn.
    pub(crate) async fn enter(&self, class: Class) -> Result<Pending<'_>, Reason> {
        let cost = self.limiter.expected(&class).unwrap_or(self.typical.get());
        let look = || self.update(|depth, now| depth.endure(now, self.limiter.in_flight()));
        let permit = self.limiter.acquire_looking(Class { cost: Some(cost), ..class }, look).await?;
        lock(&self.state).cost.add(cost, 1.0 / COSTS);
        Ok(self.begin(clock::now(), permit, true))
    }

    #[inline]
    fn begin(&self, now: f64, permit: Permit, was_held: bool) -> Pending<'_> {
        let depth = self.limiter.in_flight();
        if depth == 1 {
            self.head.set(now);
        }
        Pending { waits: self, wait: Wait { began: now, depth, was_held }, is_served: false, permit }
    }

    /// Lets time pass for the law, makes a change, and carries out what it has decided.
    fn update<T>(&self, change: impl FnOnce(&mut Depth, f64) -> T) -> T {
        // Declared first, so that it is dropped after the lock.
        let mut woken = Woken::default();
        let State { depth, cost } = &mut *lock(&self.state);
        let (now, front) = (clock::now(), self.limiter.0.front());
        depth.advance(now, if self.limiter.in_flight() == 0 { now } else { self.head.get() }, front);
        let result = change(depth, now);
        let cost = cost.get().unwrap_or(SHORT);
        self.typical.set(cost);
        let proof = depth.trial_until().map_or(Proof::Confirmed, |hangs_at| Proof::Unmeasured { hangs_at });
        woken.add(self.limiter.0.steer(Steering::new(depth.limit(), depth.rate(now) * cost, proof)));
        result
    }
}

impl Pending<'_> {
    /// It has what it waited for.
    #[inline]
    pub(crate) fn served(mut self) {
        self.is_served = true;
    }
}

impl Drop for Pending<'_> {
    #[inline]
    fn drop(&mut self) {
        let Self { waits, wait, is_served, .. } = *self;
        let is_slow = wait.was_held || waits.limiter.0.has_waiters() || clock::now() - wait.began > SHORT;
        if is_slow != waits.is_slow() {
            waits.is_slow.store(is_slow, Relaxed);
        }
        if is_slow {
            waits.update(|depth, now| depth.end(now, wait, waits.limiter.in_flight() - 1, is_served));
        }
        if is_served {
            waits.head.update(|head| (head < wait.began).then_some(wait.began));
        }
    }
}
