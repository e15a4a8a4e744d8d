use crate::http::Head;
use crate::limit::{Acquire, Candidate, Limiter, Permit, Queue, WaitChange};
use crate::middleware::{Arrival, Ending, Gate, GateLayer, Hold};
use crate::types::{Decision, Reason, Resource, Setting, Snapshot};
use crate::util::opaque_debug;
use http::Extensions;
use std::sync::Arc;
use std::task::{Context, Poll};

/// Limits how many requests are in flight, to a number that you give. [`adaptive`](Self::adaptive) finds
/// the number by itself.
///
/// ```
/// use axum::{Router, routing::get};
/// use tower_shed::{ConcurrencyLayer, Queue};
///
/// let app: Router = Router::new()
///     // Two values are two limits, so this route has one of its own.
///     .route("/export", get(|| async { "rows" }).layer(ConcurrencyLayer::new(4).queue(Queue::new(20))))
///     .route("/", get(|| async { "hello" }))
///     .layer(ConcurrencyLayer::adaptive());
/// ```
///
/// A counter cannot see handlers that compute without awaiting. [`ShedLayer`](crate::ShedLayer)
/// covers those too.
pub type ConcurrencyLayer = GateLayer<ConcurrencyGate>;

/// The gate of [`ConcurrencyLayer`].
#[derive(Clone)]
pub struct ConcurrencyGate {
    pub(super) limiter: Limiter,
    cost: Option<Arc<Cost>>,
    release_at_head: bool,
    share_slot: bool,
}

