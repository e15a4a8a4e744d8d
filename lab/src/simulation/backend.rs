//! The dependencies, as queues of jobs.

use crate::workload::{Condition, Kind};
use std::cmp::Reverse;
use std::collections::{BTreeSet, BinaryHeap, VecDeque};

/// Nanoseconds, which can be ordered.
pub fn ticks(seconds: f64) -> u64 {
    (seconds * 1e9).ceil() as u64
}

#[derive(Debug)]
pub struct Backend {
    kind: Kind,
    condition: Condition,
    /// The oracle stands at its door. It lets in only as many as there are slots, the newest first,
    /// and none whose caller has left.
    guarded: bool,
    /// Progress that each running job has made since the start. It is the time, unless they share.
    progress: f64,
    updated: f64,
    /// Jobs by the progress at which they end.
    running: BinaryHeap<Reverse<(u64, usize)>>,
    live: BTreeSet<usize>,
    waiting: VecDeque<(usize, f64)>,
    left: BTreeSet<usize>,
    /// The jobs that got a slot since this was last emptied.
    pub started: Vec<usize>,
}

impl Backend {
    pub fn new(kind: Kind, condition: Condition, guarded: bool) -> Self {
        let (running, live, waiting, left, started) = Default::default();
        Self { kind, condition, guarded, progress: 0.0, updated: 0.0, running, live, waiting, left, started }
    }

    fn speed(&self) -> f64 {
        match self.kind {
            _ if self.condition.stalled => 0.0,
            Kind::Shared => (self.condition.slots as f64 / self.live.len() as f64).min(1.0),
            _ => 1.0,
        }
    }

    fn update(&mut self, now: f64) {
        self.progress += (now - std::mem::replace(&mut self.updated, now)) * self.speed();
    }

    fn start(&mut self, job: usize, cost: f64) {
        self.running.push(Reverse((ticks(self.progress + cost), job)));
        self.live.insert(job);
        self.started.push(job);
    }

    fn fill(&mut self) {
        if let Kind::Batch(fixed) = self.kind {
            if self.live.is_empty() {
                let batch = std::mem::take(&mut self.waiting);
                let cost = fixed + batch.iter().map(|job| job.1).sum::<f64>();
                batch.into_iter().for_each(|(job, _)| self.start(job, cost));
            }
            return;
        }
        let unlimited = self.kind == Kind::Wide || self.kind == Kind::Shared && !self.guarded;
        while (unlimited || self.live.len() < self.condition.slots)
            && let Some((job, cost)) =
                if self.guarded { self.waiting.pop_back() } else { self.waiting.pop_front() }
        {
            if !self.left.remove(&job) {
                self.start(job, cost);
            }
        }
    }

    pub fn change(&mut self, now: f64, condition: Condition) {
        self.update(now);
        self.condition = condition;
        self.fill();
    }

    pub fn submit(&mut self, now: f64, job: usize, cost: f64) {
        self.update(now);
        self.waiting.push_back((job, cost));
        self.fill();
    }

    pub fn abandon(&mut self, now: f64, job: usize) {
        self.update(now);
        if !self.live.contains(&job) && (self.kind == Kind::Pool || self.guarded) {
            self.left.insert(job);
        } else if self.kind == Kind::Pool {
            self.live.remove(&job);
            self.fill();
        }
    }

    pub fn next_end(&self) -> Option<f64> {
        let Reverse((end, _)) = self.running.peek().filter(|_| !self.condition.stalled)?;
        Some(self.updated + (*end as f64 / 1e9 - self.progress).max(0.0) / self.speed())
    }

    /// A job that has ended by now.
    pub fn pop(&mut self, now: f64) -> Option<usize> {
        let end = self.next_end().filter(|&end| end <= now)?;
        self.update(end);
        let Reverse((_, job)) = self.running.pop()?;
        self.live.remove(&job);
        self.fill();
        Some(job)
    }
}
