//! Holds newcomers back for a short while, to see whether that makes the rest quicker. Times are in
//! seconds.
//!
//! If the delay is a queue, the requests that are let in become much quicker as the old backlog
//! drains. If it is not, they are drawn like those before them, and most miss a *mark* that lies
//! well below the typical latency of those. A sequential sign test decides:
//!
//! `score = requests that beat the mark - MISS * requests that miss it`

use super::{Finding, Mean, Outcome, PATIENCE, Profile, RouteId, Sample, TINY, Usual, overdue_after};
use std::collections::BTreeMap;

/// Nobody is held for longer than this, plus this many times the typical latency in the backlog.
const HOLD: f64 = 0.15;
const HOLD_LATENCIES: f64 = 2.0;
/// Or after a surge, for as long as it takes to drain at the usual rate, up to so many overdue times.
const HOLD_SURGE: f64 = 20.0;
/// Or while more are answered than usual, for this many times as long as the backlog takes at that
/// rate, up to the default patience. Until it is overtaken, also for this many times its longest latency.
const HOLD_DRAINS: f64 = 1.5;
/// Streams are held this long at most, without a surge, callers who leave, or any that has become quicker.
const HOLD_STREAMS: f64 = 2.5;
/// The mark comes from the requests that arrived after this share of the backlog.
const LATER: f64 = 0.7;
/// It is their typical latency over this, or halfway down to the base if that is more.
const QUICKER: f64 = 1.3;
const MISS: f64 = 2.0;
/// Each new highest score above `MISS` extends the trial by this many times the mark.
const MARKS_A_STEP: f64 = 1.5;
/// A score this high passes, and one this low fails.
const DECIDED: f64 = 8.0;
/// Misses count against a queue only once this share of the backlog is left.
const DRAINED: f64 = 0.1;
/// A route is a large part of the backlog with this share of it.
const LARGE: f64 = 0.25;
/// A route has no queue if this share of its requests are prompt while most of the backlog is there.
const OVERTAKING: f64 = 0.15;
/// A route's own figures are used once it has this many samples, and before that those of all.
const OWN_SAMPLES: f64 = 4.0;
/// The limit is the work that the backlog gives times this, and at most this share of the backlog.
const HEADROOM: f64 = 1.2;
const MOST_OF_BACKLOG: f64 = 0.4;
/// The old bases are kept unless latency after the backlog differs from them by more than this factor.
const AGREES: f64 = 1.75;

#[derive(Debug)]
struct Tried {
    profile: Profile,
    joined_at: f64,
    /// Its requests that were in flight then, and those that still are.
    backlog: f64,
    left: f64,
    answers: f64,
    /// The logarithm of the latency of its requests that met the backlog, and the latency of those
    /// after them.
    before: Mean,
    after: Mean,
    let_in: f64,
    overtaking: f64,
    score: f64,
}

#[derive(Debug)]
pub(crate) struct Trial {
    /// When it ends, unless more is seen.
    until: f64,
    /// How long requests are now seen to queue.
    pub(crate) delay: f64,
    routes: BTreeMap<RouteId, Tried>,
    /// Of all requests that met the backlog: the logarithms of latency and of latency over base,
    /// and latency less base.
    latency: Mean,
    stretch: Mean,
    excess: Mean,
    /// When the last large backlog joined.
    began: f64,
    /// When a request that was let in was first answered. Those let in before then met the backlog.
    passed_at: f64,
    /// Requests whose callers left, and which may still be in the bottleneck.
    abandoned: f64,
    /// The score, and its highest so far. Only a new high lengthens the trial.
    score: f64,
    best: f64,
}

impl Trial {
    pub(crate) fn new(now: f64) -> Self {
        Self {
            until: now,
            delay: 0.0,
            routes: BTreeMap::new(),
            latency: Mean::default(),
            stretch: Mean::default(),
            excess: Mean::default(),
            began: now,
            passed_at: f64::INFINITY,
            abandoned: 0.0,
            score: 0.0,
            best: 0.0,
        }
    }

    fn sum(&self, term: impl Fn(&Tried) -> f64) -> f64 {
        self.routes.values().map(term).sum()
    }

    fn usual(&self) -> Usual {
        Usual::of(self.routes.values().map(|tried| &tried.profile))
    }

    fn allow(&mut self, seconds: f64) {
        self.until = self.until.max(self.began + HOLD + seconds);
    }

