//! Who has lately asked a queue for how much, and what they have had.

use super::class::Caller;
use super::{Recent, RouteId};
use std::collections::BTreeMap;

/// Requests that have asked, been served and been lost, and the slot time of the first two.
pub(super) type Sums = [f64; 5];

#[derive(Debug, Default)]
pub(super) struct Usage(Recent<5>);

impl Usage {
    pub(super) fn ask(&mut self, now: f64, cost: f64) {
        self.0.add(now, [1.0, 0.0, 0.0, cost, 0.0]);
    }

    pub(super) fn serve(&mut self, now: f64, cost: f64) {
        self.0.add(now, [0.0, 1.0, 0.0, 0.0, cost]);
    }

    pub(super) fn lose(&mut self, now: f64) {
        self.0.add(now, [0.0, 0.0, 1.0, 0.0, 0.0]);
    }
}

/// A queue's flows, added up.
#[derive(Debug, Default)]
pub(super) struct Totals {
    pub(super) all: Sums,
    pub(super) routes: BTreeMap<RouteId, Sums>,
    pub(super) callers: BTreeMap<u64, Sums>,
    /// The seconds that they are over.
    pub(super) span: f64,
}

impl Totals {
    pub(super) fn add(&mut self, caller: u64, route: RouteId, usage: &Usage, now: f64) {
        let (mut sums @ [asked, served, _, _, served_time], span) = usage.0.sums(now);
        // The guess of a cost moves, so demand and capacity are valued by the same one.
        if served_time > 0.0 {
            sums[3] = asked * served_time / served;
        }
        if sums == Sums::default() {
            return;
        }
        self.span = self.span.max(span);
        let caller = (caller != Caller::ANYONE.id).then(|| self.callers.entry(caller).or_default());
        for total in [&mut self.all, self.routes.entry(route).or_default()].into_iter().chain(caller) {
            total.iter_mut().zip(sums).for_each(|(total, sum)| *total += sum);
        }
    }
}

/// The layer that a queue's requests come through. Each numbers its routes and callers by itself.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Origin {
    None,
    One(usize),
    Several,
}

impl Origin {
    pub(super) fn note(&mut self, layer: Option<usize>) {
        if let Some(new) = layer.map(Self::One) {
            *self = if *self == Self::None || *self == new { new } else { Self::Several };
        }
    }
}
