use super::class::rank;
use super::slots::Slots;
use super::{Acquire, Class, Permit, Queue, Rules};
use crate::law::stall::LOOK_EVERY;
use crate::types::setting::{at_least_one, or_panic, share};
use crate::types::{Decision, Priority, Reason, Resource, Snapshot};
use crate::util::{Stripes, clock};
use std::future::poll_fn;
use std::pin::pin;
use std::task::Poll;
use std::time::Duration;
use tokio::time::timeout;

/// So many waiters each keep a timer for the next look, of at least so many seconds.
const FEW_WAITERS: usize = 4;
const LEAST_PAUSE: f64 = 0.001;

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

    /// A limit with a queue that fits itself to the service.
    pub(super) fn self_sizing(limit: usize) -> Self {
        Self::new(limit).queue(Queue(Rules::SELF_SIZING))
    }

    /// The same, for a named bottleneck.
    pub(super) fn named(limit: usize) -> Self {
        Self::new(limit).queue(Queue(Rules { measures_all: true, ..Rules::SELF_SIZING }))
    }

    /// How long a request like this is expected to hold its slots.
    pub(super) fn expected(&self, class: &Class) -> Option<f64> {
        self.0.read(|waiters| waiters.expected(&self.1, class))
    }

    /// How long those of its caller and route have, where callers are told apart.
    pub(super) fn own_time(&self, class: &Class) -> Option<f64> {
        class.caller.is_told_apart().then(|| self.0.read(|waiters| waiters.own_time(&self.1, class)))?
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
        self.try_acquire_many(1)
    }

    /// One permit that takes `cost` of the limit, such as a message's bytes. A cost of 0 counts as 1.
    pub fn try_acquire_many(&self, cost: usize) -> Option<Permit> {
        self.try_acquire_as(Priority::Important, cost.max(1))
    }

    /// A permit, if nobody waits and fewer than so many are held beyond the limit.
    #[inline]
    pub(super) fn try_acquire_beyond(&self, extra: usize) -> Option<Permit> {
        self.0.try_take_beyond(extra).then(|| Permit::taken(self.0.local(), 1))
    }

    /// A permit, whatever the limit and whoever waits.
    pub(super) fn acquire_at_once(&self) -> Permit {
        self.0.take_anyway(1);
        Permit::taken(self.0.local(), 1)
    }

    pub(crate) fn is_too_large(&self, tier: Priority, size: usize) -> bool {
        self.0.is_too_large(&self.1, rank(tier), size)
    }

    #[inline(always)]
    pub(crate) fn try_acquire_as(&self, tier: Priority, size: usize) -> Option<Permit> {
        self.0.try_take(&self.1, tier, size).then(|| Permit::taken(self.0.local(), size))
    }

    /// A permit for work of this tier, after a wait in the queue if there is one.
    ///
    /// # Errors
    /// The reason for refusing, if the limit or the queue is full or the wait was too long.
    pub async fn acquire(&self, tier: Priority) -> Result<Permit, Reason> {
        self.acquire_many(tier, 1).await
    }

    /// As [`acquire`](Self::acquire), for one permit that takes `cost` of the limit. A cost of 0 counts
    /// as 1.
    ///
    /// ```
    /// use tower_shed::{Limiter, Priority, Reason};
    ///
    /// # #[tokio::main] async fn main() {
    /// let bytes = Limiter::new(1000);
    /// let permit = bytes.acquire_many(Priority::Important, 600).await.unwrap();
    /// assert!(bytes.try_acquire_many(600).is_none());
    /// assert_eq!(bytes.acquire_many(Priority::Important, 1001).await.unwrap_err(), Reason::TooLarge);
    /// # }
    /// ```
    ///
    /// # Errors
    /// Also [`Reason::TooLarge`], at once, if the cost is more than its tier may ever fill.
    pub async fn acquire_many(&self, tier: Priority, cost: usize) -> Result<Permit, Reason> {
        self.acquire_as(Class { size: cost.max(1), ..tier.into() }).await
    }

    pub(crate) async fn acquire_as(&self, class: Class) -> Result<Permit, Reason> {
        let mut acquire = Acquire::default();
        loop {
            match acquire.advance(self, (class.tier, class.size), || class) {
                Decision::Admit => return acquire.take().ok_or(Reason::ConcurrencyLimit),
                Decision::Wait => poll_fn(|cx| acquire.poll_wait(cx)).await,
                Decision::Refuse(reason) => return Err(reason),
            }
        }
    }

    /// As `acquire_as`, and calls `look` as it joins the queue and again after the seconds that this gives. If nothing
    /// arrives and nothing ends, only a waiter can make time pass for a law.
    pub(super) async fn acquire_looking(
        &self,
        class: Class,
        look: impl Fn() -> f64,
    ) -> Result<Permit, Reason> {
        let mut acquire = pin!(self.acquire_as(class));
        let mut result = poll_fn(|cx| Poll::Ready(acquire.as_mut().poll(cx))).await;
        loop {
            if let Poll::Ready(result) = result {
                return result;
            }
            // In a long queue, arrivals make it pass.
            let next = look().max(if self.queued().0 > FEW_WAITERS { LOOK_EVERY } else { LEAST_PAUSE });
            result =
                timeout(clock::duration(next), acquire.as_mut()).await.map_or(Poll::Pending, Poll::Ready);
        }
    }

    /// How much of the limit is taken: the number of permits, or the sum of their costs.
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

    #[cfg(feature = "serde")]
    pub(crate) fn own_queue(&self) -> Option<Queue> {
        (self.room() > 0).then_some(Queue(self.1))
    }

    /// How many may wait.
    pub(crate) fn room(&self) -> usize {
        self.1.length
    }

    /// The queue's length and its longest wait.
    pub(crate) fn queued(&self) -> (usize, Duration) {
        let (len, wait) = self.0.queued();
        (len, clock::duration(wait))
    }

    /// Adds the queue to a snapshot, and gives its longest wait.
    pub(crate) fn report_queue(&self, resource: Resource, snapshot: &mut Snapshot) -> Duration {
        if snapshot.is_detailed {
            snapshot.saturated.extend(self.saturation(resource));
        }
        let (len, wait) = self.queued();
        snapshot.queued += len;
        snapshot.queue_wait = snapshot.queue_wait.max(wait);
        wait
    }
}
