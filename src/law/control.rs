//! One limit over routes that have slowed down together, from its trial to its release. Times are
//! in seconds.
//!
//! It begins on [`Trial`], and is then steered to the [`Knee`]. Nobody is refused until the knee's
//! capacity is confirmed. It is released when the queue in front of it is no longer falling behind,
//! because a level queue is as well off inside the bottleneck.

use super::backlog::Front;
use super::knee::Knee;
pub(crate) use super::knee::Step;
use super::trial::Trial;
use super::{Finding, Outcome, Profile, Proof, RouteId, Sample, Usual, overdue_after, ticks};
use std::collections::BTreeMap;

/// After this many latencies a running request stops counting, as it is idle or hung. A limit is
/// released after as long without an answer, or with a queue that keeps up.
const SILENCE: f64 = 10.0;
/// While all callers are leaving, a fresh request is let in at least this many seconds apart, to see
/// whether the dependency is back.
const LOOK_EVERY: f64 = 1.0;
/// Fewer requests than this are no backlog.
const FEW: f64 = 4.0;
/// The recent latency is a mean over about this many answers.
const LATENCIES: f64 = 8.0;
/// At least this share of a latency is the request's own time.
const OWN_SHARE: f64 = 0.1;
/// A caller's requests are dear at this many times their route's usual base, if that is also this many times
/// the delay, which their own time is only roughly free of.
const DEARER: f64 = 4.0;
const DELAYS: f64 = 2.0;
/// Set in a route's id, it gives the meter's member for those.
const DEAR: RouteId = 1 << 15;

/// A request that the limit has let in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Lease {
    ends: i64,
    serial: u64,
}

#[derive(Debug)]
pub(crate) struct Control {
    /// When it was made, and when the first of the overdue requests had arrived.
    pub(crate) began: f64,
    pub(crate) onset: f64,
    /// How many requests its routes had in flight when they joined, apart from streams, which may be idle.
    pub(crate) inherited: usize,
    /// Routes that it no longer covers, for the caller to take.
    pub(crate) released: Vec<(RouteId, Finding)>,
    routes: BTreeMap<RouteId, Profile>,
    /// With its limit. None once it has passed.
    trial: Option<(Trial, usize)>,
    knee: Knee,
    /// The member of each request that counts, and when it began.
    running: BTreeMap<Lease, (RouteId, f64)>,
    /// Requests that hold a slot and no longer count.
    expired: usize,
    serial: u64,
    latency: f64,
    started_at: f64,
    answered_at: f64,
    behind_at: f64,
    /// The time that has last been passed in.
    now: f64,
}

impl Control {
    pub(crate) fn new(now: f64) -> Self {
        Self {
            began: now,
            onset: now,
            inherited: 0,
            released: Vec::new(),
            routes: BTreeMap::new(),
            trial: Some((Trial::new(now), 0)),
            knee: Knee::default(),
            running: BTreeMap::new(),
            expired: 0,
            serial: 0,
            latency: 0.0,
            started_at: now,
            answered_at: now,
            behind_at: now,
            now,
        }
    }

    fn trial(&self) -> Option<&Trial> {
        self.trial.as_ref().map(|(trial, _)| trial)
    }

    pub(crate) fn limit(&self) -> usize {
        self.trial.as_ref().map_or(self.knee.limit(), |&(_, limit)| limit)
    }

    /// How its limit compares with the one before. None during the trial.
    pub(crate) fn step(&self) -> Option<Step> {
        self.trial.is_none().then_some(self.knee.step)
    }

    /// The limit, and the slots that no longer count.
    pub(crate) fn slots(&self) -> usize {
        self.limit() + self.expired
    }

    pub(crate) fn is_full(&self) -> bool {
        self.running.len() >= self.limit()
    }

    /// The work that the bottleneck does in a second.
    pub(crate) fn capacity(&self) -> f64 {
        if self.trial.is_some() { self.limit() as f64 } else { self.knee.meter.capacity }
    }

    pub(crate) fn proof(&self) -> Proof {
        match self.trial() {
            Some(trial) => Proof::OnTrial { until: trial.until(self.now), uncertainty: f64::INFINITY },
            None if self.knee.is_confirmed => Proof::Confirmed,
            None => Proof::OnTrial { until: self.silent_at(), uncertainty: self.knee.uncertainty() },
        }
    }

    /// When the search for a knee is given up, unless there is an answer.
    fn silent_at(&self) -> f64 {
        self.answered_at + LOOK_EVERY + SILENCE * self.latency
    }

