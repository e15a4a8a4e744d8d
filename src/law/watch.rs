//! Notices that nearly all of a route's requests have become overdue. Times are in seconds.
//!
//! A queue delays everyone who joins it. Slow uploads, long polls and a sick shard delay only some,
//! and the others overtake them. So the evidence is a cumulative sum over the requests in their order
//! of arrival, in which one prompt answer cancels several overdue ones:
//!
//! `suspicion = max(0, suspicion + (overdue ? 1 : prompt ? -PROMPT : 0))`

use super::delegation::Delegation;
use super::recent::RECENT;
use super::vitals::Vitals;
use super::{Finding, Mean, Outcome, Profile, Sample, TINY, overdue_after, prompt_within};
use std::collections::VecDeque;

/// What a prompt answer takes off the suspicion.
const PROMPT: f64 = 12.0;
/// The suspicion that raises an alarm. Half of it is enough to stop learning the base.
pub(crate) const ALARM: f64 = 8.0;
/// False alarms raise that by at most this factor, and overtaken requests to at most this.
const MOST_DISTRUST: f64 = 64.0;
/// After a false alarm, a route needs this much suspicion to come under another route's limit.
const RELAPSE: f64 = 2.0;
/// A relative variance beyond this is that of a slow minority.
const MOST_VARIANCE: f64 = 4.0;
/// So many streams in a row must end late before any is overdue.
const LATE_ANSWERS: f64 = 3.0;
/// One with this many times the usual number of frames is longer, and not slower.
const LONGER: f64 = 1.6;
/// A false alarm is forgotten after this many overdue times.
const FORGIVEN: f64 = 100.0;
/// Means are taken over this many overdue times, so that a growing queue outruns them, and over at
/// least this many samples.
const MEMORY: f64 = 300.0;
const FEWEST_SAMPLES: f64 = 32.0;
/// About this many requests are timed in one overdue time, and at least one in this many.
const TIMED: u32 = 16;
const LONGEST_STRIDE: u32 = 64;
/// Timing more often than this would take over a hundredth of a thread's time, as with many busy routes.
const HURRIED: f64 = 20e-6;
/// While it is more often than this, a stride falls by half at most.
const BRISK: f64 = 100e-6;
/// A new mean latency is used only once it has a sample for every so many unjudged requests.
const PENDING_PER_SAMPLE: usize = 8;
/// There is room for the timed requests of a surge to eight times the rate.
const PENDING: usize = 6 * TIMED as usize;

/// A timed request that is too young to be judged.
#[derive(Clone, Copy, Debug)]
struct Pending {
    began: f64,
    /// How many requests it stands for.
    stride: u32,
    /// With its latency.
    outcome: Option<(Outcome, f64)>,
}

#[derive(Debug)]
pub(crate) struct Watch {
    /// The usual latency, and the usual time between two answers.
    base: Mean,
    gap: Mean,
    /// The logarithm of latency over base.
    log_ratio: Mean,
    answered_at: Option<f64>,
    /// The latency that requests are judged by. After a false alarm it starts afresh, and may then
    /// hold a queue, so the base stays apart until the alarm is forgotten.
    expected: Mean,
    is_apart: bool,
    pending: VecDeque<Pending>,
    /// How many requests those stand for.
    young: u32,
    suspicion: f64,
    /// When the first of the overdue requests arrived, and the last that was answered promptly.
    onset: f64,
    prompt_at: f64,
    /// How many timed requests that answer overtook.
    overtaken: f64,
    /// The arrival of the last request that was prompt by `expected`.
    untroubled_at: f64,
    /// Doubles with each false alarm.
    distrust: f64,
    delegation: Delegation,
    /// Its requests may be idle streams, and how many have been answered late since a prompt one.
    may_idle: bool,
    late_answers: f64,
    /// The usual number of frames.
    frames: Mean,
    /// How many requests the last prompt answer overtook, timed or not.
    pub(crate) hanging: f64,
    pub(crate) vitals: Vitals,
    /// When the route last came out from under a limit.
    pub(crate) released_at: f64,
}

