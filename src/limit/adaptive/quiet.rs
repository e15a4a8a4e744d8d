//! Watches all quiet routes as one.
//!
//! Fifty routes can flood a pool while none of them has more than a request or two overdue. This
//! watch sees the sum. It limits nothing itself: while it is alarmed, any slow route is believed.

use super::Sample;
use super::route::Route;
use super::watch::Alarm;
use crate::util::AtomicF64;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

#[derive(Debug)]
pub(super) struct Quiet {
    all: Box<Route>,
    alarmed_until: AtomicF64,
    surge: AtomicBool,
}

impl Default for Quiet {
    fn default() -> Self {
        Self {
            all: Route::new(),
            alarmed_until: AtomicF64::new(f64::NEG_INFINITY),
            surge: AtomicBool::new(false),
        }
    }
}

impl Quiet {
    /// Counts a request, and gives how many it found in flight.
    pub(super) fn arrive(&self, now: f64) -> u16 {
        self.all.arrive();
        self.tick(now);
        self.all.depth()
    }

    pub(super) fn end(&self, now: f64, sample: Sample) {
        self.all.depart();
        self.all.sample(now, sample);
        self.tick(now);
    }

    fn tick(&self, now: f64) {
        if let Some(alarm) = self.all.tick(now).filter(|alarm| alarm.strong) {
            self.surge.store(alarm.surge, Relaxed);
            self.alarmed_until.set(now + alarm.latency);
        }
    }

    /// Adds what the whole shows to one route's alarm.
    pub(super) fn second(&self, now: f64, alarm: &mut Alarm) {
        if !alarm.strong && alarm.slow && alarm.ripe && now < self.alarmed_until.get() {
            (alarm.strong, alarm.surge) = (true, self.surge.load(Relaxed));
        }
    }

    /// A limit has found nothing to do, so the present latency is normal.
    pub(super) fn stand_down(&self, now: f64) {
        if now < self.alarmed_until.get() {
            self.alarmed_until.set(now);
            self.all.leave(now, self.all.recent_latency(), None, false);
        }
    }
}
