use crate::limit::runtime::{Pacer, RuntimeDelayHold};
use crate::limit::{Candidate, Permit, WaitChange};
use crate::middleware::{Arrival, Ending, Gate, GateLayer, Hold};
use crate::types::{Decision, Priority, Reason, Snapshot};
use std::sync::Arc;
use std::task::{Context, Poll};

/// Refuses with `runtime_delay` when the async runtime itself has a standing backlog.
///
/// Handlers that compute without awaiting keep the number in flight low and their own latency flat,
/// while requests age unseen in the run queue and the sockets. This layer starts only as much work
/// as fits a few milliseconds in each turn of the event loop, and keeps the rest in a queue. A burst
/// or a stall is worked off. Only a queue that grows beyond its callers' patience leads to refusals:
/// lowest tier first, and then the routes that use the most time.
///
/// ```
/// use axum::{Router, routing::get};
/// use tower_shed::RuntimeDelayLayer;
///
/// let app: Router = Router::new().route("/", get(|| async { "hello" })).layer(RuntimeDelayLayer::new());
/// ```
pub type RuntimeDelayLayer = GateLayer<RuntimeDelayGate>;

/// The gate of [`RuntimeDelayLayer`].
#[derive(Clone, Debug, Default)]
pub struct RuntimeDelayGate(Arc<Pacer>);

impl RuntimeDelayLayer {
    /// The gate has no settings of its own.
    pub fn new() -> Self {
        Self::default()
    }
}

impl RuntimeDelayGate {
    /// Lets a request pass if it is `held_later`, by a limit that bounds its work anyway. Two queues
    /// in a row would each hide the other's growth.
    #[inline]
    pub(super) fn check_unless(
        &self,
        arrival: &mut Arrival<'_>,
        hold: &mut RuntimeDelayHold,
        held_later: impl FnOnce(&mut Arrival<'_>) -> bool,
    ) -> Decision {
        if !hold.has_begun() && self.0.may_skip_clock() {
            return Decision::Admit;
        }
        let now = arrival.now();
        if arrival.is_observed_only() {
            let is_long = !self.0.is_clear(now);
            arrival.would_hold |= is_long;
            let refuse = is_long && self.0.seems_overloaded(now) && arrival.tier() < Priority::Critical;
            return if refuse { Decision::Refuse(Reason::RuntimeDelay) } else { Decision::Admit };
        }
        // hyper calls for a whole batch of HTTP/2 streams at once, and then runs each in a task of
        // its own. Only there does the time that the others took show, so ask again from there.
        if !arrival.head().is_http1() && !arrival.has_waited() && self.0.is_busy(now) {
            return Decision::Wait;
        }
        if !hold.has_begun() && (self.0.is_clear(now) || held_later(arrival)) {
            return Decision::Admit;
        }
        self.0.advance(hold, arrival.class(), now)
    }
}

impl Gate for RuntimeDelayGate {
    type Hold = RuntimeDelayHold;
    const NAME: &'static str = "runtime_delay";

    fn check(&self, arrival: &mut Arrival<'_>, hold: &mut RuntimeDelayHold) -> Decision {
        self.check_unless(arrival, hold, |_| false)
    }

    fn fork(&self) -> Self {
        Self::default()
    }

    fn report(&self, snapshot: &mut Snapshot) {
        self.0.report(snapshot);
    }
}

impl Hold for RuntimeDelayHold {
    fn poll_wait(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        self.poll_slot(cx)
    }

    fn change_wait(&mut self, change: WaitChange) {
        self.change_slot_wait(change);
    }

    #[inline]
    fn before_work(&mut self) {
        self.begin_piece();
    }

    #[inline]
    fn after_work(&mut self) {
        self.end_piece();
    }

    #[inline]
    fn finish(&mut self, ending: &mut Ending<'_>) -> Option<Permit> {
        if self.has_begun() {
            ending.work.measure_pieces(std::mem::take(self));
        }
        None
    }
}
