//! The adaptive limit: connects the laws to requests on many threads.
//!
//! A `route` is unlimited, and only times some of its requests for its watch. When the watches
//! raise an alarm, the slow routes come under one of the `limits`, which has a queue. A `ceiling`
//! bounds all requests together. A route's `stream`s are another route.

mod ceiling;
mod excused;
mod history;
mod hold;
mod limits;
mod readers;
mod route;
mod stay;
mod stream;
mod timers;

pub(crate) use excused::Excused;
pub use hold::AdaptiveHold;
pub(crate) use stay::Stay;
pub(crate) use stream::Stream;
pub(crate) use timers::{Timers, WaitTimer};

use super::Sieve;
use crate::law::watch::Watch;
use crate::law::{RouteId, Sample};
use crate::limit::Candidate;
use crate::types::{Decision, Priority, Reason, Snapshot};
use crate::util::{Pages, Sparse, Stripes, clock, lock};
use ceiling::Ceiling;
use limits::Limits;
use route::{BODIES, Counts, Route};

// The ceiling imports only through here, so that the loom models can compile it too.
use crate::util::{Census, STRIPES};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicUsize};

/// Every route, and then the bodies of each.
type Routes = Sparse<Route, { 2 * BODIES as usize / 64 }>;

#[derive(Clone, Debug)]
pub(crate) struct Adaptive(Stripes<Shared>);

#[derive(Debug, Default)]
struct Shared {
    ceiling: Ceiling,
    routes: Routes,
    counts: Pages<Counts>,
    limits: Limits,
    sieve: Sieve,
    /// The latest admission of a request that a slow route has answered.
    answered: Mutex<Option<f64>>,
}

impl Default for Adaptive {
    fn default() -> Self {
        Self(Stripes::new(Shared::default()))
    }
}

impl Adaptive {
    /// One with the same ceiling and timers, and nothing else in common.
    pub(crate) fn fork(&self) -> Self {
        self.with_timers(self.timers().clone())
    }

    pub(crate) fn timers(&self) -> &Timers {
        &self.0.limits.timers
    }

    /// One with the same ceiling, and these timers.
    pub(crate) fn with_timers(&self, timers: Timers) -> Self {
        let fork = Self(Stripes::new(Shared { limits: Limits::new(timers), ..Shared::default() }));
        fork.set_ceiling(self.0.ceiling.limit());
        fork
    }

    pub(crate) fn set_ceiling(&self, ceiling: usize) {
        self.0.ceiling.set_limit(ceiling);
    }

    /// Asks for admission. After [`Decision::Wait`], finish `poll_slot` and ask again. An
    /// `unlimited` request is under the ceiling alone.
    #[inline(always)]
    pub(crate) fn advance(
        &self,
        hold: &mut AdaptiveHold,
        request: &mut impl Candidate,
        unlimited: bool,
    ) -> Decision {
        let (shared, id, tier) = (&*self.0, request.route_id(), request.tier());
        let route = shared.route(id, tier);
        if !unlimited && shared.limits.is_active() {
            match hold.ask(shared, route, request) {
                Decision::Admit => {}
                decision => return decision,
            }
        }
        // Unlimited requests are not counted by route, and are the likeliest to hang.
        let own = || if unlimited { u64::MAX } else { route.in_flight() };
        hold.shared = shared.ceiling.enter(&self.0, tier, own);
        if hold.shared.is_none() {
            return Decision::Refuse(Reason::ConcurrencyLimit);
        }
        // It may share a route with others, whose watch it must not mislead.
        if !unlimited {
            hold.begin(shared, route, request);
            if request.is_observed_only() && shared.sieve.picks(route.would_refuse.get()) {
                return Decision::Refuse(Reason::QueueFull);
            }
        }
        Decision::Admit
    }

    /// Whether a limit is holding back requests of this route.
    pub(crate) fn holds_back(&self, route: RouteId) -> bool {
        let mut both = [route, BODIES + route].into_iter().filter_map(|id| self.0.routes.get(id.into()));
        both.any(|route| self.0.limits.holds_back(route))
    }

    pub(crate) fn report(&self, snapshot: &mut Snapshot) {
        snapshot.ceiling = Some(self.0.ceiling.limit());
        self.0.limits.report(&self.0.routes, snapshot);
        let now = clock::now();
        let is_detailed = snapshot.is_detailed;
        for route in self.0.routes.iter().filter(|_| is_detailed) {
            route.report(now, snapshot.by_route.entry(route.id % BODIES).or_default());
        }
    }
}

impl Shared {
    fn note_vitals(&self, watch: &mut Watch, now: f64, sample: Sample) {
        let latest = |began: Option<f64>| {
            let answered = &mut *lock(&self.answered);
            *answered = answered.iter().copied().chain(began).reduce(f64::max);
            answered.unwrap_or(f64::NEG_INFINITY)
        };
        watch.vitals.end(now, sample, watch.usual().map_or(sample.latency, |(base, _)| base), latest);
    }

    fn bodies_of(&self, id: RouteId) -> &Route {
        self.routes.get_or_init((BODIES + id).into(), || Route::new(BODIES + id, &self.counts))
    }

    /// None until one has been a stream.
    fn known_bodies_of(&self, id: RouteId) -> Option<&Route> {
        self.routes.get((BODIES + id).into())
    }

    #[inline]
    fn route(&self, id: RouteId, tier: Priority) -> &Route {
        if tier == Priority::Critical {
            self.ceiling.note_variety();
        }
        self.routes.get_or_init(id.into(), || {
            // A gRPC method's first call counts as "other", which is therefore not a second route.
            if id > 1 {
                self.ceiling.note_variety();
            }
            Route::new(id, &self.counts)
        })
    }
}
