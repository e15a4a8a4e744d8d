//! One request's stay under the adaptive limit.

use super::Shared;
use super::limits::Place;
use super::route::Route;
use crate::law::{Outcome, RouteId, Sample};
use crate::limit::{Acquire, Candidate, Class, WaitChange};
use crate::types::Decision;
use crate::util::{Local, clock, lock};
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll};

/// The hold of [`AdaptiveGate`](crate::gates::AdaptiveGate). If it is dropped before the response,
/// the caller has left.
#[derive(Debug, Default)]
pub struct AdaptiveHold {
    /// Set while it is admitted, and counted under the ceiling.
    pub(super) shared: Option<Local<Shared>>,
    limited: Option<Box<Limited>>,
    began: f64,
    /// How many requests it stands for, or 0 if it is not timed.
    stride: u8,
    /// Set if its route counts it.
    route: Option<RouteId>,
    /// It is timed for the guess at what would be refused.
    is_observed: bool,
}

/// What a request has more if its route is under a limit.
#[derive(Debug)]
struct Limited {
    place: Place,
    acquire: Acquire,
}

impl AdaptiveHold {
    pub(super) fn has_asked(&self) -> bool {
        self.limited.is_some()
    }

    /// Asks for a slot, if a limit covers the route.
    #[inline(never)]
    pub(super) fn ask(&mut self, shared: &Shared, route: &Route, request: &mut impl Candidate) -> Decision {
        if let Some(decision) = self.limited.as_ref().and_then(|limited| limited.acquire.decision()) {
            return decision;
        }
        let Some(offer) = shared.limits.offer(&shared.routes, route, request.now()) else {
            return Decision::Admit;
        };
        let mut acquire = Acquire::None;
        let decision = if request.is_observed_only() {
            if offer.is_full {
                request.note_would_hold();
                return Decision::Admit;
            }
            Decision::Admit
        } else {
            let class = Class { cost: Some(offer.cost), ..request.class() };
            acquire.advance(&offer.limiter, (class.tier, 1), || class)
        };
        if !matches!(decision, Decision::Refuse(_)) {
            self.limited = Some(Box::new(Limited { place: offer.place, acquire }));
        }
        decision
    }

    pub(crate) fn poll_slot(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        self.limited.as_mut().map_or(Poll::Ready(()), |limited| limited.acquire.poll_wait(cx))
    }

    pub(crate) fn change_slot_wait(&mut self, change: WaitChange) {
        self.limited.iter().for_each(|limited| limited.acquire.change_wait(change));
    }

    /// Counts an admitted request on its route.
    #[inline(always)]
    pub(super) fn begin(&mut self, shared: &Shared, route: &Route, request: &mut impl Candidate) {
        self.route = Some(route.id);
        let stride = route.arrive();
        if stride.is_some() || self.has_asked() {
            self.time(shared, route, stride, request.is_observed_only(), request.now());
        }
    }

    #[inline(never)]
    fn time(&mut self, shared: &Shared, route: &Route, stride: Option<u32>, observing: bool, now: f64) {
        self.began = now;
        if let Some(stride) = stride.filter(|_| observing) {
            (self.stride, self.is_observed) = (stride as u8, true);
            route.would_refuse.set(lock(&route.shortfall).begin(now, stride));
        }
        if let Some(limited) = &mut self.limited
            && shared.limits.start(&shared.routes, &mut limited.place, route.id, now)
        {
            self.stride = self.stride.max(1);
            return;
        }
        self.limited.take().map(|mut limited| limited.acquire.take_bill());
        if let Some((stride, mut watch)) = stride.zip(route.try_watch()) {
            self.stride = stride as u8;
            let suspicion = watch.judge(now);
            route.stride.store(watch.begin(now, stride), Relaxed);
            shared.limits.suspect(&shared.routes, route, watch, suspicion, now);
        }
    }

    /// The request is over. Only timed requests need their outcome worked out.
    #[inline(always)]
    pub(crate) fn end(&mut self, outcome: impl FnOnce() -> Outcome) {
        if let Some(shared) = self.shared.take()
            && let Some(route) = self.route.and_then(|route| shared.routes.get(route.into()))
        {
            route.depart();
            if self.stride > 0 {
                self.report(&shared, route, outcome());
            }
        }
    }

    #[cold]
    fn abandon(&mut self) {
        self.end(|| Outcome::Abandoned);
    }

    #[inline(never)]
    fn report(&mut self, shared: &Shared, route: &Route, outcome: Outcome) {
        let now = clock::now();
        let sample =
            Sample { began: self.began, latency: now - self.began, stride: self.stride.into(), outcome };
        if self.is_observed {
            lock(&route.shortfall).end(sample);
        }
        let mut limited = self.limited.take();
        if limited.is_some() || route.covered.load(Relaxed) {
            let place = limited.as_ref().map(|limited| limited.place);
            let bill = limited.as_mut().and_then(|limited| limited.acquire.take_bill());
            let own_time = shared.limits.end(&shared.routes, place, route, sample, now);
            bill.zip(own_time).into_iter().for_each(|(bill, seconds)| bill.pay(seconds));
        }
        if !route.covered.load(Relaxed) {
            let mut watch = route.watch();
            let suspicion = watch.judge(now) + watch.end(now, sample, route.in_flight());
            shared.limits.suspect(&shared.routes, route, watch, suspicion, now);
        }
    }
}

impl Drop for AdaptiveHold {
    #[inline]
    fn drop(&mut self) {
        if self.shared.is_some() {
            self.abandon();
        }
    }
}
