//! The preset. It only wires the other gates together, in order.

mod hold;

pub use hold::ShedHold;

use super::deadline::DeadlineLayer;
use super::erased::{self, OwnGates};
use super::fallback::FallbackLayer;
use super::gauge::GaugeLayer;
use super::priority::PriorityLayer;
use super::slow_start::SlowStartLayer;
use super::{
    AdaptiveGate, ConcurrencyGate, DeadlineGate, GaugeGate, PriorityGate, RuntimeDelayGate, SlowStartGate,
};
use crate::bottleneck::TimedBottleneck;
use crate::http::Head;
use crate::limit::adaptive::Timers;
use crate::middleware::{Arrival, Gate, GateLayer};
use crate::observe::Inspect;
use crate::types::{Decision, Priority, Setting, Snapshot};
use crate::util::{AtomicF64, opaque_debug};
use http::Extensions;
use std::sync::Arc;
use std::time::Duration;
use tower_layer::Stack;

/// Keeps a service on time under overload, with no settings.
///
/// It is the [runtime-delay gate](crate::RuntimeDelayLayer), for handlers that use up the CPU, and
/// the [adaptive limit](crate::AdaptiveLayer), for those that wait on something else.
///
/// ```
/// use axum::{Router, routing::get};
/// use tower_shed::ShedLayer;
///
/// let app: Router = Router::new().route("/", get(|| async { "hello" })).layer(ShedLayer::new());
/// ```
///
/// Like every layer that can make a request wait, it needs the runtime's time driver, which
/// `#[tokio::main]` enables.
///
/// Its setters add the other parts, which then run in the right order whatever the order of the
/// calls. Those are opt-in: CPU, memory and slow start refuse requests that could have been served,
/// and deadlines trust the caller's headers.
///
/// ```
/// use tower_shed::*;
///
/// let layer = ShedLayer::new()
///     .priority(PriorityLayer::new().path("/checkout", Priority::Critical))
///     .deadline(DeadlineLayer::new())
///     .concurrency(ConcurrencyLayer::new(2_000));
/// let handle = layer.handle();
/// ```
///
/// Settings that every layer has, such as [`refusals`](GateLayer::refusals), and the handle, belong
/// to the whole. A setter panics if it is given a part that has such a setting or a handle of its
/// own.
pub type ShedLayer = GateLayer<ShedGate>;

/// The gate of [`ShedLayer`].
#[derive(Clone, Default)]
pub struct ShedGate {
    pub(super) priority: Option<PriorityGate>,
    pub(super) deadline: Option<DeadlineGate>,
    /// The parts that decide at once and hold nothing, in the order of [`Stage`].
    stateless: Vec<(Stage, Arc<dyn erased::AnyGate>)>,
    own: OwnGates,
    runtime: RuntimeDelayGate,
    /// It comes first, so that a wait for it does not count as the route's latency.
    pub(super) fixed: Option<ConcurrencyGate>,
    pub(super) adaptive: AdaptiveGate,
    max_wait: MaxWait,
}

/// In seconds.
#[derive(Clone)]
struct MaxWait(Arc<AtomicF64>);

impl MaxWait {
    fn new(seconds: f64) -> Self {
        Self(AtomicF64::new(seconds).into())
    }
}

impl Default for MaxWait {
    fn default() -> Self {
        Self::new(f64::INFINITY)
    }
}

/// The order of the parts that decide at once. The CPU gate comes last, because it spends a token
/// on each request that it admits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Stage {
    SlowStart,
    Gauge,
    #[cfg(feature = "sysinfo")]
    Cpu,
}

opaque_debug!(ShedGate);

/// The gate of a fixed or an adaptive limit, either of which [`ShedLayer::concurrency`] takes.
#[derive(Debug)]
pub struct LimitGate(Kind);

#[derive(Debug)]
enum Kind {
    Fixed(ConcurrencyGate),
    Adaptive(AdaptiveGate),
}

impl From<ConcurrencyGate> for LimitGate {
    fn from(gate: ConcurrencyGate) -> Self {
        Self(Kind::Fixed(gate))
    }
}

impl From<AdaptiveGate> for LimitGate {
    fn from(gate: AdaptiveGate) -> Self {
        Self(Kind::Adaptive(gate))
    }
}

