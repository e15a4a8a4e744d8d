//! Sets one limit from round to round. Times are in seconds.
//!
//! The limit aims at the base latency plus a little slack. The base is raised in one way only: cut
//! the limit, and see throughput fall while latency stays. If latency falls instead, the excess was
//! queueing. No finding lifts the limit at a stroke, so a wrong one costs a round and not a flood.

use super::round::Point;
use super::{on_target, room_for};

/// A probe cuts to this share, which is a little below what the bottleneck can run at once.
const PROBE: f64 = 0.6;
/// A base that is suspect gets a probe deep enough to leave no doubt.
const DEEP_PROBE: f64 = 0.4;
/// The deepest cut in one round.
const DEEP: f64 = 0.25;
/// Rounds between probes, doubling while they change nothing.
const PROBE_EVERY: (u32, u32) = (8, 64);
/// Queueing that hides in a base shorter than this harms nobody, and is not worth a probe.
const WORTH_PROBING: f64 = 0.03;
/// A base with more than this stretch has been raised, and is not just inexact.
const RAISED: f64 = 1.3;
/// Latency this many times the target calls for a cut.
const FAR_OFF: f64 = 1.35;
/// The log of the odds that the bottleneck is full, at which refusals may begin: 400 to 1.
const PROOF: f64 = 6.0;
/// The spread of latencies is a mean over about this many rounds.
const SPREAD_ROUNDS: u32 = 8;

#[derive(Debug)]
pub(super) struct Law {
    limit: f64,
    /// The base, as a multiple of what the routes' own watches took it to be.
    pub(super) stretch: f64,
    /// The base has been raised, and no cut has yet shown that it holds no queue.
    suspect: bool,
    /// The log of the odds that latency follows the limit, from the experiments so far.
    evidence: f64,
    /// The bottleneck is known to be full, so the excess may be refused.
    pub(super) firm: bool,
    /// What the routes usually serve in a second, and how many they had in flight when they joined.
    usual_throughput: f64,
    backlog: f64,
    /// How many wait for the limit.
    pub(super) waiting: f64,
    pub(super) aim: Aim,
    /// The previous round, or before the first, the backlog as it drained.
    pub(super) last: Option<Point>,
    /// The routes' base was learnt before the trouble.
    sure: bool,
    /// And traffic has surged, so a queue is far likelier than slower work, and worth a second cut.
    presumed: bool,
    /// The variance of one latency over the square of the mean, from the last few `rounds`.
    spread: f64,
    rounds: u32,
    probe_in: u32,
    probe_every: u32,
}

/// What the current limit is for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Aim {
    /// Latency was too high: is it queueing?
    Descend,
    /// Latency was on target: does the base hide queueing?
    Probe,
    /// Requests timed out, and the bottleneck may still be busy with them.
    Recover,
    /// Latency was at the base: is there room for more?
    Climb,
    Hold,
}

impl Law {
    /// A base that is not `sure` may have been learnt in a queue, and is soon probed.
    pub(super) fn new(sure: bool, surge: bool) -> Self {
        Self {
            limit: 0.0,
            stretch: 1.0,
            suspect: false,
            evidence: 0.0,
            firm: false,
            usual_throughput: 0.0,
            backlog: 0.0,
            waiting: 0.0,
            aim: Aim::Descend,
            last: None,
            sure,
            presumed: sure && surge,
            spread: 0.0,
            rounds: 0,
            probe_in: if sure { 2 * PROBE_EVERY.0 } else { 2 },
            probe_every: PROBE_EVERY.0,
        }
    }

    pub(super) fn limit(&self) -> usize {
        (self.limit.round() as usize).max(1)
    }

    /// Takes in a route that joins, with its share of the limit.
    pub(super) fn widen(&mut self, limit: f64, usual_throughput: f64, in_flight: f64) {
        self.limit += limit;
        self.usual_throughput += usual_throughput;
        self.backlog += in_flight;
    }

    /// The backlog looks like a growing queue, which is half a proof.
    ///
    /// Lowers a first limit that allowed for slower work, to what this throughput needs.
    pub(super) fn narrow(&mut self, throughput: f64, usual: f64) {
        self.weigh(PROOF / 2.0);
        self.limit =
            self.limit.min((throughput * self.target(usual)).max(room_for(self.usual_throughput, usual)));
    }

    /// Whether any experiment so far has pointed to a bottleneck.
    pub(super) fn has_a_hint(&self) -> bool {
        self.evidence > 0.0
    }

    pub(super) fn target(&self, usual: f64) -> f64 {
        on_target(self.stretch * usual)
    }

    /// Whether the limit has yet to get a grip on the latency.
    pub(super) fn is_unsettled(&self, latency: f64, usual: f64) -> bool {
        !self.firm
            || matches!(self.aim, Aim::Descend | Aim::Recover)
            || latency > FAR_OFF * self.target(usual)
    }

