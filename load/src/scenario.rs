//! Traffic as data: a scenario is a row of phases, and a phase is a set of request streams.

use std::{collections::BTreeSet, ops::Range, time::Duration};

use crate::{Cost, Runtime, Setup};

/// How a stream talks to the server.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Protocol {
    /// One request to a connection at a time, and a new connection whenever none is idle.
    Http1,
    /// A few shared connections, with prior knowledge.
    Http2,
    /// Only the first of those, as from a proxy.
    Http2OneConnection,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Pace {
    Poisson { rate: f64 },
    Even { rate: f64 },
    Closed { connections: usize },
}

/// Requests of one kind.
#[derive(Clone, Debug)]
pub struct Stream {
    pub(crate) pace: Pace,
    pub(crate) path: String,
    label: Option<String>,
    pub(crate) scored: bool,
    pub(crate) cost: Cost,
    pub(crate) sigma: f64,
    pub(crate) protocol: Protocol,
    pub(crate) body: usize,
    pub(crate) upload: Range<Duration>,
    pub(crate) patience: Duration,
    pub(crate) read_pause: Duration,
}

impl Stream {
    /// `GET /` over HTTP/1.1, `rate` times a second at random, at a mean cost of `cost`.
    pub fn new(rate: f64, cost: Cost) -> Self {
        Self::paced(Pace::Poisson { rate }, cost)
    }

    /// As [`new`](Self::new), but evenly spaced.
    pub fn even(rate: f64, cost: Cost) -> Self {
        Self::paced(Pace::Even { rate }, cost)
    }

    /// A closed loop: each connection sends its next request when its last one ends.
    pub fn closed(connections: usize, cost: Cost) -> Self {
        Self::paced(Pace::Closed { connections }, cost)
    }

    fn paced(pace: Pace, cost: Cost) -> Self {
        Self {
            pace,
            path: "/".into(),
            label: None,
            scored: true,
            cost,
            sigma: 0.5,
            protocol: Protocol::Http1,
            body: 0,
            upload: Range::default(),
            patience: Duration::from_secs(1),
            read_pause: Duration::ZERO,
        }
    }

    /// Sets the path. Each distinct path is a route of the server.
    pub fn path(mut self, path: impl Into<String>) -> Self {
        self.path = path.into();
        self
    }

    /// Names the class that its requests are scored in, which by default is its path. The server
    /// cannot tell two classes on one route apart.
    pub fn label(mut self, label: impl Into<String>) -> Self {
        self.label = Some(label.into());
        self
    }

    /// Leaves its requests out of the figures for the run as a whole. Its class still has figures.
    pub fn unscored(mut self) -> Self {
        self.scored = false;
        self
    }

    /// Sets the spread of the log-normal cost, 0.5 by default.
    pub fn sigma(mut self, sigma: f64) -> Self {
        self.sigma = sigma;
        self
    }

    /// Sets the protocol.
    pub fn protocol(mut self, protocol: Protocol) -> Self {
        self.protocol = protocol;
        self
    }

    /// Posts a body of this many bytes, which the handler reads before it works.
    pub fn post(mut self, bytes: usize) -> Self {
        self.body = bytes;
        self
    }

    /// Spreads each posted body over a time that is drawn evenly from `time`. That time is part of the
    /// request's own cost.
    pub fn upload(mut self, time: Range<Duration>) -> Self {
        self.upload = time;
        self
    }

    /// Sets when to give up, a second by default. Giving up closes an HTTP/1.1 connection and
    /// resets an HTTP/2 stream.
    pub fn patience(mut self, patience: Duration) -> Self {
        self.patience = patience;
        self
    }

    /// Pauses between the pieces of a response body, as a slow reader does.
    pub fn read_pause(mut self, pause: Duration) -> Self {
        self.read_pause = pause;
        self
    }

    pub(crate) fn class(&self) -> &str {
        self.label.as_deref().unwrap_or(&self.path)
    }

    pub(crate) fn method(&self) -> http::Method {
        if self.body == 0 { http::Method::GET } else { http::Method::POST }
    }

