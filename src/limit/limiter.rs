use super::slots::Slots;
use super::{Acquire, Class, Queue, Rules};
use crate::types::setting::{at_least_one, or_panic, share};
use crate::types::{Decision, Priority, Reason, Snapshot};
use crate::util::{Local, Stripes, clock};
use std::future::poll_fn;
use std::sync::Arc;

/// A concurrency limit without HTTP, for queue consumers, WebSockets and the like.
///
/// Clones share the limit, as does a [`ConcurrencyLayer`](crate::ConcurrencyLayer) made from one. A
/// queue or a reserve applies only to the value that its setter returns, and to clones of that.
///
/// ```
/// use tower_shed::Limiter;
///
/// let limiter = Limiter::new(1);
/// let permit = limiter.try_acquire().expect("the first is admitted");
/// assert!(limiter.try_acquire().is_none());
/// drop(permit);
/// assert_eq!(limiter.in_flight(), 0);
/// ```
#[derive(Clone, Debug)]
pub struct Limiter(pub(super) Stripes<Slots>, pub(super) Rules);

impl Limiter {
    /// A limit of `limit` permits at a time.
    ///
    /// # Panics
    /// If `limit` is 0.
    #[track_caller]
    pub fn new(limit: usize) -> Self {
        Self(Stripes::new(Slots::new(or_panic(at_least_one("limit", limit)))), Rules::NO_QUEUE)
    }

    /// A limit with the queue of the runtime-delay gate and of the adaptive limit.
    pub(super) fn self_sizing(limit: usize) -> Self {
        Self::new(limit).queue(Queue(Rules::SELF_SIZING))
    }

    /// Lets [`acquire`](Self::acquire) wait for a permit.
    #[must_use]
    pub fn queue(self, queue: Queue) -> Self {
        Self(self.0, Rules { reserve: self.1.reserve, ..queue.0 })
    }

    /// Keeps this share of the limit for critical work. The other tiers keep at least one slot.
    ///
    /// # Panics
    /// Unless it is from 0 to 1.
    #[must_use]
    #[track_caller]
    pub fn reserve_for_critical(self, reserved: f64) -> Self {
        Self(self.0, Rules { reserve: or_panic(share("reserve_for_critical", reserved)), ..self.1 })
    }

    /// A permit for important work, if one is free and nobody waits for it.
    pub fn try_acquire(&self) -> Option<Permit> {
        self.try_acquire_as(Priority::Important, 1)
    }

    #[inline]
    pub(crate) fn try_acquire_as(&self, tier: Priority, weight: u32) -> Option<Permit> {
        self.0.try_take(&self.1, tier, weight).then(|| Permit(Owner::Sole(self.0.local(), weight)))
    }

    /// A permit for work of this tier, after a wait in the queue if there is one.
    ///
    /// # Errors
    /// The reason for refusing, if the limit or the queue is full or the wait was too long.
    pub async fn acquire(&self, tier: Priority) -> Result<Permit, Reason> {
        let mut acquire = Acquire::default();
        loop {
            match acquire.advance(self, (tier, 1), || tier.into()) {
                Decision::Admit => return acquire.take().ok_or(Reason::ConcurrencyLimit),
                Decision::Wait => poll_fn(|cx| acquire.poll_wait(cx)).await,
                Decision::Refuse(reason) => return Err(reason),
            }
        }
    }

    /// How many permits are held.
    pub fn in_flight(&self) -> usize {
        self.0.in_flight()
    }

    /// The current limit.
    pub fn limit(&self) -> usize {
        self.0.limit()
    }

    /// Changes the limit. Permits that are held stay valid, and 0 admits nothing more.
    pub fn set_limit(&self, limit: usize) {
        self.0.set_limit(limit);
    }

    /// How many may wait.
    pub(crate) fn room(&self) -> usize {
        self.1.length
    }

    /// Adds the queue to a snapshot, and gives its longest wait.
    pub(crate) fn report_queue(&self, snapshot: &mut Snapshot) -> std::time::Duration {
        let (len, wait) = self.0.queued();
        let wait = clock::duration(wait);
        snapshot.queued += len;
        snapshot.queue_wait = snapshot.queue_wait.max(wait);
        wait
    }
}

/// One slot of a limit, returned when this is dropped.
#[derive(Debug)]
#[must_use = "the slot is returned as soon as the permit is dropped"]
pub struct Permit(Owner);

#[derive(Debug)]
enum Owner {
    /// With the number of slots.
    Sole(Local<Slots>, u32),
    Timed {
        _timed: Box<Timed>,
    },
    Both {
        _permits: Box<[Permit; 2]>,
    },
    Shared {
        _permit: Arc<Permit>,
    },
}

/// Tells the queue what its route's requests cost. Only those that had to wait are timed.
#[derive(Debug)]
struct Timed {
    slots: Local<Slots>,
    class: Class,
    began: f64,
}

impl Drop for Timed {
    fn drop(&mut self) {
        self.slots.learn(self.class.route, clock::now() - self.began);
        self.slots.release(self.class.weight);
    }
}

impl Permit {
    /// Owns the slots that the queue has counted for a waiter.
    pub(super) fn granted(slots: Local<Slots>, &class: &Class) -> Self {
        Self(match class.cost {
            Some(_) => Owner::Sole(slots, class.weight),
            None => Owner::Timed { _timed: Box::new(Timed { slots, class, began: clock::now() }) },
        })
    }

    /// One that owns both.
    pub(crate) fn and(self, other: Self) -> Self {
        Self(Owner::Both { _permits: Box::new([self, other]) })
    }

    /// Leaves a share of the slot in `permit` and gives another. It returns when both are gone.
    pub(crate) fn share(permit: &mut Option<Self>) -> Slot {
        let shared = permit.take().map(Arc::new);
        *permit = shared.clone().map(|shared| Self(Owner::Shared { _permit: shared }));
        Slot { _permit: shared }
    }
}

impl Drop for Permit {
    #[inline]
    fn drop(&mut self) {
        if let Owner::Sole(slots, weight) = &self.0 {
            slots.release(*weight);
        }
    }
}

/// A request's slot, which stays taken for as long as any clone of this lives.
///
/// It is a request extension under [`share_slot`](crate::ConcurrencyLayer::share_slot). Move it
/// into work that goes on when the client disconnects, such as `spawn_blocking` or a WebSocket.
#[derive(Clone, Debug)]
pub struct Slot {
    /// Probes hold no slot, and nor do requests while the layer is off.
    _permit: Option<Arc<Permit>>,
}
