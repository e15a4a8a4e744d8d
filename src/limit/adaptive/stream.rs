//! The work that a response's body does after its head.
//!
//! The streamed bodies of a route are watched and limited as a route of their own. A body counts from
//! the first time that it has nothing to give, so one that was ready costs nothing. The time that it
//! waits for its reader is not its latency.

use super::Adaptive;
use super::stay::{Progress, Stay};
use crate::law::{Outcome, RouteId};
use crate::util::{AtomicF64, clock};
use std::sync::Arc;

/// A body stops counting once its reader has taken longer than it has, and this many seconds.
const SLOW_READER: f64 = 0.02;

/// One body. If it is dropped before its end, the caller has left.
#[derive(Debug)]
pub(crate) struct Stream {
    adaptive: Adaptive,
    stay: Stay,
    /// It has had to wait for something, so it is a stream indeed.
    has_waited: bool,
    /// When it last gave its reader something.
    gave_at: Option<f64>,
    progress: Progress,
    /// If it has a slot: when its reader will count as slow, for the limit to see.
    slow_at: Option<Arc<AtomicF64>>,
}

impl Stream {
    /// For a body that has just had to wait.
    pub(crate) fn begin(adaptive: &Adaptive, route: RouteId) -> Self {
        let mut stay = Stay::default();
        stay.begin(&adaptive.0, adaptive.0.bodies_of(route), false, clock::now);
        Self::of(adaptive, stay)
    }

    /// For a request that took a slot for its body when it arrived.
    pub(crate) fn of(adaptive: &Adaptive, stay: Stay) -> Self {
        let slow_at = stay.place().map(|place| {
            let slow_at = Arc::new(AtomicF64::new(f64::INFINITY));
            adaptive.0.limits.follow_reader(place, &slow_at);
            slow_at
        });
        let mut stream = Self {
            adaptive: adaptive.clone(),
            stay,
            has_waited: false,
            gave_at: None,
            progress: Progress::default(),
            slow_at,
        };
        stream.pause(true);
        stream
    }

    /// `reading = max(own time, SLOW_READER)`, if the reader that has had a frame since then does not come back.
    fn reader_is_slow_at(&self, gave_at: f64) -> f64 {
        gave_at - self.progress.reading + SLOW_READER.max(gave_at - self.stay.began - self.progress.reading)
    }

    fn show(&self, slow_at: f64) {
        self.slow_at.iter().for_each(|shown| shown.set(slow_at));
    }

    /// Its reader asks for more.
    pub(crate) fn resume(&mut self) {
        let Some(gave_at) = self.gave_at.take() else { return };
        let now = clock::now();
        if now > self.reader_is_slow_at(gave_at) {
            self.end(Outcome::Withdrawn);
        }
        self.progress.reading += now - gave_at;
        self.show(f64::INFINITY);
    }

    /// It has given its reader something, or has to wait.
    pub(crate) fn pause(&mut self, has_given: bool) {
        self.progress.frames = self.progress.frames.saturating_add((has_given && self.has_waited).into());
        self.has_waited |= !has_given;
        self.gave_at = (has_given && self.stay.is_timed()).then(clock::now);
        self.show(self.gave_at.map_or(f64::INFINITY, |gave_at| self.reader_is_slow_at(gave_at)));
    }

    pub(crate) fn end(&mut self, outcome: Outcome) {
        let outcome = if self.has_waited { outcome } else { Outcome::Withdrawn };
        self.stay.end(&self.adaptive.0, self.progress, || outcome);
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        self.end(if self.gave_at.is_some() { Outcome::Withdrawn } else { Outcome::Abandoned });
    }
}
