//! Requests of one kind, and when they come.

use super::{Caller, Protocol, Reply, Time, Wire};
use std::ops::Range;
use tower_shed::Priority;

/// About what a handler that does nothing costs. Requests with no cost at all are left out of goodput.
pub const TRIVIAL: f64 = 1e-7;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Arrivals {
    /// At random, in groups of `group`, at a rate that goes in a line from `from` to `to`.
    Open { from: f64, to: f64, group: usize },
    /// Evenly spaced, at this rate.
    Even(f64),
    /// This many clients, each of which sends its next request when its last has ended.
    Closed(usize),
}

impl Arrivals {
    pub fn rate(rate: f64) -> Self {
        Self::Open { from: rate, to: rate, group: 1 }
    }
}

/// Requests of one kind. Streams with one route and one caller cannot be told apart by the layer.
#[derive(Clone, Debug)]
pub struct Stream {
    pub route: usize,
    pub tier: Priority,
    pub caller: Caller,
    pub span: Range<f64>,
    pub arrivals: Arrivals,
    /// A wait for something unlimited, before the time on the resource.
    pub lead: Time,
    pub resource: usize,
    pub cost: Time,
    pub reply: Reply,
    /// The handler ends with a 500.
    pub fails: bool,
    /// Its clients leave after this long. By default that is the workload's timeout plus the
    /// request's own cost, so that a heavy tail is not a timeout.
    pub patience: Option<f64>,
    /// How often a failure is tried again, sooner than `Retry-After` asks.
    pub retries: u8,
    /// Names the class that it is reported in, which by default is its route's path.
    pub label: Option<&'static str>,
    /// Whether it counts toward the figures for the run as a whole.
    pub scored: bool,
    pub wire: Wire,
}

impl Stream {
    /// Random arrivals on the first route and resource, for the whole run.
    pub fn new(rate: f64, cost: f64) -> Self {
        Self {
            route: 0,
            tier: Priority::Important,
            caller: Caller::Nobody,
            span: 0.0..f64::INFINITY,
            arrivals: Arrivals::rate(rate),
            lead: Time::NONE,
            resource: 0,
            cost: Time::LogNormal(cost, 0.5),
            reply: Reply::Whole,
            fails: false,
            patience: None,
            retries: 0,
            label: None,
            scored: true,
            wire: Wire::default(),
        }
    }

    pub fn even(rate: f64, cost: f64) -> Self {
        Self { arrivals: Arrivals::Even(rate), ..Self::new(0.0, cost) }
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

    pub fn lead(self, lead: Time) -> Self {
        Self { lead, ..self }
    }

    pub fn tier(self, tier: Priority) -> Self {
        Self { tier, ..self }
    }

    pub fn caller(self, caller: Caller) -> Self {
        Self { caller, ..self }
    }

    pub fn reply(self, reply: Reply) -> Self {
        Self { reply, ..self }
    }

    pub fn patience(self, seconds: f64) -> Self {
        Self { patience: Some(seconds), ..self }
    }

    pub fn label(self, label: &'static str) -> Self {
        Self { label: Some(label), ..self }
    }

    pub fn unscored(self) -> Self {
        Self { scored: false, ..self }
    }

    pub fn protocol(mut self, protocol: Protocol) -> Self {
        self.wire.protocol = protocol;
        self
    }

    /// Posts a body of this many bytes.
    pub fn post(mut self, bytes: usize) -> Self {
        self.wire.body = bytes;
        self
    }

    /// Posts a body that takes `time` to send.
    pub fn upload(mut self, bytes: usize, time: Time) -> Self {
        self.wire.uploads_slowly = true;
        self.post(bytes).lead(time)
    }

    pub fn read_pause(mut self, seconds: f64) -> Self {
        self.wire.read_pause = seconds;
        self
    }

    pub fn is_closed(&self) -> bool {
        matches!(self.arrivals, Arrivals::Closed(_))
    }

    /// The same requests, at a rate that goes from and to these multiples of its own over its span.
    pub fn ramp(&self, first: f64, last: f64) -> Self {
        let Arrivals::Open { from, to, group } = self.arrivals else {
            panic!("only random arrivals can be ramped")
        };
        Self { arrivals: Arrivals::Open { from: from * first, to: to * last, group }, ..self.clone() }
    }

    pub fn times(&self, load: f64) -> Self {
        self.ramp(load, load)
    }

    /// Its greatest rate, if it has one.
    pub fn rate(&self) -> f64 {
        match self.arrivals {
            Arrivals::Open { from, to, .. } => from.max(to),
            Arrivals::Even(rate) => rate,
            Arrivals::Closed(_) => 0.0,
        }
    }
}
