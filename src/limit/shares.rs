//! Shares slot time equally among the routes of a tier, by start-time fair queueing.
//!
//! Each route has a tag: the slot time that it has been given. The lowest tag goes next. What a
//! route has not asked for is kept for it only up to a credit, so that it is recent use that counts:
//!
//! `tag = max(tag, latest tag served - credit) + cost`

use super::class::RANKS;
use super::{RouteId, ticks};
use std::collections::{BTreeMap, BTreeSet};

/// The requests of one rank and route.
pub(super) type FlowId = (usize, RouteId);

#[derive(Debug, Default)]
pub(super) struct Flow {
    /// The keys of its waiters, by their order of arrival.
    pub(super) line: BTreeMap<u64, usize>,
    tag: f64,
    /// How many more times it has lost a waiter than run empty, of late.
    pub(super) losses: u32,
    /// Its waiters that have only a brief wait.
    pub(super) brief: usize,
}

/// There are at most as many flows as ranks times routes.
#[derive(Debug, Default)]
pub(super) struct Shares {
    flows: BTreeMap<FlowId, Flow>,
    /// The flows that have waiters, best first.
    order: BTreeSet<(usize, i64, RouteId)>,
    served: [f64; RANKS],
}

impl Shares {
    pub(super) fn flow(&mut self, id: FlowId) -> &mut Flow {
        self.flows.entry(id).or_default()
    }

    pub(super) fn next(&self) -> Option<&Flow> {
        self.order.first().map(|&(rank, _, route)| &self.flows[&(rank, route)])
    }

    pub(super) fn push(&mut self, id: FlowId, serial: u64, key: usize, credit: f64) {
        let least = self.served[id.0] - credit;
        self.change(id, |flow| {
            flow.tag = flow.tag.max(least);
            flow.line.insert(serial, key);
        });
    }

    /// Takes a waiter out, and charges its flow for what it is given.
    pub(super) fn remove(&mut self, id: FlowId, serial: u64, charge: Option<f64>) {
        if charge.is_some() && self.order.first().is_some_and(|&(rank, _, route)| (rank, route) == id) {
            self.served[id.0] = self.served[id.0].max(self.flows[&id].tag);
        }
        self.change(id, |flow| {
            flow.line.remove(&serial);
            flow.tag += charge.unwrap_or(0.0);
        });
    }

    fn change(&mut self, (rank, route): FlowId, change: impl FnOnce(&mut Flow)) {
        let flow = self.flows.entry((rank, route)).or_default();
        self.order.remove(&(rank, ticks(flow.tag), route));
        change(flow);
        if !flow.line.is_empty() {
            self.order.insert((rank, ticks(flow.tag), route));
        }
    }
}
