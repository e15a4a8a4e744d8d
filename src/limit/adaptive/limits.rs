//! The limits in force, each a control law and the queue that it steers, and which routes they cover.
//!
//! All are behind one lock, which a healthy service does not take. It comes before a route's lock
//! and a queue's.

use super::history::History;
use super::readers::Readers;
use super::route::{BODIES, Route};
use super::{Routes, Timers};
use crate::law::control::{Control, Lease, Step};
use crate::law::watch::{ALARM, Watch};
use crate::law::{Outcome, Proof, RouteId, Sample};
use crate::limit::Limiter;
use crate::limit::slots::{Steering, Woken};
use crate::types::{LimitCause, Resource, Snapshot};
use crate::util::{AtomicF64, clock, lock};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard};

/// Routes that raise an alarm while there are this many limits stay unlimited.
const MOST_LIMITS: usize = 32;
/// An alarm begins a trial only if the routes have this many times their usual number in flight,
/// and this many standard deviations more.
const CROWDED: f64 = 2.0;
const DEVIATIONS: f64 = 3.0;
/// A route that is not yet slow is taken to feed a queue if it has this many times its usual number.
const FEEDING: f64 = 1.5;
/// Quiet routes are taken to share a bottleneck that has slowed this many routes at once.
const SEVERAL: usize = 3;

#[derive(Debug, Default)]
pub(super) struct Limits {
    /// The suspicion of all routes together.
    suspicion: AtomicF64,
    /// There is a limit.
    active: AtomicBool,
    state: Mutex<State>,
    pub(super) timers: Timers,
}

#[derive(Debug, Default)]
struct State {
    limits: Vec<Limit>,
    made: u64,
    history: History,
}

#[derive(Debug)]
struct Limit {
    id: u64,
    control: Control,
    limiter: Limiter,
    readers: Readers,
    /// What the history last had of it: nothing, a trial, or a limit.
    recorded: Option<Option<usize>>,
    /// It was not one route that raised its alarm, so quiet routes are taken to share its bottleneck.
    is_pooled: bool,
}

/// A request's place under a limit.
#[derive(Clone, Copy, Debug)]
pub(super) struct Place {
    limit: u64,
    lease: Option<Lease>,
    /// What its caller's requests on this route have taken.
    pub(super) own_time: Option<f64>,
}

/// The limit that covers a route.
pub(super) struct Offer {
    pub(super) place: Place,
    pub(super) limiter: Limiter,
    pub(super) cost: f64,
    pub(super) is_full: bool,
}

impl State {
    fn covering(&mut self, route: RouteId) -> Option<&mut Limit> {
        self.limits.iter_mut().find(|limit| limit.control.cost(route).is_some())
    }

    fn with_id(&mut self, id: u64) -> Option<&mut Limit> {
        self.limits.iter_mut().find(|limit| limit.id == id)
    }

    /// A wait has been measured inside some bottleneck. Says whether such waits steer a limit.
    fn note_wait(&mut self, now: f64, wait: f64) -> bool {
        self.limits
            .iter_mut()
            .map(|limit| limit.control.note_wait(now, wait))
            .filter(|&steers| steers)
            .count()
            > 0
    }

    /// Begins a trial of the route that raised the alarm and of the others that are slow.
    fn open(&mut self, routes: &Routes, route: &Route, now: f64) {
        let free = || routes.iter().filter(|route| !route.covered.load(Relaxed));
        let (mut in_flight, mut usual) = (0.0, 0.0);
        for route in free() {
            let watch = route.watch();
            if watch.suspicion() > 0.0 || watch.is_quiet() && route.id < BODIES {
                in_flight += route.in_flight() as f64;
                usual += watch.profile(now).map_or(0.0, |profile| profile.usual());
            }
        }
        if self.limits.len() == MOST_LIMITS || in_flight <= CROWDED * usual + DEVIATIONS * usual.sqrt() {
            return;
        }
        self.made += 1;
        let (control, limiter) = (Control::new(now), Limiter::self_sizing(1));
        let mut limit = Limit {
            id: self.made,
            control,
            limiter,
            readers: Readers::default(),
            recorded: None,
            is_pooled: false,
        };
        let is_weak = route.watch().suspicion() < ALARM / 2.0;
        let slow = || free().filter(|it| it.id == route.id || it.watch().is_slow());
        let onset = slow().filter_map(|it| it.watch().onset()).fold(now, f64::min);
        slow().filter(|it| it.watch().may_share(onset, now)).for_each(|route| limit.cover(route, now));
        limit.is_pooled = is_weak || limit.control.routes().len() >= SEVERAL;
        self.limits.push(limit);
    }
}

