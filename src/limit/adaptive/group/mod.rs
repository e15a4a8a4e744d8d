//! Routes that slowed down together, and the one limit that they share. Times are in seconds.
//!
//! Routes behind one bottleneck cannot find their limits apart: cutting one of them hardly moves
//! the latency that all of them cause.

mod joining;

use super::baseline::longest_timeout;
use super::drain::Drain;
use super::law::{Aim, Law};
use super::lease::Lease;
use super::members::Members;
use super::round::Round;
use super::watch::Alarm;
use super::{Outcome, RouteId, Sample};
use crate::limit::queue::Doubt;

/// A limit that nobody has waited for in this long, and this many latencies, is dropped.
const UNUSED: (f64, f64) = (2.0, 10.0);
/// A request that takes this long, and this many latencies, is idle or hung.
const LEASE: (f64, f64) = (1.0, 10.0);

/// A route is past its first requests after this many latencies.
const SEASONED: f64 = 5.0;
/// With this share of the backlog timing out, the bottleneck may be busy with work that nobody
/// awaits. With the second share, overload needs no other proof.
const LOST: (f64, f64) = (0.02, 0.3);

#[derive(Debug)]
pub(super) struct Group {
    pub(super) members: Members,
    /// The group that its first route was parted from.
    parent: Option<u8>,
    /// Rounds for which no route may be parted.
    keep_together: u32,
    /// A cut has just failed to lower latency, which another group on the bottleneck would explain.
    pub(super) baffled: bool,
    /// Set when a round ends: its length, and the demand below which a route is served first.
    pub(super) modest: Option<(f64, f64)>,
    law: Law,
    drain: Drain,
    lease: Lease,
    /// There is none while more are in flight than the limit allows.
    round: Option<Round>,
    /// When the trouble began, if its first route knew a time without it.
    troubled_since: Option<f64>,
    judged_at: f64,
    /// Nothing has been found out yet.
    young: bool,
    /// No more is arriving than usual, or the base is new. Slower work is as likely as a queue.
    trusting: bool,
    /// And answers have all but stopped, so holding newcomers for a full experiment would hurt.
    collapsed: bool,
    /// Latency, the routes' base and the time between ends, over the last few requests.
    latency: f64,
    usual: f64,
    gap: f64,
    ended_at: f64,
    bound_at: f64,
    /// The limiter's count at the last tick.
    spilled: u64,
}

/// The limiter's state at an event.
#[derive(Clone, Copy, Debug)]
pub(super) struct Moment {
    pub(super) now: f64,
    /// Requests that run with a slot, including one that is ending.
    pub(super) held: usize,
    /// Requests that wait for one.
    pub(super) waiting: usize,
    /// Requests that have ever been let in past it, because they had waited too long.
    pub(super) spilled: u64,
}

impl Group {
    pub(super) fn new(Moment { now, held, spilled, .. }: Moment, alarm: &Alarm) -> Self {
        // A base from a route's very first requests may hold the queue that they made together.
        let seasoned = alarm.sure && now - alarm.born > SEASONED * alarm.latency;
        Self {
            members: Members::default(),
            parent: alarm.parted_from,
            keep_together: 0,
            baffled: false,
            modest: None,
            law: Law::new(seasoned, alarm.surge),
            drain: Drain::new(now),
            lease: Lease::new(now, held),
            round: None,
            troubled_since: alarm.sure.then_some(now - 2.0 * alarm.latency),
            judged_at: now,
            young: true,
            trusting: !(alarm.surge && alarm.sure),
            collapsed: !alarm.surge && alarm.throughput < 0.5 * alarm.usual_throughput,
            latency: alarm.latency,
            usual: alarm.base.unwrap_or(alarm.latency),
            gap: alarm.latency / alarm.in_flight.max(1) as f64,
            ended_at: now,
            bound_at: now,
            spilled,
        }
    }

    /// How many slots the limiter may give out.
    pub(super) fn slots(&self) -> usize {
        self.law.limit().saturating_sub(self.drain.strays) + self.lease.expired
    }

    pub(super) fn limit(&self) -> usize {
        self.law.limit()
    }

    /// How long a request should hold its slot, in steps so that it seldom changes.
    pub(super) fn service_time(&self) -> f64 {
        ((self.law.target(self.usual).log2() * 3.0).round() / 3.0).exp2()
    }

    pub(super) fn doubt(&self) -> Option<Doubt> {
        // Beyond the time that a verdict takes: just beyond, while the service may well be healthy.
        let verdict = 1f64.max(5.0 * self.latency);
        let patience = if self.trusting && !self.law.has_a_hint() {
            verdict
        } else {
            4.0 * verdict.max(50.0 * self.gap)
        };
        // In steps, so that it seldom changes.
        let patience = patience.log2().ceil().exp2();
        (!self.law.firm).then_some(Doubt {
            patience,
            spills: self.trusting && self.young,
            to_blame: self.trusting,
        })
    }

    fn unused_after(&self) -> f64 {
        UNUSED.0.max(UNUSED.1 * self.latency)
    }

