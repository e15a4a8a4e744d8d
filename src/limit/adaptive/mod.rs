//! The adaptive limit.
//!
//! Each route starts unlimited, under a `watch` that knows its `baseline`. When its requests pile
//! up it joins a `group`, which holds newcomers in a queue while the backlog `drain`s, and then
//! measures `round` after round for the `law` to set the limit by. Nobody is refused until the law
//! has seen that more concurrency buys nothing.
//!
//! Those modules are plain data with time passed in. This one, `ticket`, `route`, `quiet` and
//! `control` connect them to requests on many threads, under one `ceiling`.

mod baseline;
mod ceiling;
mod control;
mod drain;
mod group;
mod law;
mod lease;
mod members;
mod quiet;
mod round;
mod route;
mod stats;
mod ticket;
mod watch;

pub(crate) use ticket::Ticket;

use super::Sieve;
use crate::request::RouteId;
use crate::util::Stripes;
use crate::{Decision, Priority, Reason, Snapshot};
use ceiling::Ceiling;
use control::Control;
use route::Route;
use std::sync::atomic::Ordering::Relaxed;

/// The queueing that is of no concern, in seconds.
fn slack(base: f64) -> f64 {
    (0.4 * base).max(0.02)
}

/// The latency that a limit aims at. It leaves some queueing, to keep the bottleneck busy, but a
/// smaller share where that would be long enough for callers to notice.
fn on_target(base: f64) -> f64 {
    base + slack(base).min(0.03 + 0.2 * base)
}

/// A limit that lets this many a second through at this latency, chance included.
fn room_for(throughput: f64, latency: f64) -> f64 {
    1.25 * throughput * latency
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Outcome {
    Served,
    /// The client was at fault. If that was found quickly, no work was done.
    Rejected,
    Failed,
    /// It ended without a response.
    Abandoned,
}

/// One timed request.
#[derive(Clone, Copy, Debug)]
struct Sample {
    latency: f64,
    /// How many of its route were in flight when it arrived.
    depth: u16,
    outcome: Outcome,
}

impl Outcome {
    fn is_lost(self) -> bool {
        matches!(self, Self::Failed | Self::Abandoned)
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Adaptive(Stripes<Shared>);

#[derive(Debug, Default)]
struct Shared {
    ceiling: Ceiling,
    control: Control,
    sieve: Sieve,
}

/// What the limit needs to know of a request.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Asking {
    pub(crate) route: RouteId,
    pub(crate) tier: Priority,
    /// The route is under the ceiling alone.
    pub(crate) unlimited: bool,
    /// Nothing may be held back, so no limit can be tried.
    pub(crate) observing: bool,
}

impl Default for Adaptive {
    fn default() -> Self {
        Self(Stripes::new(Shared::default()))
    }
}

impl Adaptive {
    pub(crate) fn set_ceiling(&self, ceiling: usize) {
        self.0.ceiling.set_limit(ceiling);
    }

    /// Asks for admission. After [`Decision::Wait`], finish `poll_slot` and ask again.
    #[inline(always)]
    pub(crate) fn advance(
        &self,
        ticket: &mut Ticket,
        asking: Asking,
        mut now: impl FnMut() -> f64,
    ) -> Decision {
        let shared = &*self.0;
        let route = shared.route(asking);
        let grouped = route.group().filter(|_| !asking.observing && !asking.unlimited);
        let decision = match (ticket.claim.decision(), grouped) {
            (Some(decision), _) => decision,
            (None, Some(group)) => ticket.ask(shared, route, group, asking.tier, now()),
            (None, None) => Decision::Admit,
        };
        if !matches!(decision, Decision::Admit) {
            return decision;
        }
        // Unlimited requests are not counted by route, and are the likeliest to hang.
        let own = || if asking.unlimited { u64::MAX } else { route.flow(0.0).in_flight() };
        ticket.shared = shared.ceiling.enter(&self.0, asking.tier, own);
        if ticket.shared.is_none() {
            return Decision::Refuse(Reason::ConcurrencyLimit);
        }
        if asking.unlimited {
            // It may share a route with others, whose watch it must not mislead.
            return Decision::Admit;
        }
        ticket.begin(shared, route, asking, now);
        if asking.observing && shared.sieve.picks(route.shortfall.get()) {
            return Decision::Refuse(Reason::QueueFull);
        }
        Decision::Admit
    }

    /// Whether a limit is holding back requests of this route.
    pub(crate) fn holds_back(&self, route: RouteId) -> bool {
        let control = &self.0.control;
        let place = control.routes.get(route.into()).and_then(|route| control.place(route.group()?));
        place.is_some_and(|place| place.firm.load(Relaxed) || place.limiter.0.has_waiters())
    }

    pub(crate) fn report(&self, snapshot: &mut Snapshot) {
        snapshot.ceiling = Some(self.0.ceiling.limit());
        self.0.control.report(snapshot);
    }
}

impl Shared {
    #[inline]
    fn route(&self, asking: Asking) -> &Route {
        if asking.tier == Priority::Critical {
            self.ceiling.note_variety();
        }
        self.control.routes.get_or_init(asking.route.into(), || {
            // A gRPC method's first call counts as "other", which is therefore not a second route.
            if asking.route > 1 {
                self.ceiling.note_variety();
            }
            Route::new()
        })
    }
}

#[cfg(test)]
mod tests;