    /// A route joins with so many requests in flight. If they are much of the work that is
    /// waiting, the evidence starts again.
    pub(crate) fn join(&mut self, now: f64, route: RouteId, profile: Profile, backlog: f64) {
        let (before, after, answers, let_in, overtaking, score) = Default::default();
        let (joined_at, left) = (now, backlog);
        let tried =
            Tried { profile, joined_at, backlog, left, answers, before, after, let_in, overtaking, score };
        self.routes.insert(route, tried);
        self.delay = self.delay.max(profile.delay);
        if backlog >= OWN_SAMPLES && backlog * profile.base > LARGE * self.sum(|it| it.left * it.profile.base)
        {
            (self.began, self.passed_at, self.score, self.best) = (now, f64::INFINITY, 0.0, 0.0);
            self.routes.values_mut().for_each(|tried| (tried.score, tried.answers) = (0.0, 0.0));
        }
        self.allow(overdue_after(profile.base).max(profile.base + profile.delay));
        // A backlog that the usual rate does not explain is probably a queue, so allow time to drain it.
        let usual = self.sum(|it| it.profile.rate * (now - it.profile.onset + it.profile.base));
        let surge = self.sum(|it| it.backlog) - usual;
        if surge > usual + OWN_SAMPLES {
            self.allow(
                (surge / self.sum(|it| it.profile.rate)).min(HOLD_SURGE * overdue_after(profile.base)),
            );
        }
    }

    pub(crate) fn leave(&mut self, route: RouteId) {
        self.score -= self.routes.remove(&route).map_or(0.0, |tried| tried.score.min(0.0));
    }

    /// How many are let in at a time.
    pub(crate) fn limit(&self, now: f64) -> usize {
        let work = self.sum(|tried| self.rate_of(tried, now) * tried.profile.base);
        (HEADROOM * work).min(MOST_OF_BACKLOG * self.sum(|it| it.backlog)).round().max(2.0) as usize
    }

    fn rate_of(&self, tried: &Tried, now: f64) -> f64 {
        tried.answers / (now - self.began).max(tried.profile.base).max(TINY)
    }

    pub(crate) fn start(&mut self, route: RouteId) {
        self.routes.entry(route).and_modify(|tried| tried.let_in += 1.0);
    }

    fn mark(&self, tried: &Tried) -> Option<f64> {
        let base = tried.profile.base;
        // A queue adds to every route's latency, and shared cores multiply it. Assume the lesser.
        let pooled = || Some((base * self.stretch.get()?.exp()).min(base + self.excess.get()?));
        let typical = if tried.before.count() >= OWN_SAMPLES { tried.before.get()?.exp() } else { pooled()? };
        // Few requests of a small backlog are timed, so their mean can be below the delay that raised the
        // alarm.
        let typical = typical.max(base + tried.profile.delay);
        Some((typical / QUICKER).max(typical.midpoint(base.min(typical))))
    }

    /// A request has ended, and so many of its route's backlog are `left`. It was `let_in` by the
    /// trial, or else was part of that.
    pub(crate) fn end(
        &mut self,
        now: f64,
        route: RouteId,
        sample: Sample,
        let_in: bool,
        left: f64,
    ) -> Option<Finding> {
        let Sample { began, latency, stride, outcome, .. } = sample;
        self.routes.get_mut(&route)?.left = left;
        let left = (self.sum(|it| it.left) + self.abandoned) / self.sum(|it| it.backlog).max(1.0);
        let mark = self.mark(self.routes.get(&route)?);
        let tried = self.routes.get_mut(&route)?;
        let Profile { base, onset, prompt_at, .. } = tried.profile;
        let is_late = latency > overdue_after(base);
        match outcome {
            Outcome::Served => tried.answers += f64::from(stride),
            // While all callers are leaving, holding them costs nothing, and work that cannot be
            // cancelled needs the time.
            Outcome::Abandoned
                if is_late && began >= prompt_at && tried.overtaking == 0.0 && self.score <= 0.0 =>
            {
                self.abandoned += f64::from(stride);
                self.until = self.until.max(now + HOLD + latency);
            }
            _ => return None,
        }
        self.delay += (latency - base - self.delay) / OWN_SAMPLES;
        if let_in && !is_late && left > 0.5 && self.abandoned == 0.0 {
            tried.overtaking += 1.0;
            return (tried.overtaking >= OVERTAKING * tried.let_in).then_some(Finding::Overtaken);
        }
        if (prompt_at..self.passed_at).contains(&began) || outcome == Outcome::Abandoned {
            let latency = latency.max(TINY);
            self.latency.add(latency.ln(), 0.0);
            // The last to join a queue waited longest. Choosing by arrival favours no slow request.
            if began >= onset + LATER * (tried.joined_at - onset) || outcome == Outcome::Abandoned {
                tried.before.add(latency.ln(), 0.0);
                self.stretch.add((latency / base.max(TINY)).ln(), 0.0);
                self.excess.add(latency - base, 0.0);
            }
            if let_in && began >= self.began && outcome == Outcome::Served {
                self.passed_at = self.passed_at.min(now);
            }
            let rate = self.sum(|it| self.rate_of(it, now));
            if self.usual().is_exceeded_by(rate) {
                self.allow((HOLD_DRAINS * self.sum(|it| it.backlog) / rate).min(PATIENCE));
            }
            // While nobody has overtaken the backlog, it may be a queue of requests far dearer than usual.
            if self.passed_at.is_infinite() && outcome == Outcome::Served {
                self.allow(HOLD_DRAINS * latency);
            }
            self.allow(HOLD_LATENCIES * self.latency.get()?.exp());
            return None;
        }
        let mark = mark.filter(|_| let_in)?;
        let points = if latency < mark { 1.0 } else { -MISS };
        let least = if left <= DRAINED { f64::NEG_INFINITY } else { 0.0 };
        (tried.score, self.score) = ((tried.score + points).max(least), (self.score + points).max(least));
        tried.after.add(latency, 0.0);
        // A costly route cannot show a queue that is short beside its base.
        let has_failed = tried.score <= -DECIDED && mark > overdue_after(base);
        if self.score <= 0.0 {
            self.routes.values_mut().for_each(|tried| tried.after = Mean::default());
        } else if self.score > self.best.max(MISS) {
            (self.best, self.until) = (self.score, self.until.max(now + MARKS_A_STEP * mark));
        }
        has_failed.then_some(Finding::NoQueue)
    }

