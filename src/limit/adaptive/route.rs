//! One route's counts, which every request touches, and its watch, which few do.

use crate::law::RouteId;
use crate::law::shortfall::Shortfall;
use crate::law::watch::Watch;
use crate::types::PerRoute;
use crate::util::{AtomicF64, PerThread, lock};
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard};

/// Added to a route's id, it gives that of the route's streamed bodies.
pub(super) const BODIES: RouteId = PerRoute::<()>::LEN as RouteId;

#[derive(Debug, Default)]
struct Counts {
    arrived: AtomicU64,
    departed: AtomicU64,
}

#[derive(Debug)]
pub(super) struct Route {
    pub(super) id: RouteId,
    counts: PerThread<Counts>,
    /// One request in this many is timed.
    pub(super) stride: AtomicU32,
    /// It is under a limit. Written under the lock of the limits.
    pub(super) covered: AtomicBool,
    watch: Mutex<Watch>,
    /// Only while the layer observes: the share that a limit would refuse, and how that is guessed.
    pub(super) would_refuse: AtomicF64,
    pub(super) shortfall: Mutex<Shortfall>,
}

impl Route {
    pub(super) fn new(id: RouteId) -> Box<Self> {
        let (counts, covered, would_refuse, shortfall) = Default::default();
        let watch = Watch::new(id >= BODIES).into();
        Box::new(Self { id, counts, stride: AtomicU32::new(1), covered, watch, would_refuse, shortfall })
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

    pub(super) fn watch(&self) -> MutexGuard<'_, Watch> {
        lock(&self.watch)
    }

    /// An admission never waits for the lock: it goes untimed instead.
    pub(super) fn try_watch(&self) -> Option<MutexGuard<'_, Watch>> {
        self.watch.try_lock().ok()
    }
}
