use super::Arrival;
use super::work::BodyWork;
use crate::http::{BodyDeadline, Head, UploadListener};
use crate::limit::{Permit, WaitChange};
use crate::observe::Inspect;
use crate::types::{Decision, Priority, Setting, Snapshot};
use bytes::Bytes;
use http::{Extensions, HeaderMap, Response, StatusCode};
use std::any::Any;
use std::task::{Context, Poll};

/// Sees the head of each request and decides its fate.
///
/// [`GateLayer`](crate::GateLayer) turns a gate into a layer, and adds all that is common to them:
/// probes, replies, readiness, counts and live control. [`ShedLayer::gate`](crate::ShedLayer::gate) adds one to
/// the preset. Clones must share their state.
///
/// ```
/// use std::sync::Arc;
/// use std::sync::atomic::{AtomicBool, Ordering};
/// use tower_shed::{Arrival, Decision, Gate, GateLayer, Priority, Reason};
///
/// #[derive(Clone, Default)]
/// struct Maintenance(Arc<AtomicBool>);
///
/// impl Gate for Maintenance {
///     type Hold = ();
///
///     fn check(&self, arrival: &mut Arrival<'_>, _: &mut ()) -> Decision {
///         if self.0.load(Ordering::Relaxed) && arrival.tier() < Priority::Critical {
///             return Decision::Refuse(Reason::Custom("maintenance"));
///         }
///         Decision::Admit
///     }
/// }
///
/// let layer = GateLayer::from_gate(Maintenance::default());
/// ```
pub trait Gate: Clone + Send + Sync + 'static {
    /// What each request carries from its arrival to its response head. `()` will do.
    type Hold: Hold + Default;

    /// The layer's default name in snapshots, metrics and logs.
    const NAME: &'static str = "gate";

    /// Whether its refusals depend on the tier. If so, a priority layer that finds itself inside this
    /// one warns of it.
    const HONOURS_TIERS: bool = true;

    /// Decides. It is not called for probes, or while the layer is off or draining.
    fn check(&self, arrival: &mut Arrival<'_>, hold: &mut Self::Hold) -> Decision;

    /// Gives the request a tier, before anything else happens to it.
    #[inline]
    fn classify(&self, _head: &Head<'_>) -> Option<Priority> {
        None
    }

    /// Hands state to the handler, just before the inner service is called for any request.
    #[inline]
    fn prepare(&self, _hold: &mut Self::Hold, _extensions: &mut Extensions) {}

    /// Like `clone`, but whatever [`apply`](Self::apply) changes is no longer shared. A setter that is
    /// called on a clone of a layer uses it.
    fn fork(&self) -> Self {
        self.clone()
    }

    /// Adds its readings to a snapshot.
    fn report(&self, _snapshot: &mut Snapshot) {}

    /// Whether [`apply`](Self::apply) would take a setting. Several that are applied together are all asked about first.
    fn takes(&self, _setting: Setting<'_>) -> bool {
        false
    }

    /// Applies a setting, which has been checked, and says whether it was one of this gate's.
    fn apply(&self, _setting: Setting<'_>) -> bool {
        false
    }
}

impl<G: Gate> Inspect for G {
    fn report(&self, snapshot: &mut Snapshot) {
        Gate::report(self, snapshot);
    }

    fn takes(&self, setting: Setting<'_>) -> bool {
        Gate::takes(self, setting)
    }

    fn apply(&self, setting: Setting<'_>) -> bool {
        Gate::apply(self, setting)
    }
}

/// A gate's state for one request.
///
/// It is dropped on every way out: at the response head, on a refusal, an error or a panic, and
/// when the caller goes away. So whatever must be given back belongs in its `Drop`.
pub trait Hold: Any + Send {
    /// Ready when the gate should be asked again after [`Decision::Wait`]. If this is always ready,
    /// a gate that keeps saying `Wait` is asked every few milliseconds.
    fn poll_wait(&mut self, _cx: &mut Context<'_>) -> Poll<()> {
        Poll::Ready(())
    }

    /// The layer wants the wait ended or lengthened. A hold that ignores this is admitted or refused
    /// all the same, and keeps its place until it is dropped.
    fn change_wait(&mut self, _change: WaitChange) {}

    /// Asked once, when the request first waits. What it gives is called when the request's body has
    /// all come or is dropped, if that can be seen for the body's type.
    fn upload_listener(&mut self) -> Option<UploadListener> {
        None
    }

    /// Ready when the request's time is up, with the reply for one that is running. One that is
    /// still waiting is refused with `deadline_exceeded` instead.
    fn poll_expired(&mut self, _cx: &mut Context<'_>) -> Poll<Response<Bytes>> {
        Poll::Pending
    }

    /// A piece of the inner service's work is about to run: its `call`, or one poll of its future.
    #[inline]
    fn before_work(&mut self) {}

    /// That piece has returned.
    #[inline]
    fn after_work(&mut self) {}

    /// The request has had to wait at a named [`Bottleneck`](crate::Bottleneck), which takes care of that
    /// overload. Its latency and its outcome no longer say anything about another.
    fn meet_bottleneck(&mut self) {}

    /// The inner service has returned an error instead of a response.
    fn fail(&mut self) {}

    /// The inner service has answered. A permit that is returned is kept until the body ends.
    #[inline]
    fn finish(&mut self, _ending: &mut Ending<'_>) -> Option<Permit> {
        None
    }
}

impl Hold for () {}

/// The head of the inner service's response.
#[derive(Debug)]
#[non_exhaustive]
pub struct Ending<'a> {
    /// Its status.
    pub status: StatusCode,
    /// Its headers.
    pub headers: &'a mut HeaderMap,
    /// Whether it is a refusal from a layer further in, so that no handler ran.
    pub is_refusal: bool,
    /// Set this to count the response as degraded, and to say so in `X-Degraded`.
    pub degraded: bool,
    /// A queue has had a say in its latency.
    pub(crate) was_queued: bool,
    /// The seconds that its calls have taken which another service queued, if there were any.
    pub(crate) downstream: Option<f64>,
    /// One that was not yet known when the handler started.
    pub(crate) body_deadline: Option<BodyDeadline>,
    pub(crate) work: BodyWork,
}
