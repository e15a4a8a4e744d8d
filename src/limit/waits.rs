//! Lets a few waits be pending at a named bottleneck, and keeps the rest in the one queue.
//!
//! A slot is one pending wait. While waits are short, nothing is locked and nothing is learnt.

use super::slots::{Steering, Woken};
use super::{Acquire, Class, Limiter, Permit, Rules};
use crate::law::Mean;
use crate::law::depth::{Depth, LOOK_EVERY, SHORT, Wait};
use crate::types::{Decision, Reason};
use crate::util::{AtomicF64, clock, lock};
use std::future::poll_fn;
use std::sync::Mutex;

/// While waits are short, so many may be pending beyond the depth.
const BURST: usize = 32;
/// The typical cost is a mean over about this many requests.
const COSTS: f64 = 64.0;

#[derive(Debug)]
pub(crate) struct Waits {
    pub(crate) limiter: Limiter,
    /// The oldest pending wait began no earlier than this, if they end in order.
    head: AtomicF64,
    /// The cost of a request of which nothing is known.
    typical: AtomicF64,
    state: Mutex<State>,
}

#[derive(Debug)]
struct State {
    depth: Depth,
    /// Of the requests that the queue has served. It turns a rate into slot time.
    cost: Mean,
    steering: Option<Steering>,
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
        let Limiter(slots, rules) = Limiter::self_sizing(1);
        Self {
            limiter: Limiter(slots, Rules { is_named: true, ..rules }),
            head: AtomicF64::new(f64::NEG_INFINITY),
            typical: AtomicF64::new(SHORT),
            state: Mutex::new(State {
                depth: Depth::new(f64::NEG_INFINITY),
                cost: Mean::default(),
                steering: None,
            }),
        }
    }
}

impl Waits {
    /// Lets a wait begin at once, if there is room for it or waits are short.
    #[inline]
    pub(crate) fn try_enter(&self) -> Option<Pending<'_>> {
        let now = clock::now();
        let permit =
            self.limiter.try_acquire_beyond(if now - self.head.get() <= SHORT { BURST } else { 0 })?;
        Some(self.begin(now, permit, false))
    }

    /// Lets a wait begin in its turn.
    pub(crate) async fn enter(&self, class: Class) -> Result<Pending<'_>, Reason> {
        let cost = self.limiter.0.expected(&self.limiter.1, &class).unwrap_or(self.typical.get());
        let mut acquire = Acquire::default();
        loop {
            self.update(|_, _| ());
            match acquire.advance(&self.limiter, (class.tier, 1), || Class { cost: Some(cost), ..class }) {
                Decision::Admit => break,
                Decision::Refuse(reason) => return Err(reason),
                Decision::Wait => {
                    // If nothing arrives and nothing ends, only a waiter can make time pass for the law.
                    let turn = poll_fn(|cx| acquire.poll_wait(cx));
                    let _ = tokio::time::timeout(clock::duration(LOOK_EVERY), turn).await;
                }
            }
        }
        let permit = acquire.take().ok_or(Reason::ConcurrencyLimit)?;
        lock(&self.state).cost.add(cost, 1.0 / COSTS);
        Ok(self.begin(clock::now(), permit, true))
    }

    #[inline]
    fn begin(&self, now: f64, permit: Permit, was_held: bool) -> Pending<'_> {
        let depth = self.limiter.in_flight();
        if depth == 1 {
            self.head.set(now);
        }
        Pending {
            waits: self,
            wait: Wait { began: now, depth: depth as f64, was_held },
            is_served: false,
            permit,
        }
    }

    /// Lets time pass for the law, makes a change, and carries out what it has decided.
    fn update(&self, change: impl FnOnce(&mut Depth, f64)) {
        // Declared first, so that it is dropped after the lock.
        let mut woken = Woken::default();
        let State { depth, cost, steering } = &mut *lock(&self.state);
        let (now, front) = (clock::now(), self.limiter.0.front());
        let head = if self.limiter.in_flight() == 0 { now } else { self.head.get() };
        depth.advance(now, head, front.is_empty && !front.is_behind);
        change(depth, now);
        let cost = cost.get().unwrap_or(SHORT);
        self.typical.set(cost);
        let new = Steering {
            limit: depth.limit(now),
            capacity: depth.rate(now) * cost,
            trial_until: depth.trial_until(),
        };
        if steering.replace(new) != Some(new) {
            woken.add(self.limiter.0.steer(new));
        }
    }
}

impl Pending<'_> {
    /// It has what it waited for. Says whether others are being held back.
    #[inline]
    pub(crate) fn served(mut self) -> bool {
        self.is_served = true;
        self.waits.limiter.0.has_waiters()
    }
}

impl Drop for Pending<'_> {
    #[inline]
    fn drop(&mut self) {
        let Self { waits, wait, is_served, .. } = *self;
        if wait.was_held || waits.limiter.0.has_waiters() || clock::now() - wait.began > SHORT {
            waits.update(|depth, now| depth.end(now, wait, is_served));
        }
        if is_served {
            waits.head.update(|head| (head < wait.began).then_some(wait.began));
        }
    }
}
