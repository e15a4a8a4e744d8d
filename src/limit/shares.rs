//! Shares a tier's slot time among its callers, and each caller's among its routes.
//!
//! A caller is charged a guess when its request is served, and the difference once that has been
//! measured. Without [`fair_by`](crate::GateLayer::fair_by) there is one caller.

use super::class::{Caller, RANKS};
use super::cohorts::Cohorts;
use super::fair::Fair;
use super::usage::{Totals, Usage};
use super::{Mean, RouteId, ticks};
use std::collections::{BTreeMap, BTreeSet};

/// So many callers without waiters are remembered in each tier. They are swept when the number of all
/// callers has doubled.
const IDLE_CALLERS: usize = 1024;

/// The requests of one rank, caller and route.
#[derive(Clone, Copy, Debug)]
pub(super) struct FlowId {
    pub(super) rank: usize,
    pub(super) caller: Caller,
    pub(super) route: RouteId,
}

/// The keys of some waiters, by their order of arrival.
pub(super) type Arrivals = BTreeMap<u64, usize>;

#[derive(Debug, Default)]
pub(super) struct Flow {
    pub(super) line: Arrivals,
    pub(super) cohorts: Cohorts,
    /// How many more times it has lost a waiter than run empty, of late.
    pub(super) losses: u32,
    /// Its waiters that have only a brief wait.
    pub(super) brief: usize,
    /// How long its requests have held their slots, if callers are told apart.
    pub(super) held: Mean,
    pub(super) usage: Usage,
}

#[derive(Debug, Default)]
struct Account {
    routes: Fair<RouteId, Flow>,
    /// Only if callers are told apart: its waiters, and their number over its weight.
    line: Arrivals,
    length: i64,
}

#[derive(Debug, Default)]
struct Tier {
    callers: Fair<u64, Account>,
    /// The callers that have waiters, by their length and their newest waiter.
    lengths: BTreeSet<(i64, u64, u64)>,
    /// How many callers the last sweep left.
    swept: usize,
}

#[derive(Debug, Default)]
pub(super) struct Shares([Tier; RANKS]);

impl Shares {
    pub(super) fn get(&self, id: FlowId) -> Option<&Flow> {
        self.0[id.rank].callers.get(id.caller.id)?.routes.get(id.route)
    }

    pub(super) fn flow(&mut self, id: FlowId) -> &mut Flow {
        self.0[id.rank].callers.entry(id.caller.id).routes.entry(id.route)
    }

    pub(super) fn next(&self, rank: usize) -> Option<&Flow> {
        self.0[rank].callers.waiting().next()?.routes.waiting().next()
    }

    /// Whether a flow's caller has lately had less than its share.
    pub(super) fn is_owed(&self, id: FlowId, least: f64) -> bool {
        id.caller.is_told_apart() && self.0[id.rank].callers.is_owed(id.caller.id, least)
    }

    /// The waiters of the caller that has the most for its weight, and that caller.
    pub(super) fn longest(&self, rank: usize) -> Option<(&Arrivals, u64)> {
        let &(.., caller) = self.0[rank].lengths.last()?;
        Some((&self.0[rank].callers.get(caller)?.line, caller))
    }

    /// The waiters of one route, oldest first within each flow.
    pub(super) fn of_route(&self, route: RouteId) -> impl Iterator<Item = usize> {
        let accounts = self.0.iter().flat_map(|tier| tier.callers.waiting());
        accounts
            .filter_map(move |account| account.routes.get(route))
            .flat_map(|flow| flow.line.values().copied())
    }

    pub(super) fn totals(&self, now: f64) -> Totals {
        let mut totals = Totals::default();
        for (caller, account) in self.0.iter().flat_map(|tier| tier.callers.iter()) {
            account.routes.iter().for_each(|(route, flow)| totals.add(caller, route, &flow.usage, now));
        }
        totals
    }

    /// Keeps the number of callers bounded.
    pub(super) fn sweep(&mut self, rank: usize) {
        let Tier { callers, swept, .. } = &mut self.0[rank];
        if callers.len() > 2 * IDLE_CALLERS.max(*swept) {
            callers.forget_idle(IDLE_CALLERS);
            *swept = callers.len();
        }
    }

    pub(super) fn push(&mut self, id: FlowId, serial: u64, key: usize, credit: f64, now: f64) {
        let Tier { callers, lengths, .. } = &mut self.0[id.rank];
        let account = callers.join(id.caller.id, serial, credit, now);
        account.change_line(id.caller, lengths, |line| line.insert(serial, key));
        account.routes.join(id.route, serial, credit, now).line.insert(serial, key);
    }

    /// Takes a waiter out. If it is served, its route is charged its cost, and its caller the guess.
    pub(super) fn remove(&mut self, id: FlowId, serial: u64, served: Option<(f64, f64)>) -> &mut Flow {
        let Tier { callers, lengths, .. } = &mut self.0[id.rank];
        let account = callers.leave(id.caller.id, served.map(|(_, guess)| guess / id.caller.weight));
        account.change_line(id.caller, lengths, |line| line.remove(&serial));
        let flow = account.routes.leave(id.route, served.map(|(cost, _)| cost));
        flow.line.remove(&serial);
        flow
    }

    /// A request has cost this much more than its caller was charged.
    pub(super) fn correct(&mut self, id: FlowId, cost: f64) -> &mut Flow {
        self.0[id.rank].callers.correct(id.caller.id, cost / id.caller.weight).routes.entry(id.route)
    }
}

impl Account {
    fn change_line(
        &mut self,
        caller: Caller,
        lengths: &mut BTreeSet<(i64, u64, u64)>,
        change: impl FnOnce(&mut Arrivals) -> Option<usize>,
    ) {
        if caller.is_told_apart() {
            let place =
                |it: &Self| it.line.last_key_value().map(|(&newest, _)| (it.length, newest, caller.id));
            place(self).map(|place| lengths.remove(&place));
            change(&mut self.line);
            self.length = ticks(self.line.len() as f64 / caller.weight);
            lengths.extend(place(self));
        }
    }
}
