//! One route's counts, which every request touches, and its watch, which few do.

use crate::law::RouteId;
use crate::law::shortfall::Shortfall;
use crate::law::watch::Watch;
use crate::types::{PerRoute, RouteSnapshot, Trouble};
use crate::util::{AtomicF64, Paged, Pages, clock, lock};
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard};
use std::time::Duration;

/// Added to a route's id, it gives that of the route's streamed bodies.
pub(super) const BODIES: RouteId = PerRoute::<()>::LEN as RouteId;

#[derive(Debug, Default)]
pub(super) struct Counts {
    arrived: AtomicU64,
    departed: AtomicU64,
}

#[derive(Debug)]
pub(super) struct Route {
    pub(super) id: RouteId,
    counts: Paged<Counts>,
    /// One request in this many is timed.
    pub(super) stride: AtomicU32,
    /// It is under a limit. Written under the lock of the limits.
    pub(super) covered: AtomicBool,
    /// Boxed, like the shortfall, so that the routes lie close together.
    watch: Box<Mutex<Watch>>,
    /// Only while the layer observes: the share that a limit would refuse, and how that is guessed.
    pub(super) would_refuse: AtomicF64,
    pub(super) shortfall: Box<Mutex<Shortfall>>,
}

impl Route {
    pub(super) fn new(id: RouteId, pages: &Pages<Counts>) -> Self {
        let (covered, would_refuse, shortfall) = Default::default();
        let (counts, watch) = (pages.at(id.into()), Box::new(Watch::new(id >= BODIES).into()));
        Self { id, counts, stride: AtomicU32::new(1), covered, watch, would_refuse, shortfall }
    }

    /// Counts an admission. If it is to be timed, gives how many requests it stands for.
    #[inline(always)]
    pub(super) fn arrive(&self) -> Option<u32> {
        let stride = self.stride.load(Relaxed);
        (self.counts.mine().arrived.fetch_add(1, Relaxed) as u32 & (stride - 1) == 0).then_some(stride)
    }

    pub(super) fn is_next_timed(&self) -> bool {
        self.counts.mine().arrived.load(Relaxed) as u32 & (self.stride.load(Relaxed) - 1) == 0
    }

    #[inline]
    pub(super) fn depart(&self) {
        self.counts.mine().departed.fetch_add(1, Relaxed);
    }

    pub(super) fn in_flight(&self) -> u64 {
        let departed = self.counts.sum(|counts| counts.departed.load(Relaxed));
        self.counts.sum(|counts| counts.arrived.load(Relaxed)).saturating_sub(departed)
    }

    /// Adds its readings. A route's streams add only what they hold.
    pub(super) fn report(&self, now: f64, snapshot: &mut RouteSnapshot) {
        let (in_flight, watch) = (self.in_flight(), self.watch());
        snapshot.in_flight += in_flight as usize;
        snapshot.slot_time += Duration::try_from_secs_f64(watch.vitals.slot_time).unwrap_or_default();
        if let Some((base, usual_rate)) = watch.usual().filter(|_| self.id < BODIES) {
            let ((admitted_rate, latency), ended) =
                (watch.vitals.rates(now), watch.vitals.of_ended(now, base, in_flight));
            (snapshot.usual_rate, snapshot.admitted_rate) = (usual_rate, admitted_rate);
            [snapshot.base_latency, snapshot.latency, snapshot.stuck_for] =
                [Some(base), latency, watch.vitals.stuck_for(now, base, in_flight)]
                    .map(|it| it.map(clock::duration));
            snapshot.trouble = match ended {
                Some((is_slow, hanging)) => is_slow.then_some(Trouble::Slow { hanging }),
                None => snapshot.stuck_for.map(|_| Trouble::Hung),
            };
            snapshot.overtaken = snapshot.stuck_for.map_or(0.0, |_| watch.hanging);
            snapshot.untroubled_ago = watch.vitals.untroubled_at.map(|at| clock::duration(now - at));
        }
    }

    pub(super) fn watch(&self) -> MutexGuard<'_, Watch> {
        lock(&self.watch)
    }

    /// An admission never waits for the lock: it goes untimed instead.
    pub(super) fn try_watch(&self) -> Option<MutexGuard<'_, Watch>> {
        self.watch.try_lock().ok()
    }
}
