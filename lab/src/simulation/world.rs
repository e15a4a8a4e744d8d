//! The clients and the dependencies: what happens next, and when.

use super::backend::ticks;
use super::dependencies::Dependencies;
use crate::score::{Fate, Record};
use crate::workload::{Request, Source, Workload};
use fastrand::Rng;
use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};
use tokio::{sync::oneshot, task::AbortHandle};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Event {
    /// A source sends its next requests.
    Send(usize),
    Retry(usize),
    Resume(usize),
    Timeout(usize),
    Change(usize),
    /// A visit has ended, and its visitor was told.
    Finished,
}

pub struct Job {
    pub record: Record,
    pub task: Option<AbortHandle>,
    started: bool,
}

pub struct World {
    pub workload: Workload,
    pub jobs: Vec<Job>,
    /// Requests that have not ended, and those of them whose handler has started.
    pub open: usize,
    running: usize,
    /// Tasks that are inside a bottleneck's wait.
    pub at_bottlenecks: usize,
    pub dependencies: Dependencies,
    sleepers: BTreeMap<usize, oneshot::Sender<()>>,
    sources: Vec<Source>,
    events: BinaryHeap<Reverse<(u64, Event)>>,
    pauses: Rng,
}

impl World {
    pub fn new(workload: &Workload, guarded: bool) -> Self {
        let (sources, pauses) = Source::all(workload);
        let mut world = Self {
            workload: workload.clone(),
            jobs: Vec::new(),
            open: 0,
            running: 0,
            at_bottlenecks: 0,
            dependencies: Dependencies::new(&workload.resources, guarded),
            sleepers: BTreeMap::new(),
            sources,
            events: BinaryHeap::new(),
            pauses,
        };
        for (index, resource) in workload.resources.iter().enumerate() {
            resource
                .conditions
                .iter()
                .for_each(|condition| world.schedule(condition.from, Event::Change(index)));
        }
        for source in 0..world.sources.len() {
            world.schedule_next(workload.streams[world.sources[source].stream].span.start, source);
        }
        world
    }

    fn schedule(&mut self, at: f64, event: Event) {
        self.events.push(Reverse((ticks(at), event)));
    }

    fn schedule_next(&mut self, at: f64, source: usize) {
        if let Some(due) = self.sources[source].next_due(&self.workload, at) {
            self.schedule(due, Event::Send(source));
        }
    }

    pub fn next_event(&self) -> Option<f64> {
        let scheduled = self.events.peek().map(|Reverse((at, _))| *at as f64 / 1e9);
        self.dependencies.next_end().into_iter().chain(scheduled).reduce(f64::min)
    }

    /// An event that is due, with the time at which it was.
    pub fn pop(&mut self, now: f64) -> Option<(f64, Event)> {
        // The clock is rounded to nanoseconds.
        let now = now + 2e-9;
        if self.dependencies.finish_one(now) {
            return Some((now, Event::Finished));
        }
        self.events.peek().filter(|Reverse((at, _))| *at <= ticks(now))?;
        self.events.pop().map(|Reverse((at, event))| (at as f64 / 1e9, event))
    }

    /// Requests that are to be sent are added to `jobs`.
    pub fn apply(&mut self, now: f64, (due, event): (f64, Event)) {
        match event {
            Event::Send(source) => {
                let requests: Vec<_> = self.sources[source].draw(&self.workload, due).collect();
                requests.into_iter().for_each(|request| self.create(request));
                if !self.workload.streams[self.sources[source].stream].is_closed() {
                    self.schedule_next(due, source);
                }
            }
            Event::Retry(job) => {
                let request = self.jobs[job].record.request;
                self.create(Request { due, attempt: request.attempt + 1, ..request });
            }
            Event::Resume(job) => _ = self.sleepers.remove(&job).map(|resume| resume.send(())),
            Event::Timeout(job) => {
                let Some(task) = self.jobs[job].task.take() else { return };
                task.abort();
                self.dependencies.abandon(now, job);
                self.end(due, job, Fate::TimedOut);
            }
            Event::Change(index) => {
                self.dependencies.change(now, index, self.workload.resources[index].at(due))
            }
            Event::Finished => {}
        }
    }

    fn create(&mut self, request: Request) {
        self.schedule(request.due + self.workload.patience(&request), Event::Timeout(self.jobs.len()));
        let record = Record { request, lag: 0.0, ended: request.due, fate: Fate::TimedOut };
        self.jobs.push(Job { record, task: None, started: false });
        self.open += 1;
    }

    /// The handler starts.
    pub fn start(&mut self, job: usize) -> Request {
        self.running += 1;
        self.jobs[job].started = true;
        self.jobs[job].record.request
    }

    /// A job waits until this time.
    pub fn sleep(&mut self, job: usize, until: f64) -> oneshot::Receiver<()> {
        self.schedule(until, Event::Resume(job));
        let (resume, resumed) = oneshot::channel();
        self.sleepers.insert(job, resume);
        resumed
    }

    /// Whether the library has requests in its hands, for which it may have set timers.
    pub fn has_held(&self) -> bool {
        self.open > self.running || self.at_bottlenecks > 0
    }

    pub fn end(&mut self, now: f64, job: usize, fate: Fate) {
        let Job { record, task, started, .. } = &mut self.jobs[job];
        (record.ended, record.fate, *task) = (now, fate, None);
        self.open -= 1;
        self.running -= usize::from(*started);
        let Request { stream, source, attempt, .. } = record.request;
        let stream = &self.workload.streams[stream];
        let next = now + if fate == Fate::Served { 0.0 } else { self.workload.pause(&mut self.pauses) };
        if stream.is_closed() {
            self.schedule_next(next, source);
        } else if fate != Fate::Served && attempt < stream.retries && next < self.workload.end() {
            self.schedule(next, Event::Retry(job));
        }
    }
}