impl Default for Watch {
    fn default() -> Self {
        Self {
            base: Mean::default(),
            gap: Mean::default(),
            log_ratio: Mean::default(),
            answered_at: None,
            expected: Mean::default(),
            is_apart: false,
            pending: VecDeque::with_capacity(PENDING),
            young: 0,
            suspicion: 0.0,
            onset: 0.0,
            prompt_at: f64::NEG_INFINITY,
            overtaken: 0.0,
            untroubled_at: f64::NEG_INFINITY,
            distrust: 1.0,
            delegation: Delegation::default(),
            may_idle: false,
            late_answers: 0.0,
            frames: Mean::default(),
            hanging: 0.0,
            vitals: Vitals::default(),
            released_at: f64::NEG_INFINITY,
        }
    }
}

impl Watch {
    pub(crate) fn new(may_idle: bool) -> Self {
        Self { may_idle, ..Self::default() }
    }

    /// Whether requests that stay long are taken to be waiting for work. Idle streams stay long too, but
    /// only in a queue do they also end late, one after another.
    fn is_working(&self) -> bool {
        !self.may_idle || self.late_answers >= LATE_ANSWERS
    }

    /// A timed request begins. Gives the number that the next one is to stand for, a power of two. Its thread
    /// usually has this `pause` between two, over all routes.
    pub(crate) fn begin(&mut self, now: f64, stride: u32, pause: f64) -> u32 {
        self.answered_at.get_or_insert(now);
        if self.pending.len() < PENDING {
            self.pending.push_back(Pending { began: now, stride, outcome: None });
            self.young += stride;
        }
        if pause < HURRIED {
            return LONGEST_STRIDE.min(2 * stride);
        }
        let least = if pause < BRISK { stride.div_ceil(2) } else { 1 };
        // A stride that changed to and fro could fall in step with a pattern in the traffic.
        let is_about_right = (TIMED / 2..3 * TIMED).contains(&(self.young / stride));
        if is_about_right { stride } else { 1 << (self.young / TIMED).clamp(least, LONGEST_STRIDE).ilog2() }
    }