type Cost = dyn Fn(&Head<'_>) -> usize + Send + Sync;

opaque_debug!(ConcurrencyGate);

impl ConcurrencyLayer {
    /// At most `limit` requests at a time, each until its response body ends. The next is refused
    /// at once with `concurrency_limit`.
    ///
    /// Without a queue, optional requests may fill only nine tenths of it.
    ///
    /// # Panics
    /// If `limit` is 0.
    #[track_caller]
    pub fn new(limit: usize) -> Self {
        Limiter::new(limit).into()
    }

    /// Lets requests wait for a slot.
    pub fn queue(self, queue: Queue) -> Self {
        self.with_gate(|gate| gate.limiter = gate.limiter.clone().queue(queue))
    }

    /// Keeps this share of the limit for critical requests.
    ///
    /// # Panics
    /// Unless it is from 0 to 1.
    #[track_caller]
    pub fn reserve_for_critical(self, share: f64) -> Self {
        let limiter = self.gate_ref().limiter.clone().reserve_for_critical(share);
        self.with_gate(|gate| gate.limiter = limiter)
    }

    /// Has each request take this much of the limit, and at least 1.
    ///
    /// One that costs more than its tier may ever fill is refused at once with `too_large`: a 413, or
    /// RESOURCE_EXHAUSTED for gRPC.
    ///
    /// ```
    /// use tower_shed::{ConcurrencyLayer, Queue};
    ///
    /// // 512 MiB of uploads at a time. One that does not declare its length counts as the most that the
    /// // service would read.
    /// let layer = ConcurrencyLayer::new(512 << 20)
    ///     .cost(|head| head.content_length().unwrap_or(2 << 20))
    ///     .queue(Queue::new(100));
    /// ```
    pub fn cost(self, cost: impl Fn(&Head<'_>) -> usize + Send + Sync + 'static) -> Self {
        self.with_gate(|gate| gate.cost = Some(Arc::new(cost)))
    }

    /// Returns the slot with the response head, so that streaming bodies do not count.
    pub fn release_at_head(self) -> Self {
        self.with_gate(|gate| gate.release_at_head = true)
    }

    /// Gives each handler its [`Slot`](crate::Slot) as a request extension, to keep alive in work
    /// that outlives the request.
    ///
    /// ```
    /// use axum::{Extension, Router, routing::post};
    /// use tower_shed::{ConcurrencyLayer, Slot};
    ///
    /// async fn resize(Extension(slot): Extension<Slot>) {
    ///     // The job goes on if the client disconnects, and so does its slot.
    ///     let job = tokio::task::spawn_blocking(move || drop(slot));
    ///     job.await.unwrap();
    /// }
    ///
    /// let app: Router = Router::new().route("/", post(resize)).layer(ConcurrencyLayer::new(8).share_slot());
    /// ```
    pub fn share_slot(self) -> Self {
        self.with_gate(|gate| gate.share_slot = true)
    }
}

/// A fixed limit that requests share with other holders of the limiter.
impl From<Limiter> for ConcurrencyLayer {
    fn from(limiter: Limiter) -> Self {
        Self::from_gate(ConcurrencyGate { limiter, cost: None, release_at_head: false, share_slot: false })
    }
}

/// The hold of [`ConcurrencyGate`].
#[derive(Debug, Default)]
pub struct ConcurrencyHold {
    acquire: Acquire,
    until_body_ends: bool,
}

impl ConcurrencyGate {
    /// Requests past the limit run without a slot, so the counter moves as it would in earnest.
    #[cold]
    fn observe(&self, arrival: &mut Arrival<'_>, acquire: &mut Acquire, size: usize) -> Decision {
        if let Some(permit) = self.limiter.try_acquire_as(arrival.tier(), size) {
            *acquire = Acquire::Held(permit);
            return Decision::Admit;
        }
        // How many like it could run at once.
        let running = self.limiter.limit() / size;
        match self.limiter.room() {
            _ if self.limiter.is_too_large(arrival.tier(), size) => Decision::Refuse(Reason::TooLarge),
            0 => Decision::Refuse(Reason::ConcurrencyLimit),
            room if arrival.observer().locals() > running.saturating_add(room) => {
                Decision::Refuse(Reason::QueueFull)
            }
            _ => {
                arrival.would_hold = true;
                Decision::Admit
            }
        }
    }
}

#[inline(never)]
fn share(acquire: &mut Acquire, extensions: &mut Extensions) {
    let mut permit = acquire.take();
    extensions.insert(Permit::share(&mut permit));
    *acquire = permit.map_or(Acquire::None, Acquire::Held);
}

impl Gate for ConcurrencyGate {
    type Hold = ConcurrencyHold;
    const NAME: &'static str = "concurrency";

    #[inline(always)]
    fn check(&self, arrival: &mut Arrival<'_>, hold: &mut ConcurrencyHold) -> Decision {
        let size = self.cost.as_ref().map_or(1, |cost| cost(arrival.head()).max(1));
        if arrival.is_observed_only() {
            return self.observe(arrival, &mut hold.acquire, size);
        }
        hold.acquire.advance(&self.limiter, (arrival.tier(), size), || arrival.class())
    }

    #[inline]
    fn prepare(&self, hold: &mut ConcurrencyHold, extensions: &mut Extensions) {
        if self.share_slot {
            share(&mut hold.acquire, extensions);
        }
        hold.until_body_ends = !self.release_at_head;
    }

    fn report(&self, snapshot: &mut Snapshot) {
        snapshot.limit = Some(self.limiter.limit());
        match self.cost {
            Some(_) => snapshot.cost_in_flight = Some(self.limiter.in_flight()),
            None => snapshot.in_flight = self.limiter.in_flight(),
        }
        self.limiter.report_queue(Resource::FixedLimit(self.limiter.limit()), snapshot);
    }

    fn takes(&self, setting: Setting<'_>) -> bool {
        matches!(setting, Setting::Limit(_))
    }

    fn apply(&self, setting: Setting<'_>) -> bool {
        let Setting::Limit(limit) = setting else { return false };
        self.limiter.set_limit(limit);
        true
    }
}

impl Hold for ConcurrencyHold {
    fn poll_wait(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        self.acquire.poll_wait(cx)
    }

    fn change_wait(&mut self, change: WaitChange) {
        self.acquire.change_wait(change);
    }

    #[inline]
    fn finish(&mut self, _: &mut Ending<'_>) -> Option<Permit> {
        if self.until_body_ends { self.acquire.take() } else { None }
    }
}
