//! The clients and the dependencies: what happens next, and when.

use super::backend::{Backend, ticks};
use crate::score::{Fate, Record};
use crate::workload::{Request, Source, Workload};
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
        let (sources, pauses) = Source::all(workload);
        let resources = workload.resources.iter();
        let mut world = Self {
            workload: workload.clone(),
            jobs: Vec::new(),
            open: 0,
            running: 0,
            sources,
            events: BinaryHeap::new(),
            backends: resources.map(|it| Backend::new(it.kind, it.at(0.0), guarded)).collect(),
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
            Event::Resume(job) => _ = self.jobs[job].resume.take().map(|resume| resume.send(())),
            Event::Timeout(job) => {
                let Some(task) = self.jobs[job].task.take() else { return };
                task.abort();
                if self.jobs[job].at_backend {
                    let resource = self.workload.streams[self.jobs[job].record.request.stream].resource;
                    self.backends[resource].abandon(now, job);
                }
                self.end(due, job, Fate::TimedOut);
            }
            Event::Change(index) => self.backends[index].change(now, self.workload.resources[index].at(due)),
        }
    }

    fn create(&mut self, request: Request) {
        self.schedule(request.due + self.workload.patience(&request), Event::Timeout(self.jobs.len()));
        let record = Record { request, lag: 0.0, ended: request.due, fate: Fate::TimedOut };
        self.jobs.push(Job { record, task: None, resume: None, started: false, at_backend: false });
        self.open += 1;
    }

    /// The handler starts.
    pub fn start(&mut self, job: usize) -> Request {
        self.running += 1;
        self.jobs[job].started = true;
        self.jobs[job].record.request
    }

    /// The handler waits until this time.
    pub fn sleep(&mut self, job: usize, until: f64) -> oneshot::Receiver<()> {
        self.schedule(until, Event::Resume(job));
        self.suspend(job)
    }

    /// The handler waits for its resource.
    pub fn submit(&mut self, now: f64, job: usize) -> oneshot::Receiver<()> {
        let Request { stream, cost, .. } = self.jobs[job].record.request;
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