    /// A timed request ends, and leaves so many `in_flight`. Call [`judge`](Self::judge) first. Gives
    /// what this adds to the suspicion of all routes together.
    pub(crate) fn end(&mut self, now: f64, sample: Sample, in_flight: u64, is_delegated: bool) -> f64 {
        let Sample { began, latency, stride, .. } = sample;
        // Another service's queue must not become the base. But without a base, one of its own could not be told.
        let outcome = match is_delegated && self.base.count() >= FEWEST_SAMPLES {
            true => Outcome::Withdrawn,
            false => sample.outcome_beside(self.base.get().unwrap_or(0.0)),
        };
        let is_late = self.base.get().is_some_and(|base| latency > overdue_after(base));
        let after = self.pending.partition_point(|pending| pending.began <= began);
        let mut peers = self.pending.range_mut(..after).rev().take_while(|pending| pending.began == began);
        if let Some(pending) = peers.find(|pending| pending.outcome.is_none())
            && (matches!(outcome, Outcome::Served | Outcome::Withdrawn) || !is_late)
        {
            pending.outcome = Some((outcome, latency));
        }
        if outcome != Outcome::Served {
            // While nothing is answered there is no latency to judge by, and a late loss is overdue.
            let is_loss = is_late && outcome != Outcome::Withdrawn && self.is_working();
            return if is_loss && self.expected.get().is_none() { self.suspect(began) } else { 0.0 };
        }
        if !is_delegated && self.delegation.covers(now) {
            self.delegation.weigh(now, latency, self.base.get().unwrap_or(0.0));
        }
        let variance = self.variance();
        let is_prompt = |usual: f64| latency <= prompt_within(usual, variance);
        if self.expected.get().is_some_and(is_prompt) {
            self.untroubled_at = self.untroubled_at.max(began);
        }
        let is_longer = self.frames.get().is_some_and(|usual| f64::from(sample.frames) > LONGER * usual);
        self.late_answers = if is_longer { 0.0 } else { self.late_answers + f64::from(u8::from(is_late)) };
        if self.base.get().is_none_or(is_prompt) {
            self.late_answers = 0.0;
            self.prompt_at = self.prompt_at.max(began);
            let older = in_flight.saturating_sub(self.young.into()) as f64;
            self.overtaken = older / f64::from(stride);
            // Those that a release has just let in all at once are not old.
            self.hanging = if now - self.released_at > RECENT / 2.0 { older } else { 0.0 };
        }
        let gap = now - self.answered_at.replace(now).unwrap_or(now);
        let span = MEMORY * overdue_after(self.base.get().unwrap_or(0.0));
        let weight = |gap: f64| (gap / span).min(1.0 / FEWEST_SAMPLES);
        if self.expected.get().is_none() && !is_late && self.base.count() >= FEWEST_SAMPLES {
            // Latency is back at the base, so judge by that again at once.
            self.expected = Mean { count: FEWEST_SAMPLES, ..self.base };
        } else {
            self.expected.add(latency, weight(gap));
        }
        if !self.is_apart && self.suspicion < ALARM / 2.0 {
            self.base.add(latency, weight(gap));
            self.frames.add(sample.frames.into(), weight(gap));
            self.log_ratio.add((latency.max(TINY) / self.base.value.max(TINY)).ln(), weight(gap));
            let usual = self.gap.get().map_or(gap, |usual| usual * f64::from(stride));
            self.gap.add(gap / f64::from(stride), weight(usual));
        }
        0.0
    }

    /// Judges the requests that are old enough. Gives what that adds to the suspicion of all routes
    /// together, which falls a little faster than the routes' own so that chance does not add up.
    pub(crate) fn judge(&mut self, now: f64) -> f64 {
        let expected = self.expected.get();
        let Some(overdue_after) = expected.or(self.base.get()).map(overdue_after) else { return 0.0 };
        if expected.is_some() && now - self.released_at > FORGIVEN * overdue_after {
            self.distrust = 1.0;
            if std::mem::take(&mut self.is_apart) {
                self.base = self.expected;
            }
        }
        // The quickest requests are answered first, so an early mean is too low.
        if expected.is_some() && self.expected.count() < (self.pending.len() / PENDING_PER_SAMPLE) as f64 {
            return 0.0;
        }
        let (mut change, variance) = (0.0, self.variance());
        while let Some(&pending) = self.pending.front().filter(|pending| now - pending.began > overdue_after)
        {
            self.pending.pop_front();
            self.young -= pending.stride;
            let Some(expected) = expected else { continue };
            let latency = match pending.outcome {
                None => f64::INFINITY,
                Some((Outcome::Served, latency)) => latency,
                Some(_) => continue,
            };
            if latency > overdue_after {
                change += if self.is_working() { self.suspect(pending.began) } else { 0.0 };
            } else if self.suspicion > 0.0 && latency <= prompt_within(expected, variance) {
                let cancelled = self.suspicion.min(PROMPT);
                self.suspicion -= cancelled;
                change -= cancelled + 1.0;
            }
        }
        change
    }

    /// Of latency, relative to the mean's square. It is taken to be log-normal, so that a few very
    /// slow requests count for little: `variance = (mean / geometric mean)^2 - 1`.
    fn variance(&self) -> f64 {
        (-2.0 * self.log_ratio.value).exp_m1().clamp(0.0, MOST_VARIANCE)
    }