impl Limits {
    pub(super) fn new(timers: Timers) -> Self {
        Self { timers, ..Self::default() }
    }

    #[inline]
    pub(super) fn is_active(&self) -> bool {
        self.active.load(Relaxed)
    }

    /// Whether the request that is arriving should ask for an [`offer`](Self::offer).
    pub(super) fn may_cover(&self, route: &Route) -> bool {
        route.covered.load(Relaxed) || route.is_next_timed()
    }

    pub(super) fn holds_back(&self, route: &Route) -> bool {
        let holds =
            |limit: &mut Limit| limit.control.proof() == Proof::Confirmed || limit.limiter.0.has_waiters();
        route.covered.load(Relaxed) && lock(&self.state).covering(route.id).is_some_and(holds)
    }

    /// Takes in a `change` in a route's suspicion, and acts on the sum.
    pub(super) fn suspect(
        &self,
        routes: &Routes,
        route: &Route,
        watch: MutexGuard<'_, Watch>,
        change: f64,
        now: f64,
    ) {
        if change == 0.0 {
            return;
        }
        self.suspicion.update(|sum| Some((sum + change).max(0.0)));
        let (own, is_slow) = (watch.suspicion(), watch.is_slow());
        drop(watch);
        let is_alarm = own >= ALARM || own > 0.0 && self.suspicion.get() >= ALARM;
        if change < 0.0 || !(is_alarm || is_slow && self.active.load(Relaxed)) {
            return;
        }
        self.update(routes, now, |state| {
            let is_shared = |Limit { control, .. }: &&mut Limit| {
                control.open_delay().is_some()
                    || own >= ALARM && control.proof() != Proof::Confirmed
                    || is_alarm && control.is_disturbed(now)
            };
            match state.limits.iter_mut().rfind(is_shared) {
                _ if route.covered.load(Relaxed) => {}
                Some(limit) if route.watch().may_share(limit.control.onset, now) => limit.cover(route, now),
                None if is_alarm => state.open(routes, route, now),
                _ => {}
            }
        });
        if is_alarm {
            // If no trial began, two more overdue requests raise the alarm again.
            self.suspicion.set(if route.covered.load(Relaxed) { 0.0 } else { ALARM - 2.0 });
        }
    }

    /// The limit that covers a route, or that is taken to from now on.
    pub(super) fn offer(&self, routes: &Routes, route: &Route, now: f64) -> Option<Offer> {
        self.update(routes, now, |state| {
            if !route.covered.load(Relaxed) {
                let watch = route.try_watch()?;
                let limit = state.limits.iter_mut().rfind(|limit| limit.presumes(route, &watch, now))?;
                drop(watch);
                limit.cover(route, now);
            }
            let Limit { id, control, limiter, .. } = state.covering(route.id)?;
            let (place, cost) = (Place { limit: *id, lease: None, own_time: None }, control.cost(route.id)?);
            Some(Offer { place, limiter: limiter.clone(), cost, is_full: control.is_full() })
        })
    }

    /// A request has its slot. Says whether the limit still covers its route.
    pub(super) fn start(&self, routes: &Routes, place: &mut Place, route: RouteId, now: f64) -> bool {
        place.lease = self.update(routes, now, |state| {
            state.with_id(place.limit)?.control.start(now, route, place.own_time)
        });
        place.lease.is_some()
    }

    /// A request's slot is now its body's, until the time that this shows has passed.
    pub(super) fn follow_reader(&self, place: Place, slow_at: &Arc<AtomicF64>) {
        if let Some((limit, lease)) = lock(&self.state).with_id(place.limit).zip(place.lease) {
            limit.readers.add(lease, slow_at);
        }
    }

    /// A request has ended. Gives its time apart from the queue inside the bottleneck, if that is known.
    pub(super) fn end(
        &self,
        routes: &Routes,
        place: Option<Place>,
        route: &Route,
        sample: Sample,
        now: f64,
    ) -> Option<f64> {
        self.update(routes, now, |state| {
            let Limit { control, limiter, .. } = match place {
                Some(place) => state.with_id(place.limit)?,
                None => state.covering(route.id)?,
            };
            if place.is_some() && sample.outcome == Outcome::Abandoned {
                limiter.0.abandon(control.cost(route.id).unwrap_or(0.0));
            }
            let own_time = control.own_time(sample.latency);
            control.end(now, route.id, place.and_then(|place| place.lease), sample, route.in_flight() as f64);
            own_time
        })
    }

