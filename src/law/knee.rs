//! Holds a limit just above the knee of a bottleneck. Times are in seconds.
//!
//! With `n` requests in flight the model is `work = min(n, capacity)`, and
//!
//! `limit = capacity + max(QUEUE_SHARE * capacity, QUEUE_TIME * answers a second, 1)`
//!
//! One round cannot tell a slower dependency from a smaller capacity, so both are taken from pairs.
//! A round is below the knee if a cut lost work or a raise bought some, and then its latencies are the
//! bases. The capacity is *confirmed* only by a raise that bought nothing.

use super::RouteId;
use super::work::{Meter, Round, exact};

/// The queue that keeps a bottleneck busy.
const QUEUE_SHARE: f64 = 0.25;
const QUEUE_TIME: f64 = 0.02;
/// What a raise multiplies the limit by, and a cut the capacity. A limit this much lower is a cut too.
const RAISE: f64 = 1.7;
const CUT: f64 = 0.75;
/// A round has at least this many answers, latencies and seconds.
const SHORTEST: (f64, f64, f64) = (12.0, 2.0, 0.05);
/// Unless it shows a difference sooner, it lasts for this many answers. One that has a question to
/// answer lasts for this many answers and latencies.
const ENOUGH: f64 = 100.0;
const ENOUGH_TO_ASK: (f64, f64) = (24.0, 6.0);
/// Work differs if its logarithm does by this many standard errors, and by at least this much.
const ERRORS: f64 = 2.5;
const DIFFERENCE: f64 = 0.1;
/// A change in its logarithm by this much means that the capacity is no longer known.
const SURPRISE: f64 = 0.45;
/// The capacity is a mean over about this many rounds.
const ROUNDS: f64 = 4.0;
/// The limit is checked from below once in this many rounds, and from above once.
const CHECK_EVERY: u32 = 32;

/// How a round's limit compares with the one before.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Step {
    Hold,
    Cut,
    Raise,
}

#[derive(Debug)]
pub(super) struct Knee {
    pub(super) meter: Meter,
    pub(super) is_confirmed: bool,
    limit: f64,
    step: Step,
    stepped_at: f64,
    /// The limit to which a failed raise or cut returns.
    held: f64,
    /// When the round began. None until the requests from before the step have ended.
    began: Option<f64>,
    rounds: u32,
    /// The bases need no early check from below: they are the old ones, or a raise has bought work.
    has_floor: bool,
    /// The last round's length, the standard error of its work, and its number in flight over that.
    last: (f64, f64, f64),
}

impl Knee {
    pub(super) fn new() -> Self {
        let (meter, step, last) = (Meter::default(), Step::Cut, (1.0, 1.0, 1.0));
        Self {
            meter,
            is_confirmed: false,
            limit: 1.0,
            step,
            stepped_at: 0.0,
            held: 0.0,
            began: None,
            rounds: 0,
            has_floor: false,
            last,
        }
    }

    /// Starts from the meter's rates, which came without a limit.
    pub(super) fn begin(&mut self, now: f64) {
        self.meter.sum_up();
        (self.limit, self.step, self.held) = (self.target().round().max(2.0), Step::Cut, f64::INFINITY);
        (self.stepped_at, self.began, self.rounds, self.has_floor) = (now, None, 0, !self.meter.has_risen);
    }

    pub(super) fn limit(&self) -> usize {
        self.limit as usize
    }

    fn target(&self) -> f64 {
        let Meter { capacity, rate, .. } = self.meter;
        capacity + (QUEUE_SHARE * capacity).max(QUEUE_TIME * rate).max(1.0)
    }

    /// The latency that a request with this base can expect.
    pub(super) fn latency(&self, base: f64) -> f64 {
        let queue = (self.limit - self.meter.capacity) / self.meter.rate.max(1e-9);
        (base * self.last.2).max(base + queue.min(self.meter.base + QUEUE_TIME)).max(QUEUE_TIME)
    }

    /// A request has ended, with this `share` of its work done.
    pub(super) fn answer(&mut self, now: f64, route: RouteId, began: f64, share: f64) {
        self.meter.answer(route, now - began, share);
        let has_settled = began >= self.stepped_at && now - self.stepped_at >= self.meter.base;
        match self.began {
            None if has_settled && self.meter.running <= self.limit => self.open(now),
            Some(began) if self.can_tell(now - began) => self.close(now, now - began),
            _ => {}
        }
    }

    fn open(&mut self, now: f64) {
        self.began = Some(now);
        self.meter.open(now);
    }

    /// The standard error of the logarithm of the round's work.
    fn error(&self) -> f64 {
        (self.meter.base / self.meter.done).sqrt()
    }

