//! Traffic as data, which the simulation and the socket driver both play. Times are in seconds.

mod caller;
mod phases;
mod reply;
mod resource;
mod source;
mod stream;
mod time;
mod transport;

pub use caller::{Caller, FLOOD, QUIET, TENANT_HEADER};
pub use reply::{Pace, Reply};
pub use resource::{Condition, Kind, Resource};
pub use source::{Request, Source};
pub use stream::{Arrivals, Stream, TRIVIAL};
pub use time::Time;
pub use transport::{Host, Protocol, Runtime, Wire};

use std::collections::BTreeSet;
use std::ops::Range;

/// The default of [`Workload::on_time`].
pub const ON_TIME: f64 = 0.2;

/// Streams of requests, and the resources that they use.
#[derive(Clone, Debug)]
pub struct Workload {
    /// What to call it in tables and on command lines.
    pub name: String,
    pub seed: u64,
    pub resources: Vec<Resource>,
    pub streams: Vec<Stream>,
    /// The requests that count toward goodput.
    pub scored: Range<f64>,
    /// How long requests are still sent after that.
    pub after: f64,
    /// The most delay, beyond a request's own cost, that counts as on time.
    pub on_time: f64,
    /// How long callers wait beyond a request's own cost, unless their stream has a patience.
    pub timeout: f64,
    /// A task on the runtime that computes for the first time and then sleeps for the second.
    pub background: Option<(f64, f64)>,
    /// The paths of the first routes. That of any other is its number.
    pub paths: Vec<&'static str>,
    pub host: Host,
}

impl Workload {
    /// Its callers wait for 30 seconds.
    pub fn new(
        resources: impl IntoIterator<Item = Resource>,
        streams: impl IntoIterator<Item = Stream>,
        scored: Range<f64>,
    ) -> Self {
        let (resources, streams) = (resources.into_iter().collect(), streams.into_iter().collect());
        Self {
            name: String::new(),
            seed: 1,
            resources,
            streams,
            scored,
            after: 0.0,
            on_time: ON_TIME,
            timeout: 30.0,
            background: None,
            paths: Vec::new(),
            host: Host::default(),
        }
    }

    pub fn timeout(self, timeout: f64) -> Self {
        Self { timeout, ..self }
    }

    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    pub fn paths(self, paths: impl IntoIterator<Item = &'static str>) -> Self {
        Self { paths: paths.into_iter().collect(), ..self }
    }

    pub fn host(self, host: Host) -> Self {
        Self { host, ..self }
    }

    /// Multiplies the length of the run and of every part of it. Rates and costs stay as they are.
    pub fn scaled(mut self, factor: f64) -> Self {
        let spans = self.streams.iter_mut().map(|stream| &mut stream.span);
        for span in spans.chain([&mut self.scored]) {
            *span = span.start * factor..span.end * factor;
        }
        for condition in self.resources.iter_mut().flat_map(|resource| &mut resource.conditions) {
            condition.from *= factor;
        }
        self.after *= factor;
        self
    }

    /// No request is sent from this time on.
    pub fn end(&self) -> f64 {
        self.scored.end + self.after
    }

    pub fn path(&self, route: usize) -> String {
        self.paths.get(route).map_or_else(|| format!("/{route}"), |&path| path.into())
    }

    /// The name that a stream's requests are reported under.
    pub fn class(&self, stream: &Stream) -> String {
        stream.label.map_or_else(|| self.path(stream.route), String::from)
    }

    pub fn classes(&self) -> BTreeSet<String> {
        self.streams.iter().map(|stream| self.class(stream)).collect()
    }

    /// How long a request's caller waits for it.
    pub(crate) fn patience(&self, request: &Request) -> f64 {
        self.streams[request.stream]
            .patience
            .unwrap_or(self.timeout + request.lead + request.cost + request.reading)
    }

    /// How long a caller who was not served waits before it sends again.
    pub(crate) fn pause(&self, rng: &mut fastrand::Rng) -> f64 {
        self.on_time * rng.f64()
    }

    /// Whether any of its requests say who sent them.
    pub fn has_callers(&self) -> bool {
        self.streams.iter().any(|stream| stream.caller != Caller::Nobody)
    }

    pub fn routes(&self) -> usize {
        self.streams.iter().map(|stream| stream.route + 1).max().unwrap_or(0)
    }
}
