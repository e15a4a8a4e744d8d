//! What is simulated.

use fastrand::Rng;
use std::ops::Range;
use tower_shed::Priority;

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
    /// The async runtime's own single worker.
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
}

#[derive(Clone, Debug)]
pub struct Resource {
    pub kind: Kind,
    /// In order of time, from 0.
    pub conditions: Vec<Condition>,
}

impl Resource {
    pub fn new(kind: Kind, slots: usize) -> Self {
        Self { kind, conditions: vec![Condition { from: 0.0, slots, slowdown: 1.0, stalled: false }] }
    }

    pub fn wide() -> Self {
        Self::new(Kind::Wide, 1)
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

    pub fn stall(&mut self, during: Range<f64>) {
        for (from, stalled) in [(during.start, true), (during.end, false)] {
            self.conditions.push(Condition { from, stalled, ..self.at(from) });
        }
    }
}

/// A distribution of times.
#[derive(Clone, Copy, Debug)]
pub enum Time {
    /// With this mean and sigma.
    LogNormal(f64, f64),
    /// Evenly spread on a log scale.
    Between(f64, f64),
}

impl Time {
    pub const NONE: Self = Self::LogNormal(0.0, 0.0);

    pub fn draw(self, rng: &mut Rng) -> f64 {
        match self {
            Self::LogNormal(0.0, _) => 0.0,
            Self::LogNormal(mean, sigma) => {
                let normal =
                    (-2.0 * (1.0 - rng.f64()).ln()).sqrt() * (std::f64::consts::TAU * rng.f64()).cos();
                mean * (sigma * (normal - sigma / 2.0)).exp()
            }
            Self::Between(low, high) => low * (high / low).powf(rng.f64()),
        }
    }

    pub fn mean(self) -> f64 {
        match self {
            Self::LogNormal(mean, _) => mean,
            Self::Between(low, high) => (high - low) / (high / low).ln(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Arrivals {
    /// At random, in groups of `group`, at a rate that goes in a line from `from` to `to`.
    Open { from: f64, to: f64, group: usize },
    /// This many clients, each of which sends its next request when its last has ended.
    Closed(usize),
}

impl Arrivals {
    pub fn rate(rate: f64) -> Self {
        Self::Open { from: rate, to: rate, group: 1 }
    }
}

/// Requests of one kind. Streams with one route cannot be told apart by the layer.
#[derive(Clone, Debug)]
pub struct Stream {
    pub route: usize,
    pub tier: Priority,
    pub span: Range<f64>,
    pub arrivals: Arrivals,
    /// A wait for something unlimited, before the time on the resource.
    pub lead: Time,
    pub resource: usize,
    pub cost: Time,
    /// The handler ends with a 500.
    pub fails: bool,
    /// Its clients leave after this long. By default that is the workload's timeout plus the
    /// request's own cost, so that a heavy tail is not a timeout.
    pub patience: Option<f64>,
    /// How often a failure is tried again, sooner than `Retry-After` asks.
    pub retries: u8,
}

impl Stream {
    /// Random arrivals on the first route and resource, for the whole run.
    pub fn new(rate: f64, cost: f64) -> Self {
        Self {
            route: 0,
            tier: Priority::Important,
            span: 0.0..f64::INFINITY,
            arrivals: Arrivals::rate(rate),
            lead: Time::NONE,
            resource: 0,
            cost: Time::LogNormal(cost, 0.5),
            fails: false,
            patience: None,
            retries: 0,
        }
    }

    pub fn closed(clients: usize, cost: f64) -> Self {
        Self { arrivals: Arrivals::Closed(clients), ..Self::new(0.0, cost) }
    }

    /// Requests that only wait, for something unlimited.
    pub fn waiting(rate: f64, lead: Time) -> Self {
        Self { lead, ..Self::new(rate, 0.0) }
    }

    pub fn during(self, span: Range<f64>) -> Self {
        Self { span, ..self }
    }

    pub fn from(self, time: f64) -> Self {
        self.during(time..f64::INFINITY)
    }

    pub fn route(self, route: usize) -> Self {
        Self { route, ..self }
    }

    pub fn on(self, resource: usize) -> Self {
        Self { resource, ..self }
    }

    pub fn sigma(self, sigma: f64) -> Self {
        Self { cost: Time::LogNormal(self.cost.mean(), sigma), ..self }
    }

    pub fn failing(self) -> Self {
        Self { fails: true, ..self }
    }

    /// The same requests, at a rate that goes from and to these multiples of its own.
    pub fn ramp(&self, first: f64, last: f64) -> Self {
        let Arrivals::Open { from, to, group } = self.arrivals else { panic!("a closed loop has no rate") };
        Self { arrivals: Arrivals::Open { from: from * first, to: to * last, group }, ..self.clone() }
    }

    pub fn times(&self, load: f64) -> Self {
        self.ramp(load, load)
    }

    /// Its greatest rate, if it has one.
    pub fn rate(&self) -> f64 {
        match self.arrivals {
            Arrivals::Open { from, to, .. } => from.max(to),
            Arrivals::Closed(_) => 0.0,
        }
    }
}

#[derive(Clone, Debug)]
pub struct Workload {
    pub seed: u64,
    pub resources: Vec<Resource>,
    pub streams: Vec<Stream>,
    /// The requests that count toward goodput. None are sent after its end.
    pub scored: Range<f64>,
    /// The most delay, beyond a request's own cost, that counts as on time.
    pub on_time: f64,
    pub timeout: f64,
    /// A task on the runtime that computes for the first time and then sleeps for the second.
    pub background: Option<(f64, f64)>,
}

impl Workload {
    /// Its callers wait for 30 seconds.
    pub fn new(
        resources: impl IntoIterator<Item = Resource>,
        streams: impl IntoIterator<Item = Stream>,
        scored: Range<f64>,
    ) -> Self {
        let (resources, streams) = (resources.into_iter().collect(), streams.into_iter().collect());
        Self { seed: 1, resources, streams, scored, on_time: 0.2, timeout: 30.0, background: None }
    }

    pub fn timeout(self, timeout: f64) -> Self {
        Self { timeout, ..self }
    }

    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    pub fn routes(&self) -> usize {
        self.streams.iter().map(|stream| stream.route + 1).max().unwrap_or(0)
    }
}
