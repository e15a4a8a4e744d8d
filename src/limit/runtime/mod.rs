//! Moves the async runtime's backlog into a queue where it can be seen, ordered and refused.
//!
//! Handlers that compute keep the number in flight at the number of workers, and their backlog
//! waits in the run queue and the sockets. So once a turn of the event loop has been long, further
//! requests need a slot, and a slot comes back only when its turn has ended and the sockets have
//! been read. The loop then alternates between one batch of work and all reading, and the rest wait
//! in our queue.

mod turn;

use super::slots::Steering;
use super::{Acquire, Bill, Class, Limiter, Permit, Proof, Queue, RouteId, Rules, WaitChange};
use crate::law::batch::{Batch, LEAST_BUDGET, TRIVIAL};
use crate::types::{Decision, Reason, Resource, Snapshot};
use crate::util::{clock, lock};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Wake};
use tokio::runtime::{Handle, Id};

/// A slot is a microsecond of a turn's budget.
const SLOTS_A_SECOND: f64 = 1e6;
/// What a body does after this many seconds is no part of its request's cost.
const LONGEST_BODY: f64 = 5.0;

#[derive(Debug, Default)]
pub(crate) struct Pacer {
    /// Someone was waiting for some runtime when last seen, so newcomers may not go ahead.
    crowded: AtomicBool,
    /// A thread-per-core server has one layer on many runtimes, each with its own backlog.
    runtimes: Mutex<Vec<Arc<Runtime>>>,
}

#[derive(Debug)]
struct Runtime {
    id: Id,
    workers: usize,
    limiter: Limiter,
    batch: Mutex<Batch>,
}

/// The hold of [`RuntimeDelayGate`](crate::gates::RuntimeDelayGate), which is empty unless the request
/// met a backlog.
#[derive(Debug, Default)]
pub struct RuntimeDelayHold(Option<Box<Measured>>);

#[derive(Debug)]
struct Measured {
    runtime: Arc<Runtime>,
    acquire: Acquire,
    bill: Option<Bill>,
    route: RouteId,
    arrived: f64,
    /// When the current piece of the handler began, and what all its pieces have taken.
    began: f64,
    spent: Option<f64>,
}

impl Pacer {
    /// Whether a request may start without even a look at the clock.
    #[inline]
    pub(crate) fn may_skip_clock(&self) -> bool {
        !self.crowded.load(Relaxed) && turn::passes_untimed()
    }

    /// Whether a request may start without a slot.
    #[inline]
    pub(crate) fn is_clear(&self, now: f64) -> bool {
        !turn::is_long(now) && !self.crowded.load(Relaxed)
    }

    /// Whether there has been a backlog lately.
    pub(crate) fn is_busy(&self, now: f64) -> bool {
        self.crowded.load(Relaxed) || turn::were_long(now)
    }

    /// Whether turns have stayed long, which is all that an observer can know of an overload.
    pub(crate) fn seems_overloaded(&self, now: f64) -> bool {
        turn::stay_long(now)
    }

    /// Asks for a slot. After [`Decision::Wait`], finish `poll_slot` and ask again.
    pub(crate) fn advance(&self, hold: &mut RuntimeDelayHold, class: Class, now: f64) -> Decision {
        turn::time_the_next();
        if hold.0.is_none() {
            hold.0 = self.runtime(now).map(|runtime| {
                Box::new(Measured {
                    runtime,
                    acquire: Acquire::None,
                    bill: None,
                    route: class.route,
                    arrived: now,
                    began: now,
                    spent: None,
                })
            });
        }
        let Some(measured) = &mut hold.0 else { return Decision::Admit };
        let Runtime { limiter, batch, .. } = &*measured.runtime;
        let decision = measured.acquire.decision().unwrap_or_else(|| {
            let (cost, budget, has_room) = {
                let mut batch = lock(batch);
                (batch.read(class.route), batch.budget(), batch.has_room())
            };
            let class = Class { cost: Some(cost), ..class };
            let cost = limiter.own_time(&class).unwrap_or(cost);
            // A handler that is longer than the budget keeps just one worker busy.
            let size = (class.tier, slots(cost.min(budget)));
            if cost < TRIVIAL || has_room && !limiter.0.has_waiters() {
                measured.acquire =
                    limiter.try_acquire_as(size.0, size.1).map_or(Acquire::None, Acquire::Held);
                return Decision::Admit;
            }
            measured.acquire.advance(limiter, size, || class)
        });
        let elsewhere = || lock(&self.runtimes).iter().any(|runtime| runtime.limiter.0.has_waiters());
        self.crowded.store(limiter.0.has_waiters() || elsewhere(), Relaxed);
        if decision == Decision::Admit {
            // At once, so that a request which goes on to wait for something else holds up nobody.
            measured.use_slot();
        }
        match decision {
            Decision::Refuse(_) => Decision::Refuse(Reason::RuntimeDelay),
            other => other,
        }
    }

