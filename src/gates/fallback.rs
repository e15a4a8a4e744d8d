use super::PriorityGate;
use crate::http::{DEGRADED, Head, Probes};
use crate::limit::{Permit, Sieve};
use crate::middleware::{Arrival, Ending, Fallback, Gate, GateLayer, Hold, Plan, Shed};
use crate::observe::Handle;
use crate::signal::Gauge;
use crate::types::setting::{not_zero, or_panic, share};
use crate::types::{Decision, Priority};
use crate::util::{clock, opaque_debug};
use http::{Extensions, Method};
use std::sync::Arc;
use std::time::Duration;
use tower_layer::Layer;

/// Sends requests to a second, cheaper service instead of failing them.
///
/// By default it does so for a GET or HEAD that the main service answers with an error or a 5xx,
/// or that any layer further in refuses. The fallback then gets the head alone. Its
/// responses say `X-Degraded: true`.
///
/// ```
/// use axum::{Router, routing::get};
/// use std::time::Duration;
/// use tower_shed::FallbackLayer;
///
/// let bestsellers = get(|| async { "the same list for everyone" });
/// let app: Router = Router::new()
///     .route("/recommendations", get(|| async { "picked for you" }))
///     .layer(FallbackLayer::new(bestsellers).time_budget(Duration::from_millis(300)).steady_share(0.01));
/// ```
///
/// The fallback takes a `Request<ShedBody<B>>`, where the main service takes a `Request<B>`, and its
/// error must convert into the main service's.
#[derive(Clone)]
#[must_use = "a layer does nothing until it is added to a service"]
pub struct FallbackLayer<F> {
    layer: GateLayer<FallbackGate>,
    fallback: F,
}

opaque_debug!(FallbackLayer<F>);

/// The gate of [`FallbackLayer`].
#[derive(Clone, Default)]
pub struct FallbackGate {
    /// The rules of the preset that it wraps, which would otherwise label a request too late.
    pub(super) tiers: Option<PriorityGate>,
    pub(super) probes: Option<Probes>,
    pressure: Option<(Gauge, f64)>,
    switch: Option<Arc<dyn Fn() -> bool + Send + Sync>>,
    steady_share: f64,
    sieve: Arc<Sieve>,
    budget: Option<Duration>,
    keep_failures: bool,
    any_method: bool,
}

opaque_debug!(FallbackGate);

impl<S: Clone, F: Clone> Layer<S> for FallbackLayer<F> {
    type Service = Shed<Fallback<S, F>, FallbackGate>;

    fn layer(&self, main: S) -> Self::Service {
        self.layer.layer(Fallback { main, fallback: Arc::new(self.fallback.clone().into()) })
    }
}

impl<F> FallbackLayer<F> {
    /// Falls back to this service.
    pub fn new(fallback: F) -> Self {
        Self { layer: GateLayer::default(), fallback }
    }

    /// Diverts all but critical requests, body included, while the gauge is above this share of its
    /// capacity.
    ///
    /// # Panics
    /// Unless the share is from 0 to 1.
    #[track_caller]
    pub fn above(self, gauge: Gauge, threshold: f64) -> Self {
        let threshold = or_panic(share("fallback threshold", threshold));
        self.with_gate(|gate| gate.pressure = Some((gauge, threshold)))
    }

    /// Diverts every request, body included, while this health switch returns `true`.
    pub fn when(self, unhealthy: impl Fn() -> bool + Send + Sync + 'static) -> Self {
        self.with_gate(|gate| gate.switch = Some(Arc::new(unhealthy)))
    }

    /// Cancels the main service and falls back if there is no response head in this time.
    ///
    /// # Panics
    /// If it is zero.
    #[track_caller]
    pub fn time_budget(self, budget: Duration) -> Self {
        let budget = or_panic(not_zero("time_budget", budget));
        self.with_gate(|gate| gate.budget = Some(budget.min(clock::YEAR)))
    }

    /// Passes on the main service's errors and 5xx responses instead of falling back.
    pub fn keep_failures(self) -> Self {
        self.with_gate(|gate| gate.keep_failures = true)
    }

    /// Replays the head for every method, though the main service may already have had effects.
    pub fn replay_any_method(self) -> Self {
        self.with_gate(|gate| gate.any_method = true)
    }

    /// Diverts this share of GET and HEAD requests at all times, so that the cheap path is known to
    /// work. Critical requests are spared.
    ///
    /// # Panics
    /// Unless it is from 0 to 1.
    #[track_caller]
    pub fn steady_share(self, steady: f64) -> Self {
        let steady = or_panic(share("steady_share", steady));
        self.with_gate(|gate| gate.steady_share = steady)
    }

    /// Names the layer in snapshots, metrics and logs.
    pub fn name(self, name: &'static str) -> Self {
        Self { layer: self.layer.name(name), ..self }
    }

    /// Starts it switched on or off, as your configuration says.
    pub fn enabled(self, enabled: bool) -> Self {
        Self { layer: self.layer.enabled(enabled), ..self }
    }

    /// Which paths never fall back. Around a [`ShedLayer`](crate::ShedLayer), its own are added.
    pub fn probes(self, probes: Probes) -> Self {
        Self { layer: self.layer.probes(probes), ..self }
    }

    /// A handle, which counts the degraded responses and can switch falling back off.
    pub fn handle(&self) -> Handle {
        self.layer.handle()
    }

    pub(super) fn with_gate(self, change: impl FnOnce(&mut FallbackGate)) -> Self {
        Self { layer: self.layer.with_gate(change), ..self }
    }
}

/// The hold of [`FallbackGate`].
#[derive(Debug, Default)]
pub struct FallbackHold(Option<Plan>);

impl Gate for FallbackGate {
    type Hold = FallbackHold;
    const NAME: &'static str = "fallback";
    const HONOURS_TIERS: bool = false;

    fn classify(&self, head: &Head<'_>) -> Option<Priority> {
        if self.probes.as_ref().is_some_and(|probes| probes.matches(head)) {
            return Some(Priority::Exempt);
        }
        self.tiers.as_ref()?.classify(head)
    }

    fn check(&self, arrival: &mut Arrival<'_>, FallbackHold(plan): &mut FallbackHold) -> Decision {
        let reads = matches!(*arrival.head().method, Method::GET | Method::HEAD);
        let pressed =
            || self.pressure.as_ref().is_some_and(|(gauge, threshold)| gauge.above(*threshold).is_some());
        let divert = self.switch.as_ref().is_some_and(|unhealthy| unhealthy())
            || arrival.tier() < Priority::Critical
                && (pressed() || reads && self.sieve.picks(self.steady_share));
        let guard = (reads || self.any_method) && (!self.keep_failures || self.budget.is_some());
        *plan = match () {
            () if arrival.is_observed_only() => None,
            () if divert => Some(Plan::Divert),
            () => guard.then_some(Plan::Guard { on_failure: !self.keep_failures, budget: self.budget }),
        };
        Decision::Admit
    }

    fn prepare(&self, hold: &mut FallbackHold, _: &mut Extensions) {
        Plan::hand_over(hold.0);
    }
}

impl Hold for FallbackHold {
    fn finish(&mut self, ending: &mut Ending<'_>) -> Option<Permit> {
        ending.degraded = ending.headers.contains_key(DEGRADED);
        None
    }
}