    /// A wait has been measured inside the bottleneck. The backlog needs that long to drain.
    pub(crate) fn note_wait(&mut self, now: f64, wait: f64) {
        if self.sum(|it| it.left) > DRAINED * self.sum(|it| it.backlog) {
            self.until = self.until.max(now + HOLD_LATENCIES * wait);
        }
    }

    /// When it fails, unless it is extended. Streams can last for minutes, so without a sign of a queue they are
    /// not held for as long as their latency would allow.
    pub(crate) fn until(&self, now: f64) -> f64 {
        let is_surge = || self.usual().is_exceeded_by(self.sum(|it| self.rate_of(it, now)));
        let may_idle = self.routes.values().all(|tried| tried.profile.may_idle);
        match may_idle && self.best == 0.0 && self.abandoned == 0.0 && !is_surge() {
            true => self.until.min(self.began + HOLD_STREAMS),
            false => self.until,
        }
    }

    /// Whether callers are leaving, and nothing has yet become quicker.
    pub(crate) fn is_losing(&self) -> bool {
        self.abandoned > 0.0 && self.score <= 0.0
    }

    /// What it has found, if that is not a queue.
    pub(crate) fn failure(&self, now: f64) -> Option<Finding> {
        let finding = if self.latency.get().is_some() { Finding::NoQueue } else { Finding::NoAnswer };
        (now >= self.until(now) || self.score <= -DECIDED).then_some(finding)
    }

    /// Whether requests have become quicker, on every route that is a large part of the backlog. Those
    /// that are `running` may yet miss.
    pub(crate) fn has_passed(&self, running: usize) -> bool {
        let large = LARGE * self.sum(|it| it.backlog);
        self.score >= DECIDED + running as f64
            && self.routes.values().all(|it| it.backlog <= large || it.score >= MISS)
    }

    /// Gives each route's answers a second without a limit, and its latency without a queue.
    pub(crate) fn results(&self, now: f64) -> impl Iterator<Item = (RouteId, f64, f64)> {
        let count = self.sum(|it| it.after.count());
        let latency = self.sum(|it| it.after.count() * it.after.get().unwrap_or(0.0)) / count;
        let base = self.sum(|it| it.after.count() * it.profile.base) / count;
        // A cheap route that waits behind a costly one is slowed many times over. So a rise in latency is
        // taken relative to the work-weighted base.
        let work = |tried: &Tried| (tried.answers + 1.0) * tried.profile.base;
        let costliest = self.sum(|it| work(it) * it.profile.base) / self.sum(work).max(TINY);
        let stretch =
            1.0 + (latency - base) / if latency > base { base.max(costliest) } else { base }.max(TINY);
        // What is left of a backlog also lengthens latencies, so they say little after a surge.
        let most = if self.usual().is_exceeded_by(self.sum(|it| self.rate_of(it, now))) {
            f64::INFINITY
        } else {
            AGREES
        };
        let stretch = if (AGREES.recip()..most).contains(&stretch) { 1.0 } else { stretch };
        // Where most callers left, the backlog did not show what can be served.
        let is_blind = stretch <= 1.0 && self.abandoned > self.sum(|it| it.answers);
        self.routes.iter().map(move |(&route, tried @ Tried { profile, after, .. })| {
            let rate = self.rate_of(tried, now).max(if is_blind { profile.rate } else { 0.0 });
            let own = if stretch == 1.0 && profile.samples >= OWN_SAMPLES { 0.0 } else { after.count() };
            let time = OWN_SAMPLES * stretch * profile.base + own * after.get().unwrap_or(0.0);
            (route, rate, time / (OWN_SAMPLES + own))
        })
    }
}