    fn can_tell(&self, length: f64) -> bool {
        let Meter { done, base, capacity, .. } = self.meter;
        let (answers, latencies) = (done / base, length / base);
        let stretch = if self.step == Step::Raise { RAISE } else { 1.0 };
        let is_long_enough =
            answers >= SHORTEST.0 && latencies >= SHORTEST.1 * stretch && length >= SHORTEST.2;
        let is_asking = self.step != Step::Hold || !self.is_confirmed;
        is_long_enough
            && (answers >= ENOUGH
                || is_asking && answers >= ENOUGH_TO_ASK.0 && latencies >= ENOUGH_TO_ASK.1
                || (done / length / capacity).ln().abs() > ERRORS * self.error()
                || self.limit > 2.0 * self.target())
    }

    fn close(&mut self, now: f64, length: f64) {
        let (in_flight, error) = (exact(self.meter.close(now) / length), self.error());
        self.rounds += 1;
        let (step, least) = self.learn(length, in_flight, error);
        self.last = (length, error, exact(in_flight * length / self.meter.work(Round::This)).max(1.0));
        self.meter.keep();
        if self.step != Step::Raise || step == Step::Raise {
            self.held = self.limit;
        }
        let limit = match (step, self.target()) {
            // A limit goes down only by a cut, which is checked. Small steps would erode it unseen.
            (Step::Hold, target) if (CUT * self.held..self.held).contains(&target) => self.held,
            (Step::Hold, target) => target.max(self.limit / 4.0).round(),
            (Step::Cut, _) => (CUT * self.meter.capacity).floor().max(1.0),
            (Step::Raise, target) => (RAISE * self.limit).max(target).ceil(),
        };
        let limit = limit.max(least);
        self.step = if limit <= CUT * self.held { Step::Cut } else { step };
        if limit == self.limit {
            self.open(now);
        } else {
            (self.limit, self.stepped_at, self.began) = (limit, now, None);
        }
    }

    /// Takes in a round. Gives the next step, and the least limit for it.
    fn learn(&mut self, length: f64, in_flight: f64, error: f64) -> (Step, f64) {
        let (work, (last_length, last_error, last_stretch)) = (self.meter.done / length, self.last);
        let (change, noise) = ((work / self.meter.capacity).ln(), (ERRORS * error).max(DIFFERENCE));
        let bought = (work * last_length / self.meter.work(Round::Last)).ln();
        let pair_error = error.hypot(last_error);
        let stretch = (in_flight / work).ln();
        let is_quicker = stretch < -2.0 * error;
        match self.step {
            // There was too little demand to try this limit.
            _ if in_flight < CUT * self.limit && change < noise && !is_quicker => (Step::Hold, 0.0),
            Step::Cut if change < -noise || self.limit == 1.0 => {
                if stretch > error || self.limit == 1.0 {
                    self.meter.learn_bases(Round::This);
                }
                let held = if self.held.is_finite() { self.held } else { 0.0 };
                self.is_confirmed &= CUT * self.target() < held;
                (if self.is_confirmed { Step::Hold } else { Step::Raise }, held)
            }
            Step::Raise if bought > (ERRORS * pair_error / RAISE).clamp(DIFFERENCE, RAISE.ln() / 1.5) => {
                if last_stretch > 1.0 {
                    self.meter.learn_bases(Round::Last);
                }
                self.meter.learn_rates(Round::This, length, 1.0);
                (self.is_confirmed, self.has_floor) = (false, true);
                (Step::Raise, 0.0)
            }
            Step::Raise => {
                // If work fell, something else changed, and the pair proves nothing.
                let has_fallen = bought < -(ERRORS * pair_error).max(SURPRISE);
                // New bases are no second witness, so a pair that could have missed a gain is repeated.
                let is_rough =
                    std::mem::take(&mut self.meter.has_risen) && ERRORS * pair_error > RAISE.ln() / 2.0;
                self.is_confirmed = !has_fallen && !is_rough;
                self.meter.learn_rates(Round::Last, last_length, 1.0);
                self.meter.learn_rates(Round::This, length, length / (length + last_length));
                let must_check = self.is_confirmed && !std::mem::replace(&mut self.has_floor, true);
                (if must_check { Step::Cut } else { Step::Hold }, 0.0)
            }
            Step::Cut | Step::Hold => {
                if is_quicker {
                    self.meter.learn_bases(Round::This);
                }
                let weight = if change.abs() > noise { 1.0 } else { 1.0 / ROUNDS };
                self.meter.learn_rates(Round::This, length, weight);
                let has_room = stretch < QUEUE_SHARE / 3.0 && change > noise;
                self.is_confirmed &= change.abs() < noise.max(SURPRISE) && !has_room;
                let step = match self.rounds % CHECK_EVERY {
                    _ if is_quicker && change < noise && self.step == Step::Cut => Step::Cut,
                    _ if !self.is_confirmed => Step::Raise,
                    0 => Step::Raise,
                    round if round == CHECK_EVERY / 2 => Step::Cut,
                    _ => Step::Hold,
                };
                (step, 0.0)
            }
        }
    }
}
