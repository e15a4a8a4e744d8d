//! One request's stay on a route: counted, perhaps timed, and perhaps under a limit.

use super::Shared;
use super::limits::Place;
use super::route::Route;
use crate::law::{Outcome, RouteId, Sample};
use crate::limit::{Acquire, Candidate, Class};
use crate::types::Decision;
use crate::util::{clock, lock};
use std::cell::Cell;
use std::sync::atomic::Ordering::Relaxed;

/// A thread's pause between timed requests is a mean over about this many, of which none counts for more than so many
/// seconds. So nested layers and a burst do not make it seem short.
const PAUSES: f64 = 256.0;
const LONGEST_PAUSE: f64 = 0.001;

thread_local!(static TIMED: Cell<(f64, f64)> = const { Cell::new((f64::NEG_INFINITY, LONGEST_PAUSE)) });

/// Notes that this thread times a request, and gives its usual pause between two. A paused clock has none to learn.
fn usual_pause(now: f64) -> f64 {
    let (last, usual) = TIMED.get();
    let usual = if now > last { usual + ((now - last).min(LONGEST_PAUSE) - usual) / PAUSES } else { usual };
    TIMED.set((now, usual));
    usual
}

#[derive(Debug, Default)]
pub(crate) struct Stay {
    limited: Option<Box<Limited>>,
    pub(super) began: f64,
    /// How many requests it stands for, or 0 if it is not timed.
    stride: u8,
    /// Set while its route counts it.
    route: Option<RouteId>,
    /// It is timed for the guess at what would be refused.
    is_observed: bool,
}

/// What is known of a request apart from its latency and its outcome.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Progress {
    /// What a stream has given its reader, and the seconds that the reader has taken, which are no latency.
    pub(super) frames: u32,
    pub(super) reading: f64,
    /// The seconds that its calls have taken which another service queued, if there were any.
    pub(super) downstream: Option<f64>,
}

/// What a request has more if its route is under a limit.
#[derive(Debug)]
struct Limited {
    place: Place,
    acquire: Acquire,
}

impl Stay {
    /// Its way to a slot, once it has asked for one.
    #[inline]
    pub(super) fn acquire(&mut self) -> Option<&mut Acquire> {
        self.limited.as_mut().map(|limited| &mut limited.acquire)
    }

    #[inline]
    pub(super) fn route(&self) -> Option<RouteId> {
        self.route
    }

    pub(super) fn place(&self) -> Option<Place> {
        self.limited.as_ref().map(|limited| limited.place)
    }

    pub(super) fn is_timed(&self) -> bool {
        self.stride > 0 && self.route.is_some()
    }

    /// Asks for a slot, if a limit covers the route.
    pub(super) fn ask(
        &mut self,
        shared: &Shared,
        route: &Route,
        request: &mut impl Candidate,
    ) -> Option<Decision> {
        let mut offer = shared.limits.offer(&shared.routes, route, request.now())?;
        let mut acquire = Acquire::None;
        let decision = if request.is_observed_only() {
            if offer.is_full {
                request.note_would_hold();
                return Some(Decision::Admit);
            }
            Decision::Admit
        } else {
            let class = Class { route: route.id, cost: Some(offer.cost), ..request.class() };
            offer.place.own_time = offer.limiter.own_time(&class);
            acquire.advance(&offer.limiter, (class.tier, 1), || class)
        };
        if !matches!(decision, Decision::Refuse(_)) {
            self.limited = Some(Box::new(Limited { place: offer.place, acquire }));
        }
        Some(decision)
    }

    /// Counts an admitted request on its route.
    #[inline(always)]
    pub(super) fn begin(
        &mut self,
        shared: &Shared,
        route: &Route,
        observing: bool,
        now: impl FnOnce() -> f64,
    ) {
        self.route = Some(route.id);
        let stride = route.arrive();
        if stride.is_some() || self.limited.is_some() {
            self.time(shared, route, stride, observing, now());
        }
    }

    #[inline(never)]
    fn time(&mut self, shared: &Shared, route: &Route, stride: Option<u32>, observing: bool, now: f64) {
        self.began = now;
        shared.limits.timers.renew(now, shared.limits.is_active());
        if let Some(stride) = stride.filter(|_| observing) {
            (self.stride, self.is_observed) = (stride as u8, true);
            route.would_refuse.set(lock(&route.shortfall).begin(now, stride));
        }
        if let Some(limited) = &mut self.limited
            && shared.limits.start(&shared.routes, &mut limited.place, route.id, now)
        {
            self.stride = self.stride.max(1);
            route.watch().vitals.begin(now, self.stride.into(), || route.in_flight());
            return;
        }
        self.limited.take().map(|mut limited| limited.acquire.take_bill());
        if let Some((stride, mut watch)) = stride.zip(route.try_watch()) {
            self.stride = stride as u8;
            watch.vitals.begin(now, stride, || route.in_flight());
            let suspicion = watch.judge(now);
            route.stride.store(watch.begin(now, stride, usual_pause(now)), Relaxed);
            shared.limits.suspect(&shared.routes, route, watch, suspicion, now);
        }
    }

    /// It is over. Only timed requests need their outcome worked out.
    #[inline(always)]
    pub(super) fn end(&mut self, shared: &Shared, progress: Progress, outcome: impl FnOnce() -> Outcome) {
        if let Some(route) = self.route.take().and_then(|route| shared.routes.get(route.into())) {
            route.depart();
            if self.stride > 0 {
                self.report(shared, route, progress, outcome());
            }
        }
    }

    #[inline(never)]
    fn report(&mut self, shared: &Shared, route: &Route, progress: Progress, outcome: Outcome) {
        let now = clock::now();
        let latency = now - self.began - progress.reading;
        let delegates = progress.downstream.is_some_and(|time| route.watch().delegates(now, latency - time));
        if delegates && route.covered.load(Relaxed) {
            shared.limits.delegate(&shared.routes, route.id, now);
        }
        let sample = Sample {
            began: self.began,
            latency,
            stride: self.stride.into(),
            outcome,
            frames: progress.frames,
        };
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
        let mut watch = route.watch();
        if outcome != Outcome::Withdrawn {
            shared.note_vitals(&mut watch, now, sample);
        }
        if !route.covered.load(Relaxed) {
            let suspicion = watch.judge(now) + watch.end(now, sample, route.in_flight(), delegates);
            shared.limits.suspect(&shared.routes, route, watch, suspicion, now);
        }
    }
}