    /// Requests are timing out. If `most` are, that is harm enough to act on without an experiment.
    pub(super) fn recover(&mut self, most: bool) {
        self.aim = Aim::Recover;
        if most {
            self.weigh(2.0 * PROOF);
        }
    }

    fn weigh(&mut self, evidence: f64) {
        self.evidence = (self.evidence + evidence).clamp(0.0, 2.0 * PROOF);
        self.firm = self.evidence >= PROOF || self.firm && self.evidence > 0.0;
    }

    /// The limit to try when nothing suggests a bottleneck: room for those who wait, within reason.
    fn bold(&self) -> f64 {
        let limit = self.limit() as f64;
        (limit + self.waiting).clamp(2.0 * limit, (3.0 * limit).max(limit.min(8.0) * 6.0))
    }

    /// The work itself takes this long. Makes room for the usual traffic at that latency.
    pub(super) fn accept(&mut self, latency: f64, usual: f64) {
        self.stretch = latency / usual;
        self.limit = self.bold().max((1.6 * self.usual_throughput * latency).min(3.0 * self.backlog));
        (self.aim, self.suspect) = (Aim::Climb, true);
    }

    /// The experiment has kept requests waiting too long, and this many are in flight despite it.
    pub(super) fn give_way(&mut self, in_flight: usize) {
        if !self.firm {
            (self.limit, self.aim) = (self.bold().max(in_flight as f64), Aim::Climb);
        }
    }

    /// Routes that were not under the limit have been filling the bottleneck, so the rounds so far
    /// showed nothing.
    pub(super) fn start_over(&mut self) {
        (self.stretch, self.aim, self.last) = (self.stretch.min(1.0), Aim::Descend, None);
    }

    /// Takes in a round.
    pub(super) fn step(&mut self, mut at: Point) {
        // A round that happens to miss the tail looks both quick and exact.
        self.rounds = (self.rounds + 1).min(SPREAD_ROUNDS);
        self.spread += (at.error.powi(2) * at.count - self.spread) / f64::from(self.rounds);
        at.error = at.error.max((self.spread / at.count).sqrt());
        let last = self.last.replace(at).unwrap_or(at);
        let (followed, error) = at.followed(&last);
        let high = self.off(&at) > 1.0;
        let was = std::mem::replace(&mut self.aim, Aim::Hold);
        let telling = match was {
            Aim::Climb => true,
            Aim::Probe => followed > 0.5,
            // A stall that has passed also looks like latency following a cut, but leaves no queue.
            Aim::Descend | Aim::Recover => followed > 0.5 && !self.has_room(&at),
            Aim::Hold => false,
        };
        if telling && at.bound > 0.5 && error > 0.0 {
            // Bases that are out of date turn a change in the mix of routes into one of stretch. So
            // the plain latency must have followed too.
            let plain = Point { usual: last.usual, ..at }.followed(&last).0;
            self.weigh((followed.min(plain.max(0.5)).clamp(0.0, 1.0) - 0.5) / error.max(0.15).powi(2));
        }
        match was {
            _ if at.failing => {
                self.recover(true);
                self.limit = at.concurrency * DEEP;
            }
            Aim::Recover if !high && last.failing => {
                self.climb(at, 1.5 * self.usual_throughput * self.stretch * at.usual);
            }
            Aim::Recover if high && at.concurrency > 1.0 => self.descend(at, 1.0),
            Aim::Recover if high && at.stretch() < 0.8 * last.stretch() => self.aim = Aim::Recover,
            Aim::Descend if high && self.presumed && at.concurrency >= 8.0 => self.descend(at, 1.0),
            Aim::Descend if high => self.end_descent(at, last, followed, error),
            Aim::Probe => self.end_probe(at, last, followed),
            Aim::Climb if followed < 0.3 && at.bound > 0.5 && at.stretch() < 1.4 * self.stretch => {
                // The slowest had not ended when the base was taken.
                self.rebase(at);
                self.suspect &= followed + error > 0.4;
                self.climb(at, if followed + error < 0.3 && !self.has_a_hint() { self.bold() } else { 0.0 });
            }
            _ => self.hold(at, last),
        }
        self.limit = self.limit.max(1.0);
    }

    /// Latency as a multiple of the target, giving a noisy round the benefit of the doubt.
    fn off(&self, at: &Point) -> f64 {
        at.latency / self.target(at.usual) / (1.0 + at.error.min(0.3))
    }

    /// Whether the bottleneck shows no queue.
    fn has_room(&self, at: &Point) -> bool {
        4.0 * at.latency < 3.0 * self.stretch * at.usual + self.target(at.usual)
    }

