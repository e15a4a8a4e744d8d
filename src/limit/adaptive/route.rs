//! One route's counts, which every request touches, and its watch, which few do.

use super::Sample;
use super::watch::{Alarm, Flow, Watch};
use crate::util::{AtomicF64, PerThread, lock};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU64, Ordering::Relaxed};

const NO_GROUP: u8 = u8::MAX;

#[derive(Debug, Default)]
struct Counts {
    arrived: AtomicU64,
    departed: AtomicU64,
    /// Requests that asked its group for a slot.
    asked: AtomicU64,
}

#[derive(Debug)]
pub(super) struct Route {
    counts: PerThread<Counts>,
    stride: AtomicU64,
    tick_at: AtomicF64,
    rests_until: AtomicF64,
    group: AtomicU8,
    modest: AtomicBool,
    quiet: AtomicBool,
    /// The share that a limit would probably refuse, for when none may be tried.
    pub(super) shortfall: AtomicF64,
    slow: Mutex<Slow>,
}

#[derive(Debug, Default)]
struct Slow {
    watch: Watch,
    asked: u64,
}

impl Route {
    pub(super) fn new() -> Box<Self> {
        Box::new(Self {
            counts: PerThread::default(),
            stride: AtomicU64::new(1),
            tick_at: AtomicF64::new(f64::NEG_INFINITY),
            rests_until: AtomicF64::new(f64::NEG_INFINITY),
            group: AtomicU8::new(NO_GROUP),
            modest: AtomicBool::new(false),
            quiet: AtomicBool::new(true),
            shortfall: AtomicF64::default(),
            slow: Mutex::default(),
        })
    }

    #[inline]
    pub(super) fn group(&self) -> Option<u8> {
        Some(self.group.load(Relaxed)).filter(|&group| group != NO_GROUP)
    }

    /// Counts a request for a slot, and says whether the route asks for less than its share.
    pub(super) fn ask(&self) -> bool {
        self.counts.mine().asked.fetch_add(1, Relaxed);
        self.modest.load(Relaxed)
    }

    /// Counts an admission, and says whether to time it.
    #[inline(always)]
    pub(super) fn arrive(&self) -> bool {
        self.counts.mine().arrived.fetch_add(1, Relaxed) & (self.stride.load(Relaxed) - 1) == 0
    }

    #[inline]
    pub(super) fn depart(&self) {
        self.counts.mine().departed.fetch_add(1, Relaxed);
    }

    pub(super) fn flow(&self, at: f64) -> Flow {
        let departed = self.counts.sum(|counts| counts.departed.load(Relaxed));
        Flow { at, departed, arrived: self.counts.sum(|counts| counts.arrived.load(Relaxed)) }
    }

    /// How many others are in flight, as seen by a request that has been counted.
    pub(super) fn depth(&self) -> u16 {
        self.flow(0.0).in_flight().saturating_sub(1).try_into().unwrap_or(u16::MAX)
    }

    pub(super) fn is_quiet(&self) -> bool {
        self.quiet.load(Relaxed)
    }

    pub(super) fn recent_latency(&self) -> f64 {
        lock(&self.slow).watch.baseline.recent
    }

    pub(super) fn sample(&self, now: f64, sample: Sample) {
        lock(&self.slow).watch.sample(now, sample, || self.flow(now));
    }

    /// Never waits for the lock: whoever holds it will tick soon enough.
    #[inline]
    pub(super) fn tick(&self, now: f64) -> Option<Alarm> {
        if now < self.tick_at.get() || now < self.rests_until.get() && self.depth() == 0 {
            return None;
        }
        let watch = &mut self.slow.try_lock().ok()?.watch;
        let alarm = watch.tick(self.flow(now));
        self.tick_at.set(now + watch.period());
        self.rests_until.set(watch.rests_until(now));
        self.quiet.store(watch.is_quiet(), Relaxed);
        self.stride.store(watch.stride(), Relaxed);
        self.shortfall.set(if alarm.is_some_and(|alarm| alarm.strong) { watch.shortfall() } else { 0.0 });
        alarm
    }

    pub(super) fn join(&self, group: u8, modest: bool) {
        self.modest.store(modest, Relaxed);
        self.group.store(group, Relaxed);
    }

    pub(super) fn leave(&self, now: f64, base: f64, parted: Option<(u8, f64)>, idle: bool) {
        lock(&self.slow).watch.resume(now, base, parted, idle);
        self.rests_until.set(now);
        self.group.store(NO_GROUP, Relaxed);
    }

    /// Updates its `demand` with the requests of the last `elapsed` seconds, and ranks it by that.
    pub(super) fn weigh(&self, demand: &mut f64, elapsed: f64, modest: f64) {
        let asked = self.counts.sum(|counts| counts.asked.load(Relaxed));
        let rate = (asked - std::mem::replace(&mut lock(&self.slow).asked, asked)) as f64 / elapsed;
        *demand = if demand.is_finite() { *demand + (rate - *demand) / 4.0 } else { rate };
        self.modest.store(*demand < modest, Relaxed);
    }
}
