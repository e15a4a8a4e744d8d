//! Measures the work that routes do under a limit, round by round. Times are in seconds.
//!
//! Each answer counts its route's base latency as *work*. So work per second is the number of busy
//! slots, whatever the mix of routes: `work = sum(answers * base) / time`.

use super::{RouteId, TINY};
use std::collections::BTreeMap;

/// A route with fewer answers than this in a round mostly changes as all routes do.
const OWN_SAMPLES: f64 = 8.0;
/// One round can raise a base by at most this factor.
const MOST_RISE: f64 = 6.0;
/// A base that is set this many times higher is a new one.
const RISEN: f64 = 1.4;
/// A base is disproved if it is this many times its route's latency in a round.
const DISPROVED: f64 = 2.0;
/// Time in flight counts up to this many times the latency of the answers.
const MOST_UNANSWERED: f64 = 1.1;
/// A route's delay is a mean over about this many answers, and that of all routes over this many.
const OWN_DELAYS: f64 = 8.0;
const ALL_DELAYS: f64 = 32.0;
/// A route is charged this many times the delay that it has beyond the others. Slots then do not
/// collect in the slowest of several bottlenecks.
const SURCHARGE: f64 = 2.0;

/// A figure that should be a whole number becomes one, so that rounding errors decide nothing.
fn exact(figure: f64) -> f64 {
    (figure * 1e6).round() / 1e6
}

/// One route in one round.
#[derive(Clone, Copy, Debug, Default)]
struct Tally {
    answers: f64,
    /// The time that its requests were in flight, and the latencies of its answers.
    time: f64,
    latency: f64,
}

#[derive(Debug, Default)]
struct Member {
    base: f64,
    /// Its answers a second at capacity.
    rate: f64,
    /// Its recent latency beyond the base.
    delay: f64,
    running: f64,
    updated: f64,
    /// This round, and the one before.
    rounds: [Tally; 2],
}

/// An index into a member's rounds.
#[derive(Clone, Copy, Debug)]
pub(super) enum Round {
    This,
    Last,
}

#[derive(Debug, Default)]
pub(super) struct Meter {
    members: BTreeMap<RouteId, Member>,
    pub(super) running: f64,
    /// The work done in this round.
    pub(super) done: f64,
    /// The recent latency beyond the base, over all routes.
    pub(super) delay: f64,
    /// At capacity: work and answers a second, and the base weighted by work, which is that of the
    /// costliest routes.
    pub(super) capacity: f64,
    pub(super) rate: f64,
    pub(super) base: f64,
    /// Some base has been set well above what it was.
    pub(super) has_risen: bool,
}

impl Meter {
    pub(super) fn base_of(&self, route: RouteId) -> Option<f64> {
        self.members.get(&route).map(|member| member.base)
    }

    /// What a request of this route is charged in the queue.
    pub(super) fn cost_of(&self, route: RouteId) -> Option<f64> {
        let member = self.members.get(&route)?;
        Some(member.base + SURCHARGE * (member.delay - self.delay.max(0.0)).max(0.0))
    }

    pub(super) fn running_of(&self, route: RouteId) -> f64 {
        self.members.get(&route).map_or(0.0, |member| member.running)
    }

    /// Adds a route, or gives it a new rate and base.
    pub(super) fn set(&mut self, route: RouteId, rate: f64, base: f64) {
        let member = self.members.entry(route).or_default();
        self.has_risen |= member.base > 0.0 && base > RISEN * member.base;
        (member.rate, member.base) = (rate, base.max(TINY));
    }

    /// Gives a route its usual `base` again, and the rest of its work to a new member with its `own` base.
    pub(super) fn split(&mut self, route: RouteId, base: f64, dear: RouteId, own: f64) {
        let Some(member) = self.members.get_mut(&route) else { return };
        let work = member.rate * (member.base - base).max(0.0);
        member.base = member.base.min(base);
        self.set(dear, work / own, own);
        self.sum_up();
    }

    pub(super) fn remove(&mut self, route: RouteId) {
        self.running -= self.members.remove(&route).map_or(0.0, |member| member.running);
    }

    /// The number in flight on a route changes by this much.
    pub(super) fn count(&mut self, now: f64, route: RouteId, change: f64) {
        let Some(member) = self.members.get_mut(&route) else { return };
        member.rounds[0].time += member.running * (now - member.updated);
        (member.running, member.updated) = (member.running + change, now);
        self.running += change;
    }