    /// A request has ended, of which some call was queued in another service. Says whether the route's delay is left
    /// to that.
    pub(crate) fn delegates(&mut self, now: f64, own_time: f64) -> bool {
        let Some((base, _)) = self.usual() else { return false };
        self.delegation.extend(now, own_time, base);
        let delegates = self.delegation.covers(now);
        self.suspicion = if delegates { 0.0 } else { self.suspicion };
        delegates
    }

    fn suspect(&mut self, began: f64) -> f64 {
        if self.delegation.covers(began) {
            return 0.0;
        }
        if self.suspicion == 0.0 {
            self.onset = began;
        }
        self.suspicion += 1.0;
        self.trust()
    }

    /// The weight of an overdue request: `1 / max(distrust, overtaken / ALARM)`. So an alarm needs more
    /// overdue requests than a prompt one has lately overtaken.
    fn trust(&self) -> f64 {
        self.distrust.max(self.overtaken.min(MOST_DISTRUST) / ALARM).recip()
    }

    /// To be compared with [`ALARM`].
    pub(crate) fn suspicion(&self) -> f64 {
        self.suspicion * self.trust()
    }

    /// Whether it has too few requests to raise an alarm by itself in good time.
    pub(crate) fn is_quiet(&self) -> bool {
        self.pending.len() <= 2
    }

    /// Whether its requests have been overdue for as long as it takes to judge one.
    pub(crate) fn is_slow(&self) -> bool {
        self.suspicion() >= (self.pending.len() as f64).clamp(1.0, ALARM)
    }

    pub(crate) fn was_prompt_since(&self, time: f64) -> bool {
        self.prompt_at.max(self.untroubled_at) >= time
    }

    /// When the first of its overdue requests arrived.
    pub(crate) fn onset(&self) -> Option<f64> {
        (self.suspicion > 0.0).then_some(self.onset)
    }

    /// Whether it may be in a queue that began at `onset`. That would have delayed all of its later
    /// requests.
    pub(crate) fn may_share(&self, onset: f64, now: f64) -> bool {
        self.suspicion() >= ALARM || !self.was_prompt_since(onset.midpoint(now))
    }

    /// Whether it was found to be slow for a reason of its own, and has got no slower since.
    pub(crate) fn is_explained(&self) -> bool {
        self.is_apart && self.expected.get().is_some() && self.suspicion < RELAPSE && !self.is_quiet()
    }

    /// Its usual latency, and its usual answers a second.
    pub(crate) fn usual(&self) -> Option<(f64, f64)> {
        Some((self.base.get()?, self.gap.get()?.max(TINY).recip()))
    }

    /// None until it has had an answer.
    pub(crate) fn profile(&self, now: f64) -> Option<Profile> {
        let (base, rate) = self.usual()?;
        let overdue_after = overdue_after(self.expected.get().unwrap_or(base));
        Some(Profile {
            base,
            variance: self.variance(),
            samples: self.base.count(),
            rate,
            delay: if self.is_slow() { (overdue_after - base).max(0.0) } else { 0.0 },
            onset: self.onset().unwrap_or(now),
            prompt_at: self.prompt_at,
            may_idle: self.may_idle,
        })
    }

    /// The route comes out from under a limit.
    pub(crate) fn release(&mut self, now: f64, finding: Finding) {
        if matches!(finding, Finding::Overtaken | Finding::NoQueue) && self.suspicion >= ALARM / 2.0 {
            self.distrust = MOST_DISTRUST.min(2.0 * self.distrust);
        }
        self.pending.clear();
        (self.young, self.suspicion, self.answered_at, self.released_at) = (0, 0.0, None, now);
        match finding {
            Finding::Overtaken | Finding::Delegated => self.prompt_at = now,
            Finding::NoQueue | Finding::NoAnswer => (self.expected, self.is_apart) = (Mean::default(), true),
            Finding::Level { base, wait } => {
                self.base.add(base, 1.0);
                self.is_apart = wait > base;
                self.expected = if self.is_apart { Mean::settled(base + wait) } else { self.base };
            }
        }
    }
}