impl ShedLayer {
    /// The runtime-delay gate and the adaptive limit.
    pub fn new() -> Self {
        Self::default()
    }

    /// The longest that a request waits in the layer's queues, as an objective for latency.
    ///
    /// Without it, a request is refused only when it cannot be served within its deadline, or
    /// before callers have lately been seen to give up, or within five seconds. So a burst is served
    /// in full, if late. Set this where a late answer is worth less than a quick refusal.
    ///
    /// It refuses nothing on a route that is slow without a queue. The trial that tells the two
    /// apart may hold a request for longer than this.
    ///
    /// ```
    /// use std::time::Duration;
    ///
    /// let layer = tower_shed::ShedLayer::new().max_wait(Duration::from_millis(200));
    /// ```
    ///
    /// # Panics
    /// If it is zero.
    #[track_caller]
    pub fn max_wait(self, wait: Duration) -> Self {
        self.with_setting(Setting::MaxWait(wait))
    }

    /// Honours the tier, the time left and the cohort that a [`ClientLayer`](crate::ClientLayer) sends.
    ///
    /// A tier that is sent comes before this layer's own rules. Unless you add a [`deadline`](Self::deadline) part,
    /// this adds the default one. Use it only where every caller is yours, or where a proxy of yours removes
    /// the `X-Shed-` headers from what others send.
    pub fn trust_callers(self) -> Self {
        self.with_gate(|gate| _ = gate.deadline.get_or_insert_with(|| DeadlineLayer::new().into_part()))
            .trusting()
    }

    /// Adds tiers.
    #[track_caller]
    pub fn priority(self, layer: PriorityLayer) -> Self {
        let part = layer.into_part();
        self.with_gate(|gate| gate.priority = Some(part))
    }

    /// Adds deadlines.
    #[track_caller]
    pub fn deadline(self, layer: DeadlineLayer) -> Self {
        let part = layer.into_part();
        self.with_gate(|gate| gate.deadline = Some(part))
    }

    /// Adds a slow-start ramp.
    #[track_caller]
    pub fn slow_start(self, layer: SlowStartLayer) -> Self {
        self.stateless_part::<SlowStartGate>(Stage::SlowStart, layer)
    }

    /// Adds a gate on memory or on your own gauge. You can add several.
    #[track_caller]
    pub fn gauge(self, layer: GaugeLayer) -> Self {
        self.stateless_part::<GaugeGate>(Stage::Gauge, layer)
    }

    /// Adds a CPU gate.
    #[cfg(feature = "sysinfo")]
    #[track_caller]
    pub fn cpu(self, layer: super::cpu::CpuLayer) -> Self {
        self.stateless_part(Stage::Cpu, layer)
    }

    #[track_caller]
    fn stateless_part<G: Gate<Hold = ()>>(self, stage: Stage, layer: GateLayer<G>) -> Self {
        let part = Arc::new(layer.into_part());
        self.with_gate(|gate| {
            gate.stateless.push((stage, part));
            gate.stateless.sort_by_key(|part| part.0);
        })
    }

    /// Adds a fixed limit, or replaces the adaptive one with one that has your settings.
    #[track_caller]
    pub fn concurrency<G: Gate + Into<LimitGate>>(self, layer: GateLayer<G>) -> Self {
        match layer.into_part().into().0 {
            Kind::Fixed(part) => self.with_gate(|gate| gate.fixed = Some(part)),
            Kind::Adaptive(mut part) => self.with_gate(|gate| {
                part.add_timers(gate.adaptive.timers());
                gate.adaptive = part;
            }),
        }
    }

    /// Has the adaptive limit know the wait at a bottleneck. You can add several.
    pub fn bottleneck(self, timed: TimedBottleneck) -> Self {
        self.with_gate(|gate| gate.adaptive.add_timers(&Timers(vec![timed.0])))
    }

    /// Adds a gate of your own. You can add several.
    ///
    /// They run in the order of the calls, after the parts that refuse at once and before the queues.
    /// One may give a request its tier, if the priority part does not.
    pub fn gate(self, own: impl Gate) -> Self {
        self.with_gate(|gate| gate.own.0.push(Arc::new(own)))
    }