    pub(crate) fn routes(&self) -> impl ExactSizeIterator<Item = RouteId> {
        self.routes.keys().copied()
    }

    /// What a request of this route is charged in the queue, if it is covered.
    pub(crate) fn cost(&self, route: RouteId) -> Option<f64> {
        self.knee.meter.cost_of(route)
    }

    /// A wait has been measured inside some bottleneck. Says whether such waits steer the limit.
    pub(crate) fn note_wait(&mut self, now: f64, wait: f64) -> bool {
        self.trial.iter_mut().for_each(|(trial, _)| trial.note_wait(now, wait));
        self.knee.note_wait(wait)
    }

    /// A latency without the queue inside the bottleneck, once that queue is short:
    /// `max(latency - delay, OWN_SHARE * latency)`.
    pub(crate) fn own_time(&self, latency: f64) -> Option<f64> {
        self.trial.is_none().then(|| (latency - self.knee.meter.delay.max(0.0)).max(OWN_SHARE * latency))
    }

    /// While it is still finding out which routes share its bottleneck, how long they queue there.
    pub(crate) fn open_delay(&self) -> Option<f64> {
        match self.trial() {
            Some(trial) => (!trial.is_losing()).then_some(trial.delay),
            None => (!self.knee.is_confirmed).then_some(self.knee.meter.delay),
        }
    }

    /// Whether many of its requests are late, as when another route floods the same bottleneck.
    pub(crate) fn is_disturbed(&self, now: f64) -> bool {
        let late = self
            .running
            .values()
            .filter(|&&(route, began)| now - began > overdue_after(self.latency_of(route)));
        self.trial.is_none() && 4 * late.count() >= self.running.len().max(1)
    }

    fn latency_of(&self, route: RouteId) -> f64 {
        self.knee.latency(self.knee.meter.base_of(route).unwrap_or(0.0))
    }

    /// Covers a route that has so many requests `in_flight`.
    pub(crate) fn join(&mut self, now: f64, route: RouteId, profile: Option<Profile>, in_flight: f64) {
        let like_the_others = self.routes.values().next().map(|other| Profile::unknown(now, other.base));
        let Some(profile) = profile.or(like_the_others) else { return };
        // A route that loaded the bottleneck from outside the limit has spoilt the measurements, so the
        // trial starts again.
        if self.trial.is_none() && in_flight >= (self.knee.limit() as f64 / 2.0).max(FEW) {
            let mut trial = Trial::new(now);
            for (&route, &profile) in &self.routes {
                trial.join(now, route, Profile { onset: now, prompt_at: now, ..profile }, 0.0);
            }
            self.trial = Some((trial, 0));
            self.knee.doubt();
        }
        self.routes.insert(route, profile);
        self.inherited += if profile.may_idle { 0 } else { in_flight as usize };
        self.knee.meter.set(route, 0.0, profile.base);
        self.onset = self.onset.min(profile.onset);
        if let Some((trial, limit)) = &mut self.trial {
            trial.join(now, route, profile, in_flight);
            *limit = trial.limit(now);
        }
    }

    /// What a request counts as in the meter. A caller's dear requests would make its route's work seem to come
    /// and go, so they are a member of their own: `own time > max(DEARER * base, DELAYS * delay)`.
    fn member(&mut self, route: RouteId, own_time: Option<f64>) -> Option<RouteId> {
        let (base, meter) = (self.routes.get(&route)?.base, &mut self.knee.meter);
        let is_dear = |&own: &f64| self.trial.is_none() && own > (DEARER * base).max(DELAYS * meter.delay);
        let Some(own_time) = own_time.filter(is_dear) else { return Some(route) };
        if meter.base_of(route | DEAR).is_none() {
            meter.split(route, base, route | DEAR, own_time);
        }
        Some(route | DEAR)
    }

    /// A request is let in, whose caller's have taken this `own_time`. Gives nothing if its route is not covered.
    pub(crate) fn start(&mut self, now: f64, route: RouteId, own_time: Option<f64>) -> Option<Lease> {
        let route = self.member(route, own_time)?;
        let latency =
            self.latency_of(route).max(self.trial().map_or(0.0, |trial| trial.until(now) - self.began));
        (self.serial, self.started_at) = (self.serial + 1, now);
        let lease = Lease { ends: ticks(now + SILENCE * latency), serial: self.serial };
        self.running.insert(lease, (route, now));
        self.knee.meter.count(now, route, 1.0);
        self.trial.iter_mut().for_each(|(trial, _)| trial.start(route));
        Some(lease)
    }

