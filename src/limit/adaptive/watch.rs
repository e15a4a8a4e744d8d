//! Watches one unlimited route for requests that pile up. Times are in seconds.
//!
//! The test needs only two counts. If more requests are in flight than have arrived within a little
//! over the normal latency, the difference are overdue. That is as quick for a surge of arrivals as
//! for a slow answer, and a healthy route passes it at any concurrency.

use super::baseline::Baseline;
use super::{Outcome, Sample, slack};
use std::collections::VecDeque;

/// Fewer overdue requests than this are chance in a surge, and twice as many at other times.
const LEAST_OVERDUE: f64 = 4.0;
/// So is this share of the arrivals: it is the tail of any latency distribution.
const TAIL: f64 = 0.3;
/// Arrivals this much above the usual rate are a surge.
const SURGE: f64 = 1.5;
/// Requests that pile up for this long, and this many spans, while answers are not slow, are long
/// polls. Latency on such a route says nothing of a queue, so it is left to the ceiling.
const IDLE_AFTER: (f64, f64) = (1.0, 20.0);
/// A gap in the answers that is this many times the usual one is no chance either.
const SILENCE: f64 = 8.0;
/// A queue that is worth acting on has at most this many in it for each late answer lately.
const TURNOVER: f64 = 20.0;
/// Counts are noted this many times in the span after which a request is overdue.
const MARKS: usize = 8;
/// A route with fewer requests than this in that span has too few to be judged alone.
const QUIET: f64 = 6.0;
/// Timing more requests a second than this adds cost and no knowledge.
const ENOUGH_SAMPLES: f64 = 4000.0;
const LONGEST_STRIDE: u64 = 16;
/// A route at rest needs few samples. It notices a pile at most this many requests late.
const RESTING_STRIDE: u64 = 4;

/// A route's totals at one moment.
#[derive(Clone, Copy, Debug)]
pub(super) struct Flow {
    pub(super) at: f64,
    pub(super) arrived: u64,
    pub(super) departed: u64,
}

impl Flow {
    pub(super) fn in_flight(self) -> u64 {
        self.arrived.saturating_sub(self.departed)
    }
}

/// What came and went since some time. Quick failures are left out: they are never in flight for
/// long, and would hide as many that are.
#[derive(Clone, Copy, Debug)]
struct Span {
    seconds: f64,
    arrived: f64,
    departed: f64,
}

/// A route that looks slow, or is too new to know.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Alarm {
    /// Enough to act on alone, and not just to join others that are slow too.
    pub(super) strong: bool,
    /// It is slow by its own base.
    pub(super) slow: bool,
    /// Most requests are timing out.
    pub(super) drowning: bool,
    /// More is arriving than usual, which points to queueing and not to a slower dependency.
    pub(super) surge: bool,
    /// It needs a limit apart from this group's.
    pub(super) parted_from: Option<u8>,
    pub(super) in_flight: u64,
    pub(super) base: Option<f64>,
    /// The base is more than the quickest of its first requests.
    pub(super) ripe: bool,
    /// The base rests on more than a few samples.
    pub(super) sure: bool,
    /// When its first request began.
    pub(super) born: f64,
    pub(super) latency: f64,
    /// Requests served in a second, now and usually.
    pub(super) throughput: f64,
    pub(super) usual_throughput: f64,
}

#[derive(Debug, Default)]
pub(super) struct Watch {
    pub(super) baseline: Baseline,
    usual_throughput: f64,
    /// Since when requests have been piled up without a sign of a queue.
    piled_since: Option<f64>,
    /// That went on for so long that they are long polls.
    idle: bool,
    /// It has just been parted from this group, where it was served this many a second.
    parted: Option<(u8, f64)>,
    /// Requests that failed or were cancelled before any real work.
    quick: u64,
    stride: u64,
    /// At the last tick it knew its base and had nothing in flight but the request that ticked.
    resting: bool,
    /// How much of the span of `usual_throughput` has been seen.
    warmth: f64,
    /// The flow and `quick` at earlier ticks.
    marks: VecDeque<(Flow, u64)>,
}

