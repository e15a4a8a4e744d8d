//! A layer's gate and settings, and the steps that a request takes whether or not it waits.

use super::current::{self, Current};
use super::{Arrival, Gate, Hold};
use crate::connection::InRequest;
use crate::http::{
    Callers, Degraded, Head, Probes, Refusals, RouteKey, Routed, Unproven, Weight, task_headers, upload,
};
use crate::law::RouteId;
use crate::limit::{Caller, Candidate};
use crate::observe::{FORCED, Force, LAME_DUCK, Mode, Observer, Refused};
use crate::types::{Cohort, Decision, Priority, Reason};
use crate::util::{Census, Local, Stripes, lock};
use http::Request;
use std::sync::Arc;
use std::task::{Context, Poll};
use tower_service::Service;

pub(super) type CallerName = dyn Fn(&Head<'_>) -> Option<String> + Send + Sync;
pub(super) type OnRefusal = dyn Fn(&Refused<'_>) + Send + Sync;

#[derive(Clone)]
pub(super) struct Core<G> {
    pub(super) gate: G,
    pub(super) observer: Stripes<Observer>,
    /// Held by each core that has this observer.
    pub(super) sharers: Arc<()>,
    pub(super) common: Common,
    /// Whether `common` has been changed from its default.
    pub(super) customised: bool,
}

/// The settings that every layer has.
#[derive(Clone, Default)]
pub(super) struct Common {
    pub(super) refusals: Refusals,
    pub(super) probes: Probes,
    pub(super) refuse_not_ready: bool,
    pub(super) route_key: Option<Arc<RouteKey>>,
    pub(super) on_refusal: Option<Arc<OnRefusal>>,
    pub(super) trusts_callers: bool,
    pub(super) callers: Option<Callers>,
    pub(super) weight: Option<Arc<Weight>>,
    pub(super) caller_name: Option<Arc<CallerName>>,
}

impl Common {
    /// Whose share a request counts against.
    pub(super) fn caller(&self, head: &Head<'_>) -> Caller {
        let Some(callers) = &self.callers else { return Caller::ANYONE };
        let weight = || self.weight.as_ref().map_or(1.0, |weight| weight(head));
        callers.known.caller(callers.hash(head), weight)
    }
}

/// One request's stay in a layer.
#[derive(Default)]
pub(super) struct RequestState<H> {
    pub(super) hold: H,
    /// Counts the request as in flight, for draining. Probes have none.
    pub(super) in_flight: Option<Local<Observer>>,
    /// The two halves of a [`Routed`], which pack better apart.
    pub(super) route: RouteId,
    pub(super) unproven: Option<Unproven>,
    pub(super) tier: Priority,
    pub(super) cohort: Option<Cohort>,
    pub(super) is_http1: bool,
    /// A queue has had a say in its latency.
    pub(super) was_queued: bool,
    /// A test has forced that.
    pub(super) is_degraded: bool,
    pub(super) current: Current,
    pub(super) connection: Option<InRequest>,
}

impl<H: Hold> RequestState<H> {
    /// Acts on what has happened at named bottlenecks. Only a request with a record has notes.
    #[inline(never)]
    pub(super) fn read_notes(&mut self) {
        if self.current.read_notes(|| self.in_flight.clone()) {
            self.was_queued = true;
            self.hold.meet_bottleneck();
        }
    }
}

impl<G: Gate> Core<G> {
    /// Gives the request its tier, and the first decision on it.
    #[inline(always)]
    pub(super) fn receive<B: 'static>(
        &self,
        request: &mut Request<B>,
        state: &mut RequestState<G::Hold>,
    ) -> Decision {
        state.is_http1 = Head::of(request).is_http1();
        state.connection = state.is_http1.then(|| InRequest::begin(request)).flatten();
        state.tier = self.label(request);
        if state.tier == Priority::Exempt {
            let fails =
                self.observer.flags().any(LAME_DUCK) && self.common.probes.is_readiness(&Head::of(request));
            if current::is_wanted() {
                state.current = Current::new(Priority::Exempt.into());
            }
            return if fails { Decision::Refuse(Reason::Draining) } else { Decision::Admit };
        }
        if self.common.trusts_callers {
            state.cohort = Some(task_headers::cohort(&Head::of(request)).unwrap_or_else(Cohort::draw));
        }
        // Counted before the mode is read, so a request that a drain does not count is refused.
        state.in_flight = Some(self.observer.join());
        if self.observer.flags().any(FORCED)
            && let Some(refusal) = self.obey_force(request, state)
        {
            return refusal;
        }
        self.decide(request, state, false)
    }

    #[inline]
    fn label<B>(&self, request: &mut Request<B>) -> Priority {
        let head = Head::of(request);
        let labelled = head.extensions.get::<Priority>().copied().unwrap_or_default();
        let tier = match self.common.probes.matches(&head) {
            true if Probes::is_usual(&head) => return Priority::Exempt,
            true => Priority::Exempt,
            false if labelled == Priority::Exempt => labelled,
            false => {
                let told = self.common.trusts_callers.then(|| task_headers::tier(&head, &task_headers::TIER));
                told.flatten().or_else(|| self.gate.classify(&head)).unwrap_or(labelled)
            }
        };
        if tier != labelled {
            request.extensions_mut().insert(tier);
        }
        tier
    }

    #[inline(always)]
    pub(super) fn decide<B: 'static>(
        &self,
        request: &Request<B>,
        state: &mut RequestState<G::Hold>,
        has_waited: bool,
    ) -> Decision {
        // A request that was taken in before a change of mode still needs its place settled.
        let mode = if has_waited { Mode::Enforce } else { self.observer.flags().mode() };
        let mut arrival = Arrival {
            head: Head::of(request),
            is_uploading: &|| upload::is_open(request),
            tier: state.tier,
            cohort: state.cohort,
            observing: mode == Mode::Observe,
            has_waited,
            observer: &self.observer,
            common: &self.common,
            routed: None,
            now: None,
            max_wait: f64::INFINITY,
            deadline: None,
            would_hold: false,
        };
        let decision = match mode {
            Mode::Enforce | Mode::Observe => self.gate.check(&mut arrival, &mut state.hold),
            Mode::Off => Decision::Admit,
            Mode::Draining => Decision::Refuse(Reason::Draining),
        };
        if current::is_wanted() && (mode == Mode::Observe || !matches!(decision, Decision::Refuse(_))) {
            state.current = Current::new(arrival.class());
        }
        if arrival.routed.is_some() || self.observer.wants_routes() {
            Routed { id: state.route, unproven: state.unproven } = arrival.route();
        }
        if mode == Mode::Observe && (arrival.would_hold || decision == Decision::Wait) {
            self.observer.would_hold(state.route, state.tier);
        }
        match decision {
            Decision::Refuse(reason) if !self.enforces(reason, request, state) => Decision::Admit,
            Decision::Wait if mode == Mode::Observe => Decision::Admit,
            decision => decision,
        }
    }

    /// Counts a refusal, and says whether it is to be made.
    pub(super) fn enforces<B>(
        &self,
        reason: Reason,
        request: &Request<B>,
        state: &RequestState<G::Hold>,
    ) -> bool {
        let enforced = reason == Reason::Draining || self.observer.flags().is_enforcing();
        self.observer.refused(state.route, state.tier, reason, enforced);
        if let Some(callback) = &self.common.on_refusal {
            let route = self.observer.routes.name(state.route);
            callback(&Refused { reason, tier: state.tier, route, head: Head::of(request), enforced });
        }
        enforced
    }

    /// Polls the inner service's readiness for a request that is admitted.
    pub(super) fn poll_inner<S, B>(&self, inner: &mut S, cx: &mut Context<'_>) -> Poll<Result<(), S::Error>>
    where
        S: Service<Request<B>>,
    {
        if !self.common.refuse_not_ready {
            return inner.poll_ready(cx);
        }
        // Tokio's budget makes a semaphore say `Pending` with permits free, which is no reason to refuse.
        let ready = std::future::poll_fn(|cx| inner.poll_ready(cx));
        std::pin::pin!(tokio::task::coop::unconstrained(ready)).poll(cx)
    }

    /// Whether a request is refused because the inner service is not ready.
    pub(super) fn refuses_unready<B>(&self, request: &Request<B>, state: &RequestState<G::Hold>) -> bool {
        self.common.refuse_not_ready
            && state.in_flight.is_some()
            && self.observer.flags().mode() != Mode::Off
            && self.enforces(Reason::NotReady, request, state)
    }

    #[inline]
    fn admit_caller(&self, callers: &Callers, head: &Head<'_>) {
        let hash = callers.hash(head);
        callers.known.admit(hash);
        self.common.caller_name.iter().for_each(|name| self.observer.callers.note(hash, || name(head)));
    }

    /// Gives the refusal, if that is what a test has forced on this request.
    #[cold]
    fn obey_force<B>(&self, request: &Request<B>, state: &mut RequestState<G::Hold>) -> Option<Decision> {
        let force =
            (*lock(&self.observer.force)).filter(|_| self.observer.flags().mode() == Mode::Enforce)?;
        state.is_degraded = force == Force::Degraded && state.tier < Priority::Critical;
        let reason = force.refusal(state.tier)?;
        state.route = self.observer.routes.route(&Head::of(request), self.common.route_key.as_deref()).id;
        self.enforces(reason, request, state).then_some(Decision::Refuse(reason))
    }

    /// The last step before the inner service is called.
    #[inline(always)]
    pub(super) fn admit<B>(&self, request: &mut Request<B>, state: &mut RequestState<G::Hold>) {
        if state.in_flight.is_some() {
            self.observer.admitted(state.route, state.tier);
            self.common.callers.iter().for_each(|callers| self.admit_caller(callers, &Head::of(request)));
            if state.is_degraded {
                request.extensions_mut().insert(Degraded(true));
            }
        }
        self.gate.prepare(&mut state.hold, request.extensions_mut());
        state.current.set_deadline(|| request.extensions().get().copied());
    }
}

/// Runs a piece of the inner service's work. A closure would copy the request once more.
macro_rules! run {
    ($gate:ty, $state:expr, $work:expr) => {{
        let _inside = super::order::enter(<$gate>::HONOURS_TIERS);
        let lent = $state.current.lend($state.in_flight.as_ref());
        $state.hold.before_work();
        let output = $work;
        $state.hold.after_work();
        drop(lent);
        if $state.current.record.is_some() {
            $state.read_notes();
        }
        output
    }};
}
pub(super) use run;
