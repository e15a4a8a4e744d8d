//! The work that a response's body does after its head.
//!
//! The streamed bodies of a route are watched and limited as a route of their own. A body counts from
//! the first time that it has nothing to give, so one that was ready costs nothing. The time that it
//! waits for its reader is not its latency.

use super::Adaptive;
use super::stay::Stay;
use crate::law::{Outcome, RouteId};
use crate::util::clock;

/// A body stops counting once its reader has taken longer than it has, and this many seconds.
const SLOW_READER: f64 = 0.02;

/// One body. If it is dropped before its end, the caller has left.
#[derive(Debug)]
pub(crate) struct Stream {
    adaptive: Adaptive,
    stay: Stay,
    /// It has had to wait for something, so it is a stream indeed.
    has_waited: bool,
    /// When it last gave its reader something, and how long the reader has taken in all.
    gave_at: Option<f64>,
    reading: f64,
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
        Self { adaptive: adaptive.clone(), stay, has_waited: false, gave_at: None, reading: 0.0 }
    }

    /// Its reader asks for more.
    pub(crate) fn resume(&mut self) {
        let Some(gave_at) = self.gave_at.take() else { return };
        let now = clock::now();
        self.reading += now - gave_at;
        if self.reading > SLOW_READER.max((now - self.stay.began) / 2.0) {
            self.end(Outcome::Withdrawn);
        }
    }

    /// It has given its reader something, or has to wait.
    pub(crate) fn pause(&mut self, has_given: bool) {
        self.has_waited |= !has_given;
        self.gave_at = (has_given && self.stay.is_timed()).then(clock::now);
    }

    pub(crate) fn end(&mut self, outcome: Outcome) {
        let outcome = if self.has_waited { outcome } else { Outcome::Withdrawn };
        self.stay.end(&self.adaptive.0, self.reading, || outcome);
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        self.end(if self.gave_at.is_some() { Outcome::Withdrawn } else { Outcome::Abandoned });
    }
}