impl Watch {
    /// The time between ticks.
    pub(super) fn period(&self) -> f64 {
        self.baseline.overdue_after() / MARKS as f64
    }

    /// Until when a request that finds no other in flight need not tick.
    pub(super) fn rests_until(&self, now: f64) -> f64 {
        if self.resting { now + self.baseline.overdue_after() } else { now }
    }

    pub(super) fn is_quiet(&self) -> bool {
        self.usual_throughput * self.baseline.overdue_after() < QUIET
    }

    /// One request in this many is timed. It is a power of two.
    pub(super) fn stride(&self) -> u64 {
        // The watch over all quiet routes needs every request of theirs.
        self.stride.max(if self.resting && !self.is_quiet() { RESTING_STRIDE } else { 1 })
    }

    /// Takes in a timed request. `flow` gives the route's totals.
    pub(super) fn sample(&mut self, now: f64, sample: Sample, flow: impl Fn() -> Flow) {
        let poll =
            self.idle && sample.outcome != Outcome::Failed && sample.latency > self.baseline.overdue_after();
        if !poll && !self.baseline.sample(now, sample, flow) {
            self.quick += self.stride();
        }
    }

    /// Takes back a route from a limit, with the base that the limit found, and whether it found
    /// requests that stay `idle`.
    pub(super) fn resume(&mut self, now: f64, base: f64, parted: Option<(u8, f64)>, idle: bool) {
        self.baseline.resume(now, base);
        (self.parted, self.idle, self.piled_since) = (parted, idle, None);
        self.resting = false;
        self.marks.clear();
    }

    pub(super) fn tick(&mut self, now: Flow) -> Option<Alarm> {
        let span = self.baseline.overdue_after();
        self.mark(now, span);
        let (base, sure, usual_throughput) =
            (self.baseline.base(), self.baseline.is_sure(), self.usual_throughput);
        self.resting = sure && now.in_flight() <= 1;
        let plain = Alarm {
            base,
            sure,
            ripe: self.baseline.is_ripe(),
            born: self.baseline.born,
            usual_throughput,
            latency: self.baseline.normal(),
            ..Alarm::default()
        };
        if let Some((group, throughput)) = self.parted.take() {
            let parted_from = Some(group);
            return Some(Alarm { strong: true, slow: true, surge: true, parted_from, throughput, ..plain });
        }
        // A new route takes any queue that it meets for its base, and would never look slow.
        let new = (base.is_some() && !sure && now.in_flight() > 1)
            .then_some(Alarm { in_flight: now.in_flight(), ..plain });
        let Some(young) = self.since(now, span) else { return new };
        let overdue = now.in_flight() as f64 - young.arrived;
        let surges = |span: Span| {
            let usual = usual_throughput * span.seconds;
            span.arrived > SURGE * usual + 2.0 * usual.sqrt()
        };
        let surge = surges(young) || self.since(now, 4.0 * span).is_some_and(surges);
        // After a burst its tail stands alone, with no young requests to offset it.
        let [two, four] = [2.0, 4.0].map(|spans| self.arrived_since(now, spans * span));
        let beyond_tail = overdue > TAIL * (two - young.arrived + (four - two) / 3.0);
        let unusual = now.in_flight() as f64 > 1.5 * usual_throughput * self.baseline.normal();
        let many = overdue >= LEAST_OVERDUE * if surge { 1.0 } else { 2.0 };
        let slow = self.is_slow(now, span, surge || overdue >= 4.0 * LEAST_OVERDUE);
        let piled_up = beyond_tail && unusual && many;
        let prompt = base.is_some() && !slow;
        self.piled_since = (piled_up && prompt).then(|| self.piled_since.unwrap_or(now.at));
        self.idle |=
            self.piled_since.is_some_and(|since| now.at - since > IDLE_AFTER.0.max(IDLE_AFTER.1 * span));
        self.idle &= overdue > 0.0;
        let idle = self.idle;
        let outlasted = |&(_, arrived): &(f64, f64)| now.in_flight() as f64 > arrived;
        let waited =
            [(4.0, four), (2.0, two)].into_iter().find(outlasted).map_or(span, |(spans, _)| spans * span);
        // Timeouts keep the count level, and may have done so before any base was known.
        let drowning = self.baseline.lost > 0.6
            && now.in_flight() as f64 >= LEAST_OVERDUE
            && now.at - self.baseline.prompt_at > span;
        let strong = drowning || !idle && (piled_up && slow || surge && self.is_flooded(now));
        let (in_flight, latency, throughput) =
            (now.in_flight(), self.baseline.recent.max(waited), young.departed / young.seconds);
        let alarm = Alarm { strong, slow: true, drowning, surge, in_flight, latency, throughput, ..plain };
        (strong || !idle && beyond_tail && overdue > 0.0).then_some(alarm).or(new.filter(|_| !idle))
    }