    /// A request has ended, with this `share` of its work done.
    pub(super) fn answer(&mut self, route: RouteId, latency: f64, share: f64) {
        let Some(member) = self.members.get_mut(&route) else { return };
        if share == 1.0 {
            member.delay += (latency - member.base - member.delay) / OWN_DELAYS;
            self.delay += (latency - member.base - self.delay) / ALL_DELAYS;
        }
        member.rounds[0].answers += share;
        member.rounds[0].latency += latency;
        self.done += share * member.base;
    }

    pub(super) fn open(&mut self, now: f64) {
        self.members
            .values_mut()
            .for_each(|member| (member.rounds[0], member.updated) = (Tally::default(), now));
        self.done = 0.0;
    }

    /// Ends a round of this `length`, and gives the mean number in flight.
    pub(super) fn close(&mut self, now: f64, length: f64) -> f64 {
        for member in self.members.values_mut() {
            member.rounds[0].time += member.running * (now - std::mem::replace(&mut member.updated, now));
            // A base that was learnt in a queue would cost its route its share.
            let Tally { answers, time, .. } = member.rounds[0];
            if answers >= OWN_SAMPLES && member.base > DISPROVED * time / answers {
                member.base = (time / answers).max(TINY);
            }
        }
        self.done = self.work(Round::This);
        self.sum_up();
        exact(self.total(|member| member.rounds[0].time) / length)
    }

    /// Makes this round the last.
    pub(super) fn keep(&mut self) {
        self.members.values_mut().for_each(|member| member.rounds[1] = member.rounds[0]);
    }

    fn total(&self, term: impl Fn(&Member) -> f64) -> f64 {
        self.members.values().map(term).sum()
    }

    /// The work of a round, by today's bases.
    pub(super) fn work(&self, round: Round) -> f64 {
        self.total(|member| member.rounds[round as usize].answers * member.base).max(TINY)
    }

    /// This round's latency over today's bases, given its `time` in flight.
    pub(super) fn stretch(&self, time: f64) -> f64 {
        exact(time / self.work(Round::This))
    }

    /// Multiplies all bases.
    pub(super) fn scale(&mut self, factor: f64) {
        self.members.values_mut().for_each(|member| member.base *= factor);
        self.done *= factor;
        self.sum_up();
    }

    /// Takes a round's latencies as the bases.
    pub(super) fn learn_bases(&mut self, round: Round) {
        // Time in flight is too long if requests hang, and the answers' latency too short if slow
        // ones are still running. A base that is too long does more harm.
        let time = |tally: Tally| tally.time.min(MOST_UNANSWERED * tally.latency);
        let stretch = self.total(|member| time(member.rounds[round as usize])) / self.work(round);
        // A little queue would multiply a cheap route's base, so none rises more than the costly ones do.
        let costly_time = self.total(|member| member.base * time(member.rounds[round as usize]));
        let costly_work = self.total(|member| member.base.powi(2) * member.rounds[round as usize].answers);
        let rise = (costly_time / costly_work.max(TINY)).clamp(1.0, MOST_RISE);
        for member in self.members.values_mut() {
            let tally = member.rounds[round as usize];
            let base = (time(tally) + OWN_SAMPLES * stretch * member.base) / (tally.answers + OWN_SAMPLES);
            member.base = base.min(rise * member.base).max(TINY);
        }
        self.sum_up();
    }

    pub(super) fn answers(&self) -> f64 {
        self.total(|member| member.rounds[0].answers).max(TINY)
    }

    /// Takes this round's latencies as the bases, without a `queue` that all of them include.
    pub(super) fn take_off(&mut self, queue: f64) {
        let time = self.total(|member| member.rounds[0].time);
        let stretch = (time - queue * self.answers()).max(TINY) / self.work(Round::This);
        for member in self.members.values_mut() {
            let Tally { answers, time, .. } = member.rounds[0];
            let own = (time - queue * answers).max(0.0);
            member.base = ((own + OWN_SAMPLES * stretch * member.base) / (answers + OWN_SAMPLES)).max(TINY);
        }
        self.sum_up();
    }

    /// Moves the rates at capacity by `weight` toward those of a round of this `length`.
    pub(super) fn learn_rates(&mut self, round: Round, length: f64, weight: f64) {
        for member in self.members.values_mut() {
            member.rate += (member.rounds[round as usize].answers / length - member.rate) * weight;
        }
        self.sum_up();
    }

    pub(super) fn sum_up(&mut self) {
        self.capacity = exact(self.total(|member| member.rate * member.base)).max(TINY);
        self.rate = self.total(|member| member.rate).max(TINY);
        self.base = (self.total(|member| member.rate * member.base * member.base) / self.capacity).max(TINY);
    }
}
