//! Draws a workload's requests: when each is due, and what it costs.

use super::{Arrivals, Workload};
use fastrand::Rng;

/// One request, as it is sent.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Request {
    pub stream: usize,
    /// These three name the same request in every run of a workload.
    pub source: usize,
    pub serial: usize,
    pub attempt: u8,
    pub due: f64,
    /// Its time before the resource, and on it.
    pub lead: f64,
    pub cost: f64,
    /// The part of its cost that is spent on acquiring the resource.
    pub acquire: f64,
    /// What its client spends between the chunks of its body.
    pub reading: f64,
    /// How long its event stream stays open.
    pub lingers: f64,
}

/// An open stream, or one client of a closed one. It has its own random numbers, so that what it
/// sends does not depend on what became of other requests.
#[derive(Debug)]
pub struct Source {
    pub stream: usize,
    index: usize,
    rng: Rng,
    sent: usize,
}

impl Source {
    /// A workload's sources, and the random numbers for its callers' pauses.
    pub fn all(workload: &Workload) -> (Vec<Self>, Rng) {
        let mut rng = Rng::with_seed(workload.seed);
        let (mut sources, pauses) = (Vec::new(), rng.fork());
        for (index, stream) in workload.streams.iter().enumerate() {
            let count = if let Arrivals::Closed(clients) = stream.arrivals { clients } else { 1 };
            for _ in 0..count {
                sources.push(Self { stream: index, index: sources.len(), rng: rng.fork(), sent: 0 });
            }
        }
        (sources, pauses)
    }

    /// When it next sends, from the time `at` on, if it does.
    pub fn next_due(&mut self, workload: &Workload, mut at: f64) -> Option<f64> {
        let stream = &workload.streams[self.stream];
        let (start, end) = (stream.span.start, stream.span.end.min(workload.end()));
        match stream.arrivals {
            // Drawn at the peak rate and thinned, so that the rate can change.
            Arrivals::Open { from, to, group } => {
                while at < end {
                    at -= (1.0 - self.rng.f64()).ln() * group as f64 / stream.rate();
                    if self.rng.f64() * stream.rate() < from + (to - from) * (at - start) / (end - start) {
                        break;
                    }
                }
            }
            // It begins in the middle of a gap, so that it stays even from one phase to the next.
            Arrivals::Even(rate) => at = start + (self.sent as f64 + 0.5) / rate,
            Arrivals::Closed(_) => {}
        }
        (at < end).then_some(at)
    }

    /// The requests that it sends at `due`: one, or a group.
    pub fn draw(&mut self, workload: &Workload, due: f64) -> impl Iterator<Item = Request> {
        let stream = &workload.streams[self.stream];
        let condition = workload.resources[stream.resource].at(due);
        let group = if let Arrivals::Open { group, .. } = stream.arrivals { group } else { 1 };
        (0..group).map(move |_| {
            self.sent += 1;
            let (lead, work) = (stream.lead.draw(&mut self.rng), stream.cost.draw(&mut self.rng));
            let acquire = if work > 0.0 { condition.acquire.draw(&mut self.rng) } else { 0.0 };
            Request {
                stream: self.stream,
                source: self.index,
                serial: self.sent,
                attempt: 0,
                due,
                lead,
                cost: acquire + work * condition.slowdown,
                acquire,
                reading: stream.wire.read_pause * stream.reply.chunks() as f64,
                lingers: stream.reply.lingers().draw(&mut self.rng),
            }
        })
    }
}
