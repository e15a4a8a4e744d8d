use super::adaptive::ByRoute;
use super::fixed::{Fixed, FixedHold};
use super::paths::Prefix;
use crate::limit::WaitChange;
use crate::limit::adaptive::Ticket;
use crate::{Arrival, Decision, Ending, Gate, GateLayer, Hold, Limiter, Permit, Queue, Setting, Snapshot};
use http::Extensions;
use std::task::{Context, Poll};

/// Limits how many requests are in flight, to a number that you give or one that it finds.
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
#[derive(Clone, Debug)]
pub struct ConcurrencyGate(pub(super) Kind<Fixed, ByRoute>);

#[derive(Clone, Debug)]
pub(super) enum Kind<F, A> {
    Fixed(F),
    Adaptive(A),
}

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

    /// Finds the limit by itself, for each route.
    ///
    /// A route is unlimited until more concurrency stops buying throughput. Routes that slow down
    /// together share a limit, and the others are left alone. A request counts until its response
    /// head, so open streams cost nothing.
    pub fn adaptive() -> Self {
        Self::from_gate(ConcurrencyGate(Kind::Adaptive(ByRoute::default())))
    }

    /// Lets requests wait for a slot.
    ///
    /// # Panics
    /// On an adaptive limit, which sizes its own queue.
    #[track_caller]
    pub fn queue(self, queue: Queue) -> Self {
        let mut fixed = self.fixed("queue");
        fixed.limiter = fixed.limiter.queue(queue);
        self.with_gate(|gate| gate.0 = Kind::Fixed(fixed))
    }

    /// Keeps this share of the limit for critical requests.
    ///
    /// # Panics
    /// Unless it is from 0 to 1, and on an adaptive limit.
    #[track_caller]
    pub fn reserve_for_critical(self, share: f64) -> Self {
        let mut fixed = self.fixed("reserve_for_critical");
        fixed.limiter = fixed.limiter.reserve_for_critical(share);
        self.with_gate(|gate| gate.0 = Kind::Fixed(fixed))
    }

    /// Returns the slot with the response head, so that streaming bodies do not count.
    ///
    /// # Panics
    /// On an adaptive limit, which always does.
    #[track_caller]
    pub fn release_at_head(self) -> Self {
        let fixed = Fixed { release_at_head: true, ..self.fixed("release_at_head") };
        self.with_gate(|gate| gate.0 = Kind::Fixed(fixed))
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
    ///
    /// # Panics
    /// On an adaptive limit.
    #[track_caller]
    pub fn share_slot(self) -> Self {
        let fixed = Fixed { share_slot: true, ..self.fixed("share_slot") };
        self.with_gate(|gate| gate.0 = Kind::Fixed(fixed))
    }

    /// The most requests that may await a response head, over all routes. It covers a dependency
    /// that hangs, and is 100,000 by default.
    ///
    /// # Panics
    /// If it is 0, and on a fixed limit.
    #[track_caller]
    pub fn ceiling(self, ceiling: usize) -> Self {
        self.with_setting(Setting::Ceiling(ceiling))
    }

    /// Leaves a path, and those below it, to the ceiling alone.
    ///
    /// # Panics
    /// Unless it is a literal path that starts with `/`, and on a fixed limit.
    #[track_caller]
    pub fn unlimited(self, path: &str) -> Self {
        let prefix = Prefix::new("unlimited path", path);
        let is_adaptive = matches!(self.gate().0, Kind::Adaptive(_));
        assert!(is_adaptive, "tower-shed: `unlimited` needs `ConcurrencyLayer::adaptive()`");
        self.with_gate(|gate| {
            if let Kind::Adaptive(adaptive) = &mut gate.0 {
                adaptive.unlimited.insert(prefix, ());
            }
        })
    }

    #[track_caller]
    fn fixed(&self, setter: &str) -> Fixed {
        match &self.gate().0 {
            Kind::Fixed(fixed) => fixed.clone(),
            Kind::Adaptive(_) => {
                panic!("tower-shed: `{setter}` needs a fixed limit, from `ConcurrencyLayer::new`")
            }
        }
    }
}

/// A fixed limit that requests share with other holders of the limiter.
impl From<Limiter> for ConcurrencyLayer {
    fn from(limiter: Limiter) -> Self {
        let fixed = Fixed { limiter, release_at_head: false, share_slot: false };
        Self::from_gate(ConcurrencyGate(Kind::Fixed(fixed)))
    }
}

#[derive(Debug)]
pub struct ConcurrencyHold(Kind<FixedHold, Ticket>);

impl Default for ConcurrencyHold {
    #[inline]
    fn default() -> Self {
        Self(Kind::Fixed(FixedHold::default()))
    }
}

impl Gate for ConcurrencyGate {
    type Hold = ConcurrencyHold;
    const NAME: &'static str = "concurrency";

    #[inline(always)]
    fn check(&self, arrival: &mut Arrival<'_>, ConcurrencyHold(hold): &mut ConcurrencyHold) -> Decision {
        if matches!((&self.0, &*hold), (Kind::Adaptive(_), Kind::Fixed(_))) {
            *hold = Kind::Adaptive(Ticket::default());
        }
        match (&self.0, hold) {
            (Kind::Fixed(gate), Kind::Fixed(hold)) => gate.check(arrival, hold),
            (Kind::Adaptive(gate), Kind::Adaptive(hold)) => gate.check(arrival, hold),
            _ => unreachable!("a hold belongs to one gate"),
        }
    }

    #[inline]
    fn prepare(&self, hold: &mut ConcurrencyHold, extensions: &mut Extensions) {
        if let (Kind::Fixed(gate), Kind::Fixed(hold)) = (&self.0, &mut hold.0) {
            gate.prepare(hold, extensions);
        }
    }

    fn fork(&self) -> Self {
        match &self.0 {
            Kind::Fixed(_) => self.clone(),
            Kind::Adaptive(gate) => Self(Kind::Adaptive(gate.fork())),
        }
    }

    fn report(&self, snapshot: &mut Snapshot) {
        match &self.0 {
            Kind::Fixed(gate) => gate.report(snapshot),
            Kind::Adaptive(gate) => gate.report(snapshot),
        }
    }

    fn apply(&self, setting: Setting<'_>) -> bool {
        match &self.0 {
            Kind::Fixed(gate) => gate.apply(setting),
            Kind::Adaptive(gate) => gate.apply(setting),
        }
    }
}

impl Hold for ConcurrencyHold {
    fn poll_wait(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        match &mut self.0 {
            Kind::Fixed(hold) => hold.poll_wait(cx),
            Kind::Adaptive(hold) => hold.poll_wait(cx),
        }
    }

    fn change_wait(&mut self, change: WaitChange) {
        match &mut self.0 {
            Kind::Fixed(hold) => hold.change_wait(change),
            Kind::Adaptive(hold) => hold.change_wait(change),
        }
    }

    fn fail(&mut self) {
        if let Kind::Adaptive(hold) = &mut self.0 {
            hold.fail();
        }
    }

    #[inline]
    fn finish(&mut self, ending: &mut Ending<'_>) -> Option<Permit> {
        match &mut self.0 {
            Kind::Fixed(hold) => hold.finish(ending),
            Kind::Adaptive(hold) => hold.finish(ending),
        }
    }
}
