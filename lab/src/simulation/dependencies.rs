//! The visits that are paid to the backends, and who is told of their progress.

use super::backend::Backend;
use crate::workload::{Condition, Resource};
use std::collections::BTreeMap;
use tokio::sync::oneshot;

/// One stay at a resource.
#[derive(Clone, Copy, Debug)]
pub struct Visit {
    /// Its job's number, or one that no job has. A job has one visit at a time.
    pub id: usize,
    pub resource: usize,
    /// Its time on a slot, and the first part of that, which goes to acquiring it.
    pub cost: f64,
    pub acquire: f64,
}

/// Tells a visitor how far it is.
pub struct Progress {
    /// It has a slot, and its `acquire` begins.
    pub started: oneshot::Receiver<()>,
    pub done: oneshot::Receiver<()>,
}

struct Visitor {
    resource: usize,
    started: Option<oneshot::Sender<()>>,
    done: oneshot::Sender<()>,
}

pub struct Dependencies {
    backends: Vec<Backend>,
    visitors: BTreeMap<usize, Visitor>,
}

impl Dependencies {
    pub fn new(resources: &[Resource], guarded: bool) -> Self {
        let backends = resources.iter().map(|it| Backend::new(it.kind, it.at(0.0), guarded)).collect();
        Self { backends, visitors: BTreeMap::new() }
    }

    pub fn submit(&mut self, now: f64, Visit { id, resource, cost, .. }: Visit) -> Progress {
        let ((start, started), (end, done)) = (oneshot::channel(), oneshot::channel());
        self.visitors.insert(id, Visitor { resource, started: Some(start), done: end });
        self.backends[resource].submit(now, id, cost);
        self.announce(resource);
        Progress { started, done }
    }

    /// Ends a visit early, if there is one.
    pub fn abandon(&mut self, now: f64, id: usize) {
        if let Some(Visitor { resource, .. }) = self.visitors.remove(&id) {
            self.backends[resource].abandon(now, id);
            self.announce(resource);
        }
    }

    pub fn change(&mut self, now: f64, resource: usize, condition: Condition) {
        self.backends[resource].change(now, condition);
        self.announce(resource);
    }

    pub fn next_end(&self) -> Option<f64> {
        self.backends.iter().filter_map(Backend::next_end).reduce(f64::min)
    }

    /// Ends one visit whose time is up, and says whether there was one.
    pub fn finish_one(&mut self, now: f64) -> bool {
        let mut backends = self.backends.iter_mut().enumerate();
        let Some((resource, id)) = backends.find_map(|(index, it)| Some((index, it.pop(now)?))) else {
            return false;
        };
        if let Some(visitor) = self.visitors.remove(&id) {
            let _ = visitor.done.send(());
        }
        self.announce(resource);
        true
    }

    fn announce(&mut self, resource: usize) {
        for id in self.backends[resource].started.drain(..) {
            if let Some(started) = self.visitors.get_mut(&id).and_then(|visitor| visitor.started.take()) {
                let _ = started.send(());
            }
        }
    }
}