    /// A timed request has ended, and left so many `in_flight` on its route. It has a lease if the
    /// limit let it in.
    pub(crate) fn end(
        &mut self,
        now: f64,
        route: RouteId,
        lease: Option<Lease>,
        sample: Sample,
        in_flight: f64,
    ) {
        let member = lease.and_then(|lease| self.running.remove(&lease)).map(|it| it.0);
        let (counted, member) = (member.is_some(), member.unwrap_or(route));
        if counted {
            self.knee.meter.count(now, member, -1.0);
        } else if lease.is_some() {
            self.expired -= 1;
        }
        let Some(outcome) = self.knee.meter.base_of(route).map(|base| sample.outcome_beside(base)) else {
            return;
        };
        if outcome == Outcome::Served {
            self.latency += (sample.latency - self.latency) / LATENCIES;
            self.answered_at = now;
        }
        let Some((trial, limit)) = &mut self.trial else {
            // A caller that leaves has had some of the work done.
            let done = (sample.latency / self.latency_of(member)).min(0.99);
            match outcome {
                Outcome::Served if counted => self.knee.answer(now, member, sample.began, 1.0),
                Outcome::Abandoned if counted && done > 0.0 => {
                    self.knee.answer(now, member, sample.began, done)
                }
                _ => {}
            }
            return;
        };
        let backlog = in_flight - self.knee.meter.running_of(route);
        let finding = trial.end(now, route, Sample { outcome, ..sample }, lease.is_some(), backlog);
        *limit = trial.limit(now);
        if let Some(finding) = finding {
            self.release(route, finding);
        } else if trial.has_passed(self.running.len()) {
            trial.results(now).for_each(|(route, rate, base)| self.knee.meter.set(route, rate, base));
            self.knee.begin(now, Usual::of(self.routes.values()));
            self.trial = None;
        }
    }

    /// Lets time pass.
    pub(crate) fn advance(&mut self, now: f64, Front { is_empty, is_behind, wait }: Front) {
        self.now = now;
        let look_every =
            self.routes.values().next().map_or(0.0, |it| 2.0 * overdue_after(it.base)).max(LOOK_EVERY);
        let mut must_look = self.trial().is_some_and(Trial::is_losing)
            && self.is_full()
            && now - self.started_at > look_every;
        while let Some(&first) = self.running.keys().next()
            && (first.ends <= ticks(now) || std::mem::take(&mut must_look))
        {
            self.expire(now, first);
        }
        self.knee.ran_empty |= is_empty;
        self.behind_at = if is_behind { now } else { self.behind_at };
        let has_kept_up = now - self.behind_at > SILENCE * self.latency.max(self.knee.meter.base);
        let is_silent = !self.knee.is_confirmed && now >= self.silent_at();
        let failure = match self.trial() {
            Some(trial) => trial.failure(now),
            None => (is_silent && !has_kept_up).then_some(Finding::NoAnswer),
        };
        let is_over = failure.is_some() || self.trial.is_none() && has_kept_up;
        while let Some(&route) = self.routes.keys().next().filter(|_| is_over) {
            let base = self.knee.meter.base_of(route).unwrap_or(0.0);
            self.release(route, failure.unwrap_or(Finding::Level { base, wait }));
        }
    }

    /// A route's delay is a queue in another service, so its trial is over.
    pub(crate) fn delegate(&mut self, route: RouteId) {
        if self.trial.is_some() {
            self.release(route, Finding::Delegated);
        }
    }

    /// A request keeps its slot, and no longer counts.
    pub(crate) fn expire(&mut self, now: f64, lease: Lease) {
        if let Some((route, _)) = self.running.remove(&lease) {
            self.knee.meter.count(now, route, -1.0);
            (self.expired, self.started_at) = (self.expired + 1, now);
        }
    }

    fn release(&mut self, route: RouteId, finding: Finding) {
        let before = self.running.len();
        self.running.retain(|_, running| running.0 & !DEAR != route);
        self.expired += before - self.running.len();
        self.routes.remove(&route);
        self.knee.meter.remove(route);
        self.knee.meter.remove(route | DEAR);
        self.trial.iter_mut().for_each(|(trial, _)| trial.leave(route));
        self.released.push((route, finding));
    }
}