    fn runtime(&self, now: f64) -> Option<Arc<Runtime>> {
        let handle = Handle::try_current().ok()?;
        let mut runtimes = lock(&self.runtimes);
        // Forgetting idle runtimes restarts their measurement, and bounds this list.
        runtimes.retain(|runtime| Arc::strong_count(runtime) > 1 || !lock(&runtime.batch).is_stale(now));
        if let Some(known) = runtimes.iter().find(|runtime| runtime.id == handle.id()) {
            return Some(known.clone());
        }
        let workers = handle.metrics().num_workers();
        let limiter = Limiter::new(1).queue(Queue(Rules { size_is_time: true, ..Rules::SELF_SIZING }));
        let batch = Mutex::new(Batch::new(now));
        let runtime = Runtime { id: handle.id(), workers, limiter, batch };
        runtime.steer(LEAST_BUDGET);
        runtimes.push(Arc::new(runtime));
        runtimes.last().cloned()
    }

    pub(crate) fn report(&self, snapshot: &mut Snapshot) {
        let runtimes = lock(&self.runtimes).clone();
        let waits = runtimes.iter().map(|runtime| runtime.limiter.report_queue(Resource::Runtime, snapshot));
        snapshot.runtime_delay = Some(waits.max().unwrap_or_default());
    }
}

fn slots(seconds: f64) -> usize {
    (seconds * SLOTS_A_SECOND) as usize
}

impl Runtime {
    fn steer(&self, budget: f64) {
        let limit = slots(budget).saturating_mul(self.workers);
        if limit != self.limiter.limit() {
            self.limiter.0.steer(Steering::new(limit, self.workers as f64, Proof::Confirmed));
        }
    }
}

impl RuntimeDelayHold {
    pub(crate) fn has_begun(&self) -> bool {
        self.0.is_some()
    }

    pub(crate) fn poll_slot(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        self.0.as_mut().map_or(Poll::Ready(()), |measured| measured.acquire.poll_wait(cx))
    }

    pub(crate) fn change_slot_wait(&self, change: WaitChange) {
        self.0.iter().for_each(|measured| measured.acquire.change_wait(change));
    }

    /// Its response's body has to wait, and may never end. So a route that has no cost yet gets one now.
    pub(crate) fn pause_body(&mut self) {
        if let Some(Measured { runtime, route, spent: Some(spent), .. }) = self.0.as_deref() {
            lock(&runtime.batch).learn_first(*route, *spent);
        }
        self.0.take_if(|measured| measured.began - measured.arrived > LONGEST_BODY);
    }

    #[inline]
    pub(crate) fn begin_piece(&mut self) {
        if let Some(measured) = &mut self.0 {
            measured.begin();
        }
    }

    #[inline]
    pub(crate) fn end_piece(&mut self) {
        if let Some(measured) = &mut self.0 {
            measured.end();
        }
    }
}

impl Measured {
    /// Returns the slot after this turn.
    fn use_slot(&mut self) {
        self.bill = self.acquire.take_bill();
        if let Some(permit) = self.acquire.take() {
            let used = UsedSlot { runtime: self.runtime.clone(), _permit: permit };
            turn::at_turn_end(Arc::new(used).into());
        }
    }

    #[cold]
    fn begin(&mut self) {
        self.began = clock::now();
    }

    /// Learns the cost of a piece of the handler.
    #[cold]
    fn end(&mut self) {
        let piece = clock::now() - self.began;
        *self.spent.get_or_insert(0.0) += piece;
        lock(&self.runtime.batch).spend(piece);
    }
}

impl Drop for Measured {
    fn drop(&mut self) {
        if let Some(spent) = self.spent {
            lock(&self.runtime.batch).learn(self.route, spent);
            self.bill.take().into_iter().for_each(|bill| bill.pay(spent));
        }
    }
}

/// A waker that owns a slot, so the slot returns whether it is woken or dropped.
struct UsedSlot {
    runtime: Arc<Runtime>,
    _permit: Permit,
}

impl Wake for UsedSlot {
    fn wake(self: Arc<Self>) {
        let Runtime { workers, limiter, batch, .. } = &*self.runtime;
        let budget = {
            let mut batch = lock(batch);
            batch.end_turn(clock::now(), *workers, limiter.0.has_waiters());
            batch.budget()
        };
        self.runtime.steer(budget);
        // The poll that ended the turn has woken connections that are still unread. One more turn
        // lets their requests join the queue, whose newest would otherwise be a whole handler old.
        if limiter.0.has_waiters()
            && let Ok(runtime) = Handle::try_current()
        {
            runtime.spawn(async move {
                tokio::task::yield_now().await;
                drop(self);
            });
        }
    }
}