    pub(super) fn delegate(&self, routes: &Routes, route: RouteId, now: f64) {
        self.update(routes, now, |state| state.covering(route).map(|limit| limit.control.delegate(route)));
    }

    pub(super) fn report(&self, routes: &Routes, snapshot: &mut Snapshot) {
        let now = clock::now();
        self.update(routes, now, |state| {
            for Limit { control, limiter, .. } in &state.limits {
                limiter.report_queue(Resource::Dependency(control.limit()), snapshot);
                *snapshot.adaptive_limit.get_or_insert(0) += control.limit();
                for route in control.routes() {
                    snapshot.by_route.entry(route % BODIES).or_default().limit = Some(control.limit());
                }
            }
            if snapshot.is_detailed {
                state.history.report(now, snapshot);
            }
        });
        let users = snapshot.saturated.iter_mut().flat_map(|it| &mut it.routes);
        users.for_each(|user| user.id %= u64::from(BODIES));
    }

    /// Lets time pass for the laws, makes a change, and carries out what they have decided.
    fn update<T>(&self, routes: &Routes, now: f64, change: impl FnOnce(&mut State) -> T) -> T {
        // Declared first, so that it is dropped after the lock.
        let mut woken = Woken::default();
        let mut state = lock(&self.state);
        let mut settle = |state: &mut State| {
            state.limits.retain_mut(|limit| limit.settle(routes, now, &mut state.history, &mut woken));
        };
        let saturated = self.timers.longest(now).filter(|&(_, wait)| state.note_wait(now, wait));
        settle(&mut state);
        let result = change(&mut state);
        settle(&mut state);
        self.active.store(!state.limits.is_empty(), Relaxed);
        drop(state);
        saturated.inspect(|(timer, _)| timer.note_saturated());
        result
    }
}

impl Limit {
    /// Whether a route shares this bottleneck, though it has not been slow itself. A quiet route
    /// would take too long to show it, and so would a costly one.
    fn presumes(&self, route: &Route, watch: &Watch, now: f64) -> bool {
        let is_quiet = self.is_pooled && watch.is_quiet() && !watch.was_prompt_since(self.control.onset);
        let is_feeding = self.control.open_delay().zip(watch.profile(now)).is_some_and(|(delay, profile)| {
            profile.would_feel(delay)
                && !watch.was_prompt_since(now - delay)
                && watch.may_share(self.control.onset, now)
                && route.in_flight() as f64 > FEEDING * profile.usual() + 1.0
        });
        // Streams that have never ended may all be idle.
        let is_alike =
            route.id < BODIES || watch.profile(now).is_some() && self.control.routes().any(|id| id >= BODIES);
        watch.released_at < self.control.began
            && is_alike
            && !watch.is_explained()
            && (is_quiet || is_feeding)
    }

    fn cover(&mut self, route: &Route, now: f64) {
        self.control.join(now, route.id, route.watch().profile(now), route.in_flight() as f64);
        route.covered.store(self.control.cost(route.id).is_some(), Relaxed);
    }

    /// Carries out what the law has decided, and says whether the limit goes on.
    fn settle(&mut self, routes: &Routes, now: f64, history: &mut History, woken: &mut Woken) -> bool {
        let Self { control, limiter, readers, recorded, .. } = self;
        readers.take_slow(now, |lease| control.expire(now, lease));
        control.advance(now, limiter.0.front());
        let goes_on = control.routes().len() > 0;
        let steering = match goes_on {
            true => Steering {
                inherited: control.inherited,
                ..Steering::new(control.slots(), control.capacity(), control.proof())
            },
            false => Steering::OPEN,
        };
        woken.add(limiter.0.steer(steering));
        let stage = control.step().map(|_| control.limit());
        if goes_on
            && let before = recorded.replace(stage)
            && before != Some(stage)
        {
            let cause = match control.step() {
                None => LimitCause::Trial,
                Some(_) if before.flatten().is_none() => LimitCause::QueueFound,
                Some(Step::Raise) => LimitCause::Raise,
                Some(Step::Cut) => LimitCause::Cut,
                Some(Step::Hold) => LimitCause::Capacity,
            };
            history.add(now, Some(control.limit()), cause, control.routes());
        }
        for (id, finding) in control.released.drain(..) {
            history.add(now, None, finding.into(), [id].into_iter());
            if let Some(route) = routes.get(id.into()) {
                route.watch().release(now, finding);
                route.covered.store(false, Relaxed);
            }
            woken.add(limiter.0.exempt(id));
        }
        goes_on
    }
}
