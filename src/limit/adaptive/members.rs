//! The routes of one group, and how each fares under its limit. Times are in seconds.

use super::stats::Mean;
use super::{RouteId, slack};
use std::collections::BTreeMap;

/// A route's own latency is known from this many samples.
const KNOWN: f64 = 16.0;
/// A route whose delay is this many times less than another's is not behind the same bottleneck.
const APART: f64 = 3.0;

#[derive(Debug)]
pub(super) struct Member {
    pub(super) base: f64,
    /// The base was learnt before the trouble began.
    sure: bool,
    /// Requests a second that it asks for, fading.
    pub(super) demand: f64,
    /// Its latency over the last few rounds, and in this one.
    latency: Mean,
    round: Mean,
}

/// A route to hand back to its watch.
#[derive(Clone, Copy, Debug)]
pub(super) struct Leaver {
    pub(super) route: RouteId,
    pub(super) base: f64,
    /// Set if it leaves a group that goes on: what it was served in a second.
    pub(super) parted: Option<f64>,
    /// The limit found its slots taken by requests that stay idle.
    pub(super) idle: bool,
}

#[derive(Debug, Default)]
pub(super) struct Members {
    pub(super) routes: BTreeMap<RouteId, Member>,
    pub(super) leaving: Vec<Leaver>,
}

impl Member {
    pub(super) fn new(base: f64, sure: bool) -> Self {
        Self { base, sure, demand: f64::INFINITY, latency: Mean::default(), round: Mean::default() }
    }

    pub(super) fn add(&mut self, latency: f64) {
        self.latency.add(latency);
        self.round.add(latency);
    }

    /// Its delay, moved by this many standard errors: as a time, which a queue adds to every route
    /// alike, and as a share of its base, which shared cores do.
    fn delay(&self, errors: f64) -> Option<(f64, f64)> {
        let time = self.latency.get() - self.base + errors * self.latency.error().hypot(0.1 * self.base);
        (self.latency.count >= KNOWN).then_some((time, time / self.base))
    }
}

impl Members {
    /// A route that asks for less than this is no part of the flood, and is served ahead of it.
    pub(super) fn modest_demand(&self, throughput: f64) -> f64 {
        let demand: f64 = self.routes.values().map(|member| member.demand).sum();
        if self.routes.len() > 1 { throughput.min(demand / 4.0) / self.routes.len() as f64 } else { 0.0 }
    }

    /// Parts from the routes that meet no queue while others do: theirs is another bottleneck, or none.
    pub(super) fn part_ways(&mut self, throughput: f64, usual: f64) {
        let delays =
            self.routes.values().filter(|member| member.sure).filter_map(|member| member.delay(-2.0));
        let Some(most) = delays.max_by(|a, b| a.0.total_cmp(&b.0)).filter(|most| most.0 > slack(usual) / 2.0)
        else {
            return;
        };
        let ended: f64 = self.routes.values().map(|member| member.round.count).sum();
        self.routes.retain(|&route, member| {
            let spared =
                member.delay(2.0).is_some_and(|own| own.0 < most.0 / APART && own.1 < most.1 / APART);
            let parts = spared && (member.sure || member.latency.get() < usual / 2.0);
            let (base, served) =
                (member.base.min(member.latency.get()), throughput * member.round.count / ended.max(1.0));
            self.leaving.extend(parts.then_some(Leaver { route, base, parted: Some(served), idle: false }));
            !parts
        });
    }

    /// Follows a round that had this stretch.
    pub(super) fn start_round(&mut self, stretch: f64) {
        for member in self.routes.values_mut() {
            // The limit changes the mix of routes, so bases that are wrong beside each other would
            // make latency seem to follow it.
            let round = std::mem::take(&mut member.round);
            if !member.sure {
                member.base +=
                    (round.get() / stretch - member.base) * round.count / (round.count + KNOWN / 2.0);
            }
            if member.latency.count > 2.0 * KNOWN {
                member.latency.fade(0.5);
            }
        }
    }

    /// Hands every route back, with its base at this stretch, or if that was new, with what it took.
    pub(super) fn let_go(&mut self, stretch: f64, idle: bool) {
        let routes = std::mem::take(&mut self.routes).into_iter();
        self.leaving.extend(routes.map(|(route, member)| Leaver {
            route,
            base: if !member.sure && !idle && member.latency.count >= KNOWN {
                member.latency.get()
            } else {
                member.base * stretch
            },
            parted: None,
            idle,
        }));
    }
}
