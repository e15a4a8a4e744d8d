//! Forms groups from alarms, and carries their decisions to the limiters and the routes.

use super::group::{Group, Moment};
use super::quiet::Quiet;
use super::route::Route;
use super::watch::Alarm;
use super::{RouteId, Sample};
use crate::Snapshot;
use crate::limit::Limiter;
use crate::limit::queue::Doubt;
use crate::request::PerRoute;
use crate::util::{AtomicF64, lock};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, OnceLock};

/// Separate bottlenecks limited at one time. Any more stay under the ceiling alone.
const MOST_GROUPS: usize = 32;
/// How often arrivals move a group's time on, in seconds, for when nothing ends.
const TICK: f64 = 0.005;

/// A group's place. Requests reach its limiter without a lock, so places are reused and not freed.
#[derive(Debug)]
pub(super) struct Place {
    index: u8,
    pub(super) limiter: Limiter,
    /// Requests that have started with a slot. The limiter also counts those yet to collect one.
    pub(super) running: AtomicUsize,
    /// The limit is known to be what keeps the bottleneck from queueing.
    pub(super) firm: AtomicBool,
    tick_at: AtomicF64,
    state: Mutex<State>,
}

#[derive(Debug, Default)]
struct State {
    group: Option<Group>,
    /// What the limiter was last told: its slots, and whether in doubt.
    told: (usize, Option<Doubt>),
    service_time: f64,
}

/// Locks are taken in this order: `forming`, a place, and then a route's watch or a queue. A change
/// of limit wakes waiters under a place's lock, which relies on wakers only scheduling their tasks.
#[derive(Debug, Default)]
pub(super) struct Control {
    pub(super) routes: PerRoute<Box<Route>>,
    places: [OnceLock<Box<Place>>; MOST_GROUPS],
    pub(super) quiet: Quiet,
    forming: Mutex<()>,
    /// Some group may exist, so a weak alarm is worth passing on.
    active: AtomicBool,
}

impl Control {
    #[inline]
    pub(super) fn place(&self, index: u8) -> Option<&Place> {
        self.places.get(usize::from(index))?.get().map(|place| &**place)
    }

    fn places(&self) -> impl Iterator<Item = (u8, &Place)> {
        (0..MOST_GROUPS as u8).map_while(|index| Some((index, self.place(index)?)))
    }

    /// Puts a slow route in a group with others like it, or in a new one.
    pub(super) fn raise(&self, now: f64, id: RouteId, route: &Route, mut alarm: Alarm) {
        self.quiet.second(now, &mut alarm);
        if !alarm.strong && !self.active.load(Relaxed) {
            return;
        }
        let Ok(_forming) = self.forming.try_lock() else { return };
        if route.group().is_some() {
            return;
        }
        let join = |index, place: &Place, state: &mut State| {
            state.group.iter_mut().for_each(|group| group.join(now, id, &alarm));
            self.publish(now, place, state);
            route.join(index, !alarm.strong);
            self.active.store(true, Relaxed);
        };
        let (mut vacant, mut active) = (None, false);
        for (index, place) in self.places() {
            let mut state = lock(&place.state);
            // A group whose routes have gone silent has nobody else to end it.
            self.tick(place.moment(now), place, &mut state);
            match &state.group {
                Some(group) if group.suits(now, &alarm) => {
                    return join(index, place, &mut state);
                }
                Some(_) => active = true,
                None => vacant = vacant.or(Some(index)),
            }
        }
        self.active.store(active, Relaxed);
        let index = vacant.unwrap_or_else(|| self.places().count() as u8);
        if let Some(place) = self.places.get(usize::from(index)).filter(|_| alarm.strong) {
            let place = place.get_or_init(|| Place::new(index));
            let mut state = lock(&place.state);
            state.group = Some(Group::new(place.moment(now), &alarm));
            join(index, place, &mut state);
        }
    }

