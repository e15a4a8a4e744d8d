//! The clients and the dependencies: what happens next, and when.

use super::backend::{Backend, ticks};
use super::score::{Fate, Record};
use super::{Arrivals, Workload};
use fastrand::Rng;
use std::cmp::Reverse;
use std::collections::BinaryHeap;
use tokio::{sync::oneshot, task::AbortHandle};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Event {
    /// A source sends its next requests.
    Send(usize),
    Retry(usize),
    Resume(usize),
    Timeout(usize),
    Change(usize),
}

/// An open stream, or one client of a closed one. It has its own random numbers, so that what it
/// sends does not depend on what became of other requests.
struct Source {
    stream: usize,
    rng: Rng,
    sent: usize,
}

pub struct Job {
    pub record: Record,
    pub task: Option<AbortHandle>,
    resume: Option<oneshot::Sender<()>>,
    started: bool,
    at_backend: bool,
}

pub struct World {
    pub workload: Workload,
    pub jobs: Vec<Job>,
    /// Requests that have not ended, and those of them whose handler has started.
    pub open: usize,
    pub running: usize,
    sources: Vec<Source>,
    events: BinaryHeap<Reverse<(u64, Event)>>,
    backends: Vec<Backend>,
    pauses: Rng,
}

impl World {
    pub fn new(workload: &Workload, guarded: bool) -> Self {
        let mut rng = Rng::with_seed(workload.seed);
        let resources = workload.resources.iter();
        let mut world = Self {
            workload: workload.clone(),
            jobs: Vec::new(),
            open: 0,
            running: 0,
            sources: Vec::new(),
            events: BinaryHeap::new(),
            backends: resources.map(|it| Backend::new(it.kind, it.at(0.0), guarded)).collect(),
            pauses: rng.fork(),
        };
        for (index, resource) in workload.resources.iter().enumerate() {
            resource
                .conditions
                .iter()
                .for_each(|condition| world.schedule(condition.from, Event::Change(index)));
        }
        for (index, stream) in workload.streams.iter().enumerate() {
            let sources = if let Arrivals::Closed(clients) = stream.arrivals { clients } else { 1 };
            for _ in 0..sources {
                world.sources.push(Source { stream: index, rng: rng.fork(), sent: 0 });
                world.schedule_next(stream.span.start, world.sources.len() - 1);
            }
        }
        world
    }

    fn schedule(&mut self, at: f64, event: Event) {
        self.events.push(Reverse((ticks(at), event)));
    }

    /// An open stream is drawn at its peak rate and thinned, so that the rate can change.
    fn schedule_next(&mut self, mut at: f64, source: usize) {
        let Source { stream, rng, .. } = &mut self.sources[source];
        let stream = &self.workload.streams[*stream];
        let (start, end) = (stream.span.start, stream.span.end.min(self.workload.scored.end));
        while let Arrivals::Open { from, to, group } = stream.arrivals
            && at < end
        {
            at -= (1.0 - rng.f64()).ln() * group as f64 / stream.rate();
            if rng.f64() * stream.rate() < from + (to - from) * (at - start) / (end - start) {
                break;
            }
        }
        if at < end {
            self.schedule(at, Event::Send(source));
        }
    }

    pub fn next_event(&self) -> Option<f64> {
        let scheduled = self.events.peek().map(|Reverse((at, _))| *at as f64 / 1e9);
        self.backends.iter().filter_map(Backend::next_end).chain(scheduled).reduce(f64::min)
    }

    /// An event that is due, with the time at which it was.
    pub fn pop(&mut self, now: f64) -> Option<(f64, Event)> {
        // The clock is rounded to nanoseconds.
        let now = now + 2e-9;
        if let Some(job) = self.backends.iter_mut().find_map(|backend| backend.pop(now)) {
            self.jobs[job].at_backend = false;
            return Some((now, Event::Resume(job)));
        }
        self.events.peek().filter(|Reverse((at, _))| *at <= ticks(now))?;
        self.events.pop().map(|Reverse((at, event))| (at as f64 / 1e9, event))
    }

