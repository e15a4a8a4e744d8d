//! A request from its turn at a named bottleneck to its response. The laws learn nothing from it, but people still should.

use super::Adaptive;
use crate::law::{Outcome, RouteId, Sample};
use crate::util::clock;

#[derive(Debug)]
pub(crate) struct Excused {
    limit: Adaptive,
    route: RouteId,
    began: f64,
    outcome: Outcome,
}

impl Excused {
    pub(crate) fn new(limit: &Adaptive, route: RouteId) -> Self {
        Self { limit: limit.clone(), route, began: clock::now(), outcome: Outcome::Abandoned }
    }

    pub(crate) fn answer(mut self) {
        self.outcome = Outcome::Served;
    }
}

impl Drop for Excused {
    fn drop(&mut self) {
        let (Self { limit, route, began, outcome }, now) = (&*self, clock::now());
        let sample = Sample { began: *began, latency: now - began, stride: 1, outcome: *outcome, frames: 0 };
        limit
            .0
            .routes
            .get((*route).into())
            .inspect(|route| limit.0.note_vitals(&mut route.watch(), now, sample));
    }
}