    /// Puts a fallback around the whole, so that it also serves the requests that are refused.
    ///
    /// Call this last, and take the [`handle`](GateLayer::handle) before it.
    pub fn fallback<F>(self, layer: FallbackLayer<F>) -> Stack<Self, FallbackLayer<F>> {
        let rules = (self.gate_ref().priority.clone(), Some(self.probe_list().clone()));
        Stack::new(self, layer.with_gate(|gate| (gate.tiers, gate.probes) = rules))
    }
}

/// Goes on to the next part only if this one admits.
macro_rules! pass {
    ($decision:expr) => {
        match $decision {
            Decision::Admit => {}
            decision => return decision,
        }
    };
}

impl Gate for ShedGate {
    type Hold = ShedHold;
    const NAME: &'static str = "shed";

    #[inline]
    fn classify(&self, head: &Head<'_>) -> Option<Priority> {
        self.priority.as_ref().and_then(|gate| gate.classify(head)).or_else(|| self.own.classify(head))
    }

    #[inline(always)]
    fn check(&self, arrival: &mut Arrival<'_>, hold: &mut ShedHold) -> Decision {
        if !arrival.has_waited() {
            if let Some(priority) = &self.priority {
                pass!(priority.check(arrival, &mut hold.priority));
            }
            if let Some(deadline) = &self.deadline {
                pass!(deadline.stamp(arrival, &mut hold.deadline));
            }
            for (_, part) in &self.stateless {
                pass!(part.check(arrival, &mut ()));
            }
            if hold.deadline.waits_for_first_poll(arrival) {
                return Decision::Wait;
            }
        }
        (arrival.max_wait, arrival.deadline) = (self.max_wait.0.get(), hold.deadline.deadline());
        if !hold.past_runtime {
            if !self.own.0.is_empty() {
                pass!(self.own.check(arrival, &mut hold.own));
            }
            let held_later = |arrival: &mut Arrival<'_>| self.adaptive.holds_back(arrival);
            pass!(self.runtime.check_unless(arrival, &mut hold.runtime, held_later));
            hold.past_runtime = true;
        }
        if let Some(fixed) = &self.fixed {
            pass!(fixed.check(arrival, &mut hold.fixed));
        }
        self.adaptive.check(arrival, &mut hold.adaptive)
    }

    #[inline]
    fn prepare(&self, hold: &mut ShedHold, extensions: &mut Extensions) {
        self.priority.iter().for_each(|gate| gate.prepare(&mut hold.priority, extensions));
        self.deadline.iter().for_each(|gate| gate.prepare(&mut hold.deadline, extensions));
        if !self.own.0.is_empty() {
            self.own.prepare(&mut hold.own, extensions);
        }
        self.fixed.iter().for_each(|gate| gate.prepare(&mut hold.fixed, extensions));
    }

    fn fork(&self) -> Self {
        Self {
            priority: self.priority.as_ref().map(Gate::fork),
            stateless: self.stateless.iter().map(|(stage, part)| (*stage, part.fork())).collect(),
            own: OwnGates(self.own.0.iter().map(|gate| gate.fork()).collect()),
            runtime: self.runtime.fork(),
            adaptive: self.adaptive.fork(),
            max_wait: MaxWait::new(self.max_wait.0.get()),
            ..self.clone()
        }
    }

    fn report(&self, snapshot: &mut Snapshot) {
        self.parts().for_each(|part| part.report(snapshot));
    }

    fn apply(&self, setting: Setting<'_>) -> bool {
        let Setting::MaxWait(wait) = setting else {
            return self.parts().filter(|part| part.apply(setting)).count() > 0;
        };
        self.max_wait.0.set(wait.as_secs_f64());
        true
    }

    fn takes(&self, setting: Setting<'_>) -> bool {
        matches!(setting, Setting::MaxWait(_)) || self.parts().any(|part| part.takes(setting))
    }
}

impl ShedGate {
    fn parts(&self) -> impl Iterator<Item = &dyn Inspect> {
        let stateless = self.stateless.iter().map(|part| &*part.1 as _);
        stateless
            .chain(self.own.0.iter().map(|gate| &**gate as _))
            .chain(self.priority.iter().map(|gate| gate as _))
            .chain(self.fixed.iter().map(|gate| gate as _))
            .chain([&self.runtime as _, &self.adaptive as _])
    }
}
