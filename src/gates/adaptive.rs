use super::ConcurrencyGate;
use super::paths::{Paths, Prefix};
use crate::bottleneck::TimedBottleneck;
use crate::http::grpc;
use crate::law::Outcome;
use crate::limit::adaptive::{Adaptive, AdaptiveHold, Timers};
use crate::limit::{Candidate, Permit, WaitChange};
use crate::middleware::{Arrival, Ending, Gate, GateLayer, Hold};
use crate::types::{Decision, Setting, Snapshot};
use std::task::{Context, Poll};

/// Limits how many requests await their response, to a number that it finds for each route.
///
/// [`ConcurrencyLayer::adaptive`](crate::ConcurrencyLayer::adaptive) makes one. It sizes its own queue, so a fixed limit's setters do not
/// apply to it:
///
/// ```compile_fail,E0599
/// use tower_shed::{ConcurrencyLayer, Queue};
///
/// let layer = ConcurrencyLayer::adaptive().queue(Queue::new(10));
/// ```
///
/// Nor do its own apply to a fixed limit:
///
/// ```compile_fail,E0599
/// let layer = tower_shed::ConcurrencyLayer::new(10).ceiling(1000);
/// ```
pub type AdaptiveLayer = GateLayer<AdaptiveGate>;

/// The gate of [`AdaptiveLayer`].
#[derive(Clone, Debug, Default)]
pub struct AdaptiveGate {
    limit: Adaptive,
    unlimited: Paths<()>,
}

impl GateLayer<ConcurrencyGate> {
    /// Finds the limit by itself, for each route.
    ///
    /// A route is unlimited until more concurrency stops buying throughput. Routes that slow down
    /// together share a limit, and the others are left alone. Work in a response's body is covered
    /// too. Idle streams and slow readers cost nothing.
    pub fn adaptive() -> AdaptiveLayer {
        AdaptiveLayer::default()
    }
}

impl AdaptiveLayer {
    /// The most requests that may await a response head, over all routes. It covers a dependency
    /// that hangs, and is 100,000 by default.
    ///
    /// # Panics
    /// If it is 0.
    #[track_caller]
    pub fn ceiling(self, ceiling: usize) -> Self {
        self.with_setting(Setting::Ceiling(ceiling))
    }

    /// Leaves a path, and those below it, to the ceiling alone.
    ///
    /// # Panics
    /// Unless it is a literal path that starts with `/`.
    #[track_caller]
    pub fn unlimited(self, path: &str) -> Self {
        let prefix = Prefix::new("unlimited path", path);
        self.with_gate(|gate| gate.unlimited.insert(prefix, ()))
    }

    /// Has the limit know the wait at a bottleneck. You can add several.
    pub fn bottleneck(self, timed: TimedBottleneck) -> Self {
        self.with_gate(|gate| gate.add_timers(&Timers(vec![timed.0])))
    }
}

impl AdaptiveGate {
    pub(super) fn timers(&self) -> &Timers {
        self.limit.timers()
    }

    pub(super) fn add_timers(&mut self, more: &Timers) {
        self.limit = self.limit.with_timers(Timers([&self.timers().0[..], &more.0].concat()));
    }

    /// Whether a limit is holding back requests like this one.
    pub(super) fn holds_back(&self, arrival: &mut Arrival<'_>) -> bool {
        self.limit.holds_back(arrival.route_id()) && !self.is_unlimited(arrival)
    }

    #[inline(always)]
    fn is_unlimited(&self, arrival: &Arrival<'_>) -> bool {
        self.unlimited
            .get(|| arrival.head().path())
            .is_some_and(|found| found.spelt.is_some() && !found.climbs)
    }
}

impl Gate for AdaptiveGate {
    type Hold = AdaptiveHold;
    const NAME: &'static str = "concurrency";

    #[inline(always)]
    fn check(&self, arrival: &mut Arrival<'_>, hold: &mut AdaptiveHold) -> Decision {
        arrival.observer().adaptive.get_or_init(|| self.limit.clone());
        let unlimited = self.is_unlimited(arrival);
        self.limit.advance(hold, arrival, unlimited)
    }

    fn fork(&self) -> Self {
        Self { limit: self.limit.fork(), unlimited: self.unlimited.clone() }
    }

    fn report(&self, snapshot: &mut Snapshot) {
        self.limit.report(snapshot);
    }

    fn takes(&self, setting: Setting<'_>) -> bool {
        matches!(setting, Setting::Ceiling(_))
    }

    fn apply(&self, setting: Setting<'_>) -> bool {
        let Setting::Ceiling(ceiling) = setting else { return false };
        self.limit.set_ceiling(ceiling);
        true
    }
}

impl Hold for AdaptiveHold {
    fn poll_wait(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        self.poll_slot(cx)
    }

    fn change_wait(&mut self, change: WaitChange) {
        self.change_slot_wait(change);
    }

    fn meet_bottleneck(&mut self) {
        self.end(Outcome::Withdrawn);
    }

    fn fail(&mut self) {
        self.end(Outcome::Failed);
    }

    #[inline(always)]
    fn finish(&mut self, ending: &mut Ending<'_>) -> Option<Permit> {
        ending.was_queued |= self.is_limited();
        if ending.status.is_success() {
            ending.work.watch(self.take_body());
        }
        self.respond(ending.downstream, || outcome(ending));
        None
    }
}

fn outcome(ending: &Ending<'_>) -> Outcome {
    match (ending.status.as_u16(), grpc::error_code(ending.headers)) {
        _ if ending.is_refusal => Outcome::Failed,
        (500.., _) => Outcome::Failed,
        (_, Some(code)) if grpc::is_server_error(code) => Outcome::Failed,
        (400.., _) | (_, Some(_)) => Outcome::Rejected,
        _ => Outcome::Served,
    }
}