    /// A request has arrived for a group.
    pub(super) fn nudge(&self, now: f64, place: &Place) {
        if now >= place.tick_at.get()
            && let Ok(mut state) = place.state.try_lock()
        {
            self.tick(place.moment(now), place, &mut state);
        }
    }

    /// A request has ended, and still holds its slot if it had one.
    pub(super) fn end(&self, now: f64, index: u8, route: RouteId, sample: Option<Sample>, had_slot: bool) {
        let Some(place) = self.place(index) else { return };
        let mut state = lock(&place.state);
        let at = place.moment(now);
        place.running.fetch_sub(had_slot.into(), Relaxed);
        if let Some(group) = &mut state.group {
            group.end(at, route, sample, had_slot);
            self.tick(Moment { held: at.held - usize::from(had_slot), ..at }, place, &mut state);
        }
    }

    fn tick(&self, at: Moment, place: &Place, state: &mut State) {
        place.tick_at.set(at.now + TICK);
        if let Some(group) = &mut state.group {
            group.tick(at);
            self.publish(at.now, place, state);
        }
    }

    fn publish(&self, now: f64, place: &Place, state: &mut State) {
        let Some(group) = &mut state.group else { return };
        let route = |id: RouteId| self.routes.get(id.into());
        let mut absorbed = false;
        if std::mem::take(&mut group.baffled) {
            // This place is locked already, so waiting for another could deadlock.
            for (index, mut other) in
                self.places().filter_map(|(index, other)| Some((index, other.state.try_lock().ok()?)))
            {
                let moved = other.group.as_mut().map(|other| other.absorb(group)).unwrap_or_default();
                absorbed |= !moved.is_empty();
                moved.into_iter().filter_map(route).for_each(|route| route.join(index, false));
            }
        }
        let gone = group.members.routes.is_empty();
        for leaver in group.members.leaving.drain(..) {
            route(leaver.route).inspect(|route| {
                route.leave(now, leaver.base, leaver.parted.map(|served| (place.index, served)), leaver.idle)
            });
        }
        if let Some((elapsed, modest)) = group.modest.take() {
            for (&id, member) in &mut group.members.routes {
                route(id).inspect(|route| route.weigh(&mut member.demand, elapsed, modest));
            }
        }
        let service_time = group.service_time();
        if std::mem::replace(&mut state.service_time, service_time) != service_time {
            place.limiter.0.set_service_time(service_time);
        }
        // The waiters of a group that was absorbed drain at its last limit, and not all at once.
        let tell = if gone && !absorbed {
            (usize::MAX >> 32, Some(Doubt { patience: 0.0, spills: true, to_blame: true }))
        } else {
            (group.slots(), group.doubt())
        };
        if tell != state.told {
            state.told = tell;
            place.firm.store(tell.1.is_none(), Relaxed);
            place.limiter.0.set_guess(tell.0, tell.1);
        }
        if gone {
            state.group = None;
            self.quiet.stand_down(now);
        }
    }

    /// Adds the queues and limits to a snapshot.
    pub(super) fn report(&self, snapshot: &mut Snapshot) {
        for (_, place) in self.places() {
            place.limiter.report_queue(snapshot);
            if let Some(group) = &lock(&place.state).group {
                *snapshot.adaptive_limit.get_or_insert(0) += group.limit();
                snapshot
                    .route_limits
                    .extend(group.members.routes.keys().map(|&route| (route, group.limit())));
            }
        }
    }
}

impl Place {
    fn moment(&self, now: f64) -> Moment {
        let waiting = if self.limiter.0.has_waiters() { self.limiter.0.queued().0 } else { 0 };
        Moment { now, held: self.running.load(Relaxed), waiting, spilled: self.limiter.0.spilled() }
    }

    fn new(index: u8) -> Box<Self> {
        Box::new(Self {
            index,
            limiter: Limiter::self_sizing(1),
            running: AtomicUsize::new(0),
            firm: AtomicBool::new(false),
            tick_at: AtomicF64::new(f64::NEG_INFINITY),
            state: Mutex::default(),
        })
    }
}
