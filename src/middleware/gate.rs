use super::Arrival;
use crate::gates::BodyDeadline;
use crate::limit::WaitChange;
use crate::{Head, Permit, Priority, Reason, Setting, Snapshot};
use bytes::Bytes;
use http::{Extensions, HeaderMap, Response, StatusCode};
use std::task::{Context, Poll};
use tokio::sync::oneshot;
use tokio::time::Instant;

/// A gate's answer to one request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub enum Decision {
    /// Call the inner service.
    Admit,
    /// Keep the request until [`Hold::poll_wait`] is ready, and then ask again.
    Wait,
    /// Answer with a refusal. The inner service is never called.
    Refuse(Reason),
}

// Items that are hidden from the docs serve this crate's own gates, and may change.

/// Sees the head of each request and decides its fate.
///
/// [`GateLayer`](crate::GateLayer) turns a gate into a layer, and adds all that is common to them:
/// probes, replies, readiness, counts and live control. Clones must share their state.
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
    type Hold: Hold;

    /// The layer's default name in snapshots, metrics and logs.
    const NAME: &'static str = "gate";

    /// Whether its refusals depend on the tier, so that a priority layer belongs outside it.
    #[doc(hidden)]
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

    /// A copy for a layer that a setter has made from a clone. Copy whatever [`apply`](Self::apply)
    /// changes, so that the two layers can be set apart.
    fn fork(&self) -> Self {
        self.clone()
    }

    /// Adds its readings to a snapshot.
    fn report(&self, _snapshot: &mut Snapshot) {}

    /// Applies a setting, which has been checked, and says whether it was one of this gate's.
    fn apply(&self, _setting: Setting<'_>) -> bool {
        false
    }
}

/// A gate's state for one request.
///
/// It is dropped on every way out: at the response head, on a refusal, an error or a panic, and
/// when the caller goes away. So whatever must be given back belongs in its `Drop`.
pub trait Hold: Default + Send + 'static {
    /// Ready when the gate should be asked again after [`Decision::Wait`]. If this is always ready,
    /// a gate that keeps saying `Wait` is asked every few milliseconds.
    #[inline]
    fn poll_wait(&mut self, _cx: &mut Context<'_>) -> Poll<()> {
        Poll::Ready(())
    }

    /// Ends or lengthens the wait.
    #[doc(hidden)]
    #[inline]
    fn change_wait(&mut self, _change: WaitChange) {}

    /// Where to send the time at which the request's body ends, if that matters.
    #[doc(hidden)]
    #[inline]
    fn upload_listener(&mut self) -> Option<oneshot::Sender<Instant>> {
        None
    }

    /// Ready when the request's time is up, with the reply for one that is running. One that is
    /// still waiting is refused with [`Reason::DeadlineExceeded`] instead.
    #[doc(hidden)]
    #[inline]
    fn poll_expired(&mut self, _cx: &mut Context<'_>) -> Poll<Response<Bytes>> {
        Poll::Pending
    }

    /// A piece of the inner service's work is about to run: its `call`, or one poll of its future.
    #[doc(hidden)]
    #[inline]
    fn before_work(&mut self) {}

    /// That piece has returned.
    #[doc(hidden)]
    #[inline]
    fn after_work(&mut self) {}

    /// The inner service has returned an error instead of a response.
    #[inline]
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
    /// One that was not yet known when the handler started.
    pub(crate) body_deadline: Option<BodyDeadline>,
}