    /// Takes a round's latency as the base, as far as its precision allows.
    fn rebase(&mut self, at: Point) {
        let change = (at.stretch() / self.stretch).ln();
        let trust = if change.abs() > 2.5 * at.error { 1.0 } else { 1.0 / (1.0 + (at.error / 0.1).powi(2)) };
        self.stretch *= (change * trust).exp();
    }

    fn cut(&mut self, at: Point, to: f64, aim: Aim) {
        self.presumed = false;
        (self.limit, self.aim) = ((at.concurrency * to).floor(), aim);
    }

    /// Cuts to where latency would be on target if the base had this stretch, at most.
    fn descend(&mut self, at: Point, stretch: f64) {
        let target = on_target(self.stretch.min(stretch) * at.usual);
        self.cut(at, (target / at.latency).clamp(DEEP, PROBE), Aim::Descend);
    }

    fn climb(&mut self, at: Point, at_least: f64) {
        (self.limit, self.aim) = ((2.0 * at.concurrency).max(at_least), Aim::Climb);
    }

    fn end_descent(&mut self, at: Point, before: Point, followed: f64, error: f64) {
        let stayed = followed + error < 0.3;
        if self.firm && at.concurrency > 1.0 && (followed > 0.3 || followed.is_nan()) {
            self.descend(at, 1.0);
        } else if self.firm {
            (self.stretch, self.suspect) = (at.stretch(), followed > 0.2);
            self.settle(at, before);
        } else if stayed && !self.has_a_hint() {
            self.accept(at.latency, at.usual);
        } else {
            // Going up will settle it too, and harms nobody if the service is healthy.
            (self.stretch, self.suspect) = (at.stretch(), !stayed);
            self.climb(at, if followed < 0.4 { 1.5 * before.concurrency } else { 0.0 });
        }
    }

    fn end_probe(&mut self, at: Point, before: Point, followed: f64) {
        let old = self.stretch;
        if at.stretch() < old || followed < 0.3 && !self.suspect {
            self.rebase(at);
        }
        // A base that fell this far held a queue, and may hold more, unless it is back where it was
        // before the trouble.
        let fell = at.stretch() < 0.75 * old || followed > 0.85 && self.stretch < 0.88 * old && !self.suspect;
        self.suspect = fell && !(self.sure && at.stretch() < 1.1);
        if self.suspect && followed > 0.6 && at.concurrency > 1.0 && at.latency > WORTH_PROBING {
            return self.cut(
                at,
                if self.stretch > 1.5 || self.stretch < 0.7 * old { DEEP_PROBE } else { PROBE },
                Aim::Probe,
            );
        }
        self.probe_every = if self.suspect { PROBE_EVERY.0 } else { PROBE_EVERY.1.min(2 * self.probe_every) };
        (self.probe_in, self.suspect) = (self.probe_every, false);
        self.settle(at, before);
    }

    /// Goes back up from a cut, to what the better throughput of the two needs.
    fn settle(&mut self, at: Point, before: Point) {
        let needs = at.throughput.max(before.throughput) * self.target(at.usual);
        self.limit = needs.clamp(at.concurrency, 4.0 * at.concurrency);
    }

    /// Moves the limit toward the target, or starts an experiment.
    fn hold(&mut self, at: Point, last: Point) {
        // It takes two quick rounds, or luck alone would wear the base down.
        self.stretch = self.stretch.min(at.stretch().max(last.stretch()) * (1.0 + 2.0 * at.error));
        if at.bound == 0.0 {
            return self.weigh(-PROOF);
        }
        let (off, room) = (self.off(&at), self.has_room(&at));
        let paying = room && self.has_room(&last) && at.throughput > 1.15 * last.throughput;
        let worth_probing = at.concurrency > 1.0 && self.stretch * at.usual > WORTH_PROBING;
        self.probe_in = self.probe_in.saturating_sub(1);
        if at.concurrency == 1.0 && (off > 1.0 || !self.firm) {
            // One request at a time waits for no other.
            self.rebase(at);
            self.suspect = false;
            self.climb(at, 0.0);
        } else if at.bound <= 0.5 {
            self.limit *= off.min(1.0).powf(-0.5).min(1.5);
        } else if self.firm && self.suspect && self.stretch > RAISED && worth_probing {
            // From any height, to well below where the base was taken.
            self.cut(at, (PROBE * self.stretch / at.stretch()).min(DEEP_PROBE), Aim::Probe);
        } else if off > FAR_OFF {
            self.descend(at, if self.suspect { 1.0 } else { f64::INFINITY });
        } else if paying || !self.firm && off < 1.15 {
            self.climb(at, 0.0);
        } else if !room && (!self.firm || self.probe_in == 0 && worth_probing) {
            self.cut(at, PROBE / off.max(1.0), Aim::Probe);
        } else {
            // The noisier the round, the less it moves the limit.
            self.limit = (self.limit * off.powf(-0.7 / (1.0 + 3.0 * at.error))).min(2.0 * at.concurrency);
        }
    }
}