    fn mark(&mut self, now: Flow, span: f64) {
        if let Some(Span { seconds, departed, .. }) = self.since(now, 0.0) {
            let memory = 30.0 * span;
            self.warmth = (self.warmth + seconds).min(memory + seconds);
            self.usual_throughput += (departed - self.usual_throughput * seconds) / self.warmth.max(span);
        }
        if let Some((first, _)) = self.marks.front() {
            let rate = now.arrived.saturating_sub(first.arrived) as f64 / (now.at - first.at).max(span);
            self.stride = ((rate / ENOUGH_SAMPLES) as u64).clamp(1, LONGEST_STRIDE).next_power_of_two();
        }
        if self.marks.len() > 5 * MARKS {
            self.marks.pop_front();
        }
        self.marks.push_back((now, self.quick));
    }

    fn since(&self, now: Flow, seconds: f64) -> Option<Span> {
        let (then, quick) = self.marks.iter().rev().find(|(mark, _)| mark.at <= now.at - seconds)?;
        let real = |now: u64, then: u64| now.saturating_sub(then + self.quick - quick) as f64;
        Some(Span {
            seconds: now.at - then.at,
            arrived: real(now.arrived, then.arrived),
            departed: real(now.departed, then.departed),
        })
    }

    fn arrived_since(&self, now: Flow, seconds: f64) -> f64 {
        self.since(now, seconds).map_or(now.arrived as f64, |span| span.arrived)
    }

    /// Overdue requests alone could be a crowd of long polls. A queue also gives slow answers, and
    /// not just the odd one, or if it is `steep`, leaves no prompt ones.
    fn is_slow(&self, now: Flow, span: f64, steep: bool) -> bool {
        let silent = now.at - self.baseline.prompt_at > span.max(SILENCE / self.usual_throughput);
        let turning_over =
            self.baseline.late_lately(now.at) * self.stride() as f64 * TURNOVER > now.in_flight() as f64;
        self.baseline.is_ripe()
            && (self.baseline.recent > span && (silent || turning_over) || steep && silent)
    }

    /// A quicker test for a surge that is still going on, where every moment adds much to the backlog.
    ///
    /// However steep a step in traffic, a healthy route holds no more than one base's worth of it.
    fn is_flooded(&self, now: Flow) -> bool {
        let span = self.baseline.normal() + slack(self.baseline.normal()) / 2.0;
        self.since(now, span).is_some_and(|Span { arrived: young, .. }| {
            let overdue = now.in_flight() as f64 - young;
            let piled_up = overdue > TAIL * young + 3.0 * young.sqrt() && young > overdue.max(LEAST_OVERDUE);
            piled_up && self.baseline.is_sure() && self.is_slow(now, span, true)
        })
    }

    /// The share of arrivals that the route is failing to keep up with.
    pub(super) fn shortfall(&self) -> f64 {
        let (Some((first, _)), Some((last, _))) = (self.marks.front(), self.marks.back()) else { return 0.0 };
        let growth = last.in_flight() as f64 - first.in_flight() as f64;
        (growth / last.arrived.saturating_sub(first.arrived).max(1) as f64).max(self.baseline.lost)
    }
}