    /// Requests that are to be sent are added to `jobs`.
    pub fn apply(&mut self, now: f64, (due, event): (f64, Event)) {
        match event {
            Event::Send(source) => match self.workload.streams[self.sources[source].stream].arrivals {
                Arrivals::Open { group, .. } => {
                    (0..group).for_each(|_| self.draw(due, source));
                    self.schedule_next(due, source);
                }
                Arrivals::Closed(_) => self.draw(due, source),
            },
            Event::Retry(job) => {
                let record = self.jobs[job].record;
                self.create(Record { due, attempt: record.attempt + 1, ..record });
            }
            Event::Resume(job) => _ = self.jobs[job].resume.take().map(|resume| resume.send(())),
            Event::Timeout(job) => {
                let Some(task) = self.jobs[job].task.take() else { return };
                task.abort();
                if self.jobs[job].at_backend {
                    let resource = self.workload.streams[self.jobs[job].record.stream].resource;
                    self.backends[resource].abandon(now, job);
                }
                self.end(due, job, Fate::TimedOut);
            }
            Event::Change(index) => self.backends[index].change(now, self.workload.resources[index].at(due)),
        }
    }

    fn draw(&mut self, due: f64, index: usize) {
        let source = &mut self.sources[index];
        let stream = &self.workload.streams[source.stream];
        let slowdown = self.workload.resources[stream.resource].at(due).slowdown;
        source.sent += 1;
        let record = Record {
            stream: source.stream,
            source: index,
            serial: source.sent,
            attempt: 0,
            due,
            lead: stream.lead.draw(&mut source.rng),
            cost: stream.cost.draw(&mut source.rng) * slowdown,
            ended: due,
            fate: Fate::TimedOut,
        };
        self.create(record);
    }

    fn create(&mut self, record: Record) {
        let patience = self.workload.streams[record.stream].patience;
        let patience = patience.unwrap_or(self.workload.timeout + record.lead + record.cost);
        self.schedule(record.due + patience, Event::Timeout(self.jobs.len()));
        self.jobs.push(Job { record, task: None, resume: None, started: false, at_backend: false });
        self.open += 1;
    }

    /// The handler starts.
    pub fn start(&mut self, job: usize) -> Record {
        self.running += 1;
        self.jobs[job].started = true;
        self.jobs[job].record
    }

    /// The handler waits until this time.
    pub fn sleep(&mut self, job: usize, until: f64) -> oneshot::Receiver<()> {
        self.schedule(until, Event::Resume(job));
        self.suspend(job)
    }

    /// The handler waits for its resource.
    pub fn submit(&mut self, now: f64, job: usize) -> oneshot::Receiver<()> {
        let Record { stream, cost, .. } = self.jobs[job].record;
        self.jobs[job].at_backend = true;
        self.backends[self.workload.streams[stream].resource].submit(now, job, cost);
        self.suspend(job)
    }

    fn suspend(&mut self, job: usize) -> oneshot::Receiver<()> {
        let (resume, resumed) = oneshot::channel();
        self.jobs[job].resume = Some(resume);
        resumed
    }

    pub fn end(&mut self, now: f64, job: usize, fate: Fate) {
        let Job { record, task, started, .. } = &mut self.jobs[job];
        (record.ended, record.fate, *task) = (now, fate, None);
        self.open -= 1;
        self.running -= usize::from(*started);
        let Record { stream, source, attempt, .. } = *record;
        let stream = &self.workload.streams[stream];
        let next = now + if fate == Fate::Served { 0.0 } else { self.workload.on_time * self.pauses.f64() };
        if let Arrivals::Closed(_) = stream.arrivals {
            self.schedule_next(next, source);
        } else if fate != Fate::Served && attempt < stream.retries && next < self.workload.scored.end {
            self.schedule(next, Event::Retry(job));
        }
    }
}