    fn in_flight(&self, at: Moment) -> usize {
        at.held.saturating_sub(self.lease.expired) + self.drain.strays
    }

    fn pass(&mut self, at: Moment) {
        let in_flight = self.in_flight(at);
        self.round.iter_mut().for_each(|round| round.pass(at.now, in_flight));
    }

    /// A request of a member has ended.
    pub(super) fn end(&mut self, at: Moment, route: RouteId, sample: Option<Sample>, had_slot: bool) {
        let now = at.now;
        self.pass(at);
        let began = sample.map_or(f64::NEG_INFINITY, |sample| now - sample.latency);
        let counted = if had_slot { self.lease.end(began) } else { self.drain.strays > 0 };
        let Some(member) = self.members.routes.get_mut(&route).filter(|_| counted) else { return };
        if !had_slot {
            self.drain.end(now, sample, member.base, self.law.limit());
            if self.young && self.drain.lost() > LOST.0 {
                self.law.recover(self.drain.lost() > LOST.1);
            }
        }
        // A quick failure or cancellation says nothing about how long the work takes.
        let target = self.law.target(member.base);
        let Some(sample) =
            sample.filter(|sample| sample.outcome == Outcome::Served || sample.latency > target)
        else {
            self.round.iter_mut().zip(sample).for_each(|(round, sample)| round.leave_out(sample.latency));
            return;
        };
        let latency = sample.latency.min(20.0 * target.max(self.latency));
        self.latency += (latency - self.latency) / 16.0;
        self.usual += (member.base - self.usual) / 16.0;
        self.gap += (now - std::mem::replace(&mut self.ended_at, now) - self.gap) / 16.0;
        if let Some(round) = &mut self.round
            && round.add(began, latency, member.base, sample.outcome.is_lost(), at.waiting > 0)
        {
            member.add(latency);
        }
    }

    /// Moves time on.
    pub(super) fn tick(&mut self, at: Moment) {
        let now = at.now;
        self.pass(at);
        self.law.waiting = at.waiting as f64;
        if at.waiting > 0 {
            self.bound_at = now;
        }
        let lease = LEASE.0.max(LEASE.1 * self.latency);
        if now - self.lease.renewed_at > lease {
            self.lease.renew(now, at.held);
        }
        // Strays that do not end are not what the bottleneck is busy with.
        if self.drain.silence(now)
            > if self.trusting { (3.0 * self.latency).max(8.0 * self.gap) } else { lease }
        {
            self.drain.strays = 0;
        }
        let unused = self.unused_after() * if self.law.firm { 1.0 } else { 0.2 };
        let idle = !self.law.firm && self.is_idle(now);
        if idle || now - self.bound_at > unused && self.drain.strays <= self.law.limit() {
            return self.members.let_go(self.law.stretch, idle);
        }
        if self.young
            && self.trusting
            && let Some(throughput) = self.drain.shows_queue()
        {
            (self.trusting, self.collapsed) = (false, false);
            self.law.narrow(throughput, self.usual);
        }
        if self.young
            && self.collapsed
            && self.law.aim == Aim::Descend
            && let Some(latency) = self.drain.shows_no_queue(now)
        {
            // The slowest have not ended yet.
            self.law.accept(1.25 * latency, self.usual);
            self.law.last = self.drain.point();
            (self.young, self.round) = (false, None);
        }
        // A queue that spills keeps more in flight than the limit, and no round would ever start.
        let spills = at.spilled > std::mem::replace(&mut self.spilled, at.spilled);
        if spills && !self.young && self.round.is_none() {
            self.law.give_way(self.in_flight(at));
        }
        self.end_round(now);
        if self.round.is_none() && self.in_flight(at) <= self.law.limit() {
            self.round = Some(Round::starting(now));
        }
    }

    /// Whether the slots are taken by long polls or a hang. A limit helps with neither, and would
    /// only keep out the rest.
    fn is_idle(&self, now: f64) -> bool {
        let clogged = self.round.as_ref().is_some_and(|round| round.is_clogged(self.law.target(self.usual)));
        let expired = 2 * self.lease.expired_since_start() >= self.law.limit().max(4);
        // Cores that a surge has swamped also end nothing, until the callers time out.
        clogged || expired && (self.trusting || now - self.judged_at > longest_timeout(self.usual))
    }

    fn end_round(&mut self, now: f64) {
        let result = |round: &Round| round.result(self.law.limit(), |usual| self.law.target(usual));
        let Some(point) = self.round.as_ref().and_then(result) else { return };
        if std::mem::take(&mut self.young) {
            self.law.last = self.drain.point();
        }
        let stretch = self.law.stretch;
        self.law.step(point);
        self.baffled = self.law.stretch > 1.5 * stretch.max(1.0);
        self.round = None;
        let length = now - std::mem::replace(&mut self.judged_at, now);
        self.modest = Some((length, self.members.modest_demand(point.throughput)));
        self.keep_together = self.keep_together.saturating_sub(1);
        if self.law.firm && self.keep_together == 0 {
            self.members.part_ways(point.throughput, self.usual);
        }
        self.members.start_round(point.stretch());
    }
}