    pub(crate) async fn pause_reading(&self) {
        if !self.read_pause.is_zero() {
            tokio::time::sleep(self.read_pause).await;
        }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Phase {
    pub span: Range<Duration>,
    pub streams: Vec<Stream>,
    pub scored: bool,
}

/// What goodput is counted in.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Unit {
    Requests,
    /// Seconds of the requests' own cost.
    Work,
}

/// Traffic over time, and the server that it meets.
#[derive(Clone, Debug)]
pub struct Scenario {
    /// What to call it in tables and filters.
    pub name: String,
    pub(crate) phases: Vec<Phase>,
    /// In `unit`s a second.
    pub(crate) capacity: f64,
    pub(crate) unit: Unit,
    pub(crate) frozen: bool,
    pub(crate) sockets: usize,
    slots: usize,
    limits_streams: bool,
    runtime: Runtime,
    background: Duration,
}

impl Scenario {
    /// No traffic yet, for a server with one worker and a pool of ten slots.
    pub fn new(name: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            phases: Vec::new(),
            capacity: f64::INFINITY,
            unit: Unit::Requests,
            frozen: false,
            sockets: usize::MAX,
            slots: 10,
            limits_streams: false,
            runtime: Runtime::OneWorker,
            background: Duration::ZERO,
        }
    }

    /// Adds a phase that sets the scene, or shows the recovery, and does not count.
    pub fn unscored(self, seconds: f64, streams: impl IntoIterator<Item = Stream>) -> Self {
        self.phase(seconds, streams.into_iter().collect(), false)
    }

    /// Adds a phase that counts. Scored phases must follow one another.
    pub fn scored(self, seconds: f64, streams: impl IntoIterator<Item = Stream>) -> Self {
        self.phase(seconds, streams.into_iter().collect(), true)
    }

    fn phase(mut self, seconds: f64, streams: Vec<Stream>, scored: bool) -> Self {
        let start = self.length();
        let span = start..start + Duration::from_secs_f64(seconds);
        self.phases.push(Phase { span, streams, scored });
        self
    }

    /// Sets the most requests a second that a perfect shedder would serve while scored. Without
    /// this, it would serve them all.
    pub fn capacity(mut self, rate: f64) -> Self {
        (self.capacity, self.unit) = (rate, Unit::Requests);
        self
    }

    /// Counts goodput in work, of which the server can do this many seconds in a second. Where costs
    /// differ, a count of requests would reward a shedder for serving only the cheap ones.
    pub fn work_capacity(mut self, slots: usize) -> Self {
        (self.capacity, self.unit) = (slots as f64, Unit::Work);
        self
    }

    /// Sets the size of the pool behind [`Cost::pool`].
    pub fn slots(mut self, slots: usize) -> Self {
        self.slots = slots;
        self
    }

    /// Leaves hyper's limit of 200 streams on a connection in force. The rest wait in the client.
    pub fn limit_streams(mut self) -> Self {
        self.limits_streams = true;
        self
    }

    /// Caps the client's HTTP/1.1 connections. A request that finds them all busy goes unsent.
    pub fn sockets(mut self, most: usize) -> Self {
        self.sockets = most;
        self
    }

    /// Sets the server's runtime.
    pub fn runtime(mut self, runtime: Runtime) -> Self {
        self.runtime = runtime;
        self
    }

    /// Gives the server a task that computes for `turn` between yields.
    pub fn background(mut self, turn: Duration) -> Self {
        self.background = turn;
        self
    }

    /// Stops the server's process for 50 ms of every 100, as a CPU quota would. Unix only.
    pub fn frozen(mut self) -> Self {
        self.frozen = true;
        self
    }

    /// Multiplies the length of every phase.
    pub fn scaled(mut self, factor: f64) -> Self {
        for Phase { span, .. } in &mut self.phases {
            *span = span.start.mul_f64(factor)..span.end.mul_f64(factor);
        }
        self
    }

    /// How long requests are sent for.
    pub fn length(&self) -> Duration {
        self.phases.last().map_or(Duration::ZERO, |phase| phase.span.end)
    }

    /// From the start of the first scored phase to the end of the last.
    pub fn scored_span(&self) -> Range<Duration> {
        let scored = self.phases.iter().filter(|phase| phase.scored);
        let spans = scored.map(|phase| phase.span.clone());
        spans.reduce(|first, last| first.start..last.end).unwrap_or_default()
    }

    /// Every path that is asked for, sorted.
    pub fn paths(&self) -> Vec<String> {
        self.distinct(|stream| &stream.path)
    }

    /// Every class of requests, sorted: the streams' labels, and the paths of those without one.
    pub fn classes(&self) -> Vec<String> {
        self.distinct(Stream::class)
    }

    fn distinct(&self, name: fn(&Stream) -> &str) -> Vec<String> {
        let streams = self.phases.iter().flat_map(|phase| &phase.streams);
        streams.map(name).collect::<BTreeSet<_>>().into_iter().map(String::from).collect()
    }

    /// The server that this scenario needs, behind the named shedder.
    pub fn setup(&self, shedder: &str) -> Setup {
        Setup {
            shedder: shedder.into(),
            paths: self.paths(),
            backend: String::new(),
            slots: self.slots,
            limits_streams: self.limits_streams,
            runtime: self.runtime,
            background: self.background,
        }
    }
}
