//! What requests spend their time on.

use super::Time;
use std::ops::Range;

/// How a dependency behaves when it is given more than it has slots for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    /// It has no limit.
    Wide,
    /// A connection pool: first come, first served, and a caller that leaves frees its place.
    Pool,
    /// A job queue: the work is done even if its caller has left.
    Workers,
    /// Threads on shared cores: all jobs slow down together, and none can be cancelled.
    Shared,
    /// Group commit: all that wait form one batch, which takes this long plus their costs.
    Batch(f64),
    /// The async runtime's own workers. The simulation has one.
    Runtime,
}

/// The condition of a resource from some time on.
#[derive(Clone, Copy, Debug)]
pub struct Condition {
    pub from: f64,
    pub slots: usize,
    /// Multiplies the costs of the requests that arrive.
    pub slowdown: f64,
    /// No job makes progress.
    pub stalled: bool,
    /// What acquiring a slot takes when one is free, as for a ping or a connect. It is spent on that
    /// slot, so it is no queue and adds to a request's cost.
    pub acquire: Time,
}

#[derive(Clone, Debug)]
pub struct Resource {
    pub kind: Kind,
    /// In order of time, from 0.
    pub conditions: Vec<Condition>,
}

impl Resource {
    pub fn new(kind: Kind, slots: usize) -> Self {
        let first = Condition { from: 0.0, slots, slowdown: 1.0, stalled: false, acquire: Time::NONE };
        Self { kind, conditions: vec![first] }
    }

    pub fn wide() -> Self {
        Self::new(Kind::Wide, 1)
    }

    pub fn pool(slots: usize) -> Self {
        Self::new(Kind::Pool, slots)
    }

    /// The seconds of work that it can do in a second at this time.
    pub fn capacity(&self, time: f64) -> f64 {
        match self.kind {
            Kind::Wide | Kind::Batch(_) => f64::INFINITY,
            _ => self.at(time).slots as f64,
        }
    }

    pub fn at(&self, time: f64) -> Condition {
        self.conditions[self.conditions.partition_point(|condition| condition.from <= time) - 1]
    }

    pub fn slow(&mut self, from: f64, slowdown: f64) {
        self.conditions.push(Condition { from, slowdown, ..self.at(from) });
    }

    pub fn resize(&mut self, from: f64, slots: usize) {
        self.conditions.push(Condition { from, slots, ..self.at(from) });
    }

    pub fn slow_acquire(&mut self, from: f64, acquire: Time) {
        self.conditions.push(Condition { from, acquire, ..self.at(from) });
    }

    /// Whether a handler waits to acquire it, and so has a wait that it could name.
    pub fn is_acquired(&self) -> bool {
        self.kind == Kind::Pool || self.conditions.iter().any(|condition| condition.acquire.mean() > 0.0)
    }

    pub fn stall(&mut self, during: Range<f64>) {
        for (from, stalled) in [(during.start, true), (during.end, false)] {
            self.conditions.push(Condition { from, stalled, ..self.at(from) });
        }
    }
}
