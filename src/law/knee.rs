//! Holds a limit just above the knee of a bottleneck. Times are in seconds.
//!
//! With `n` requests in flight the model is `work = min(n, capacity)`, and
//!
//! `limit = capacity + max(QUEUE_SHARE * capacity, QUEUE_TIME * answers a second, 1)`
//!
//! One round cannot tell a slower dependency from a smaller capacity, so both are taken from pairs.
//! A round is below the knee if a cut lost work or a raise bought some, and then its latencies are the
//! bases. The capacity is *confirmed* only by a raise that bought nothing. One is enough while the
//! routes answer more than they usually do. Otherwise the limit may be what holds them back, so
//! raises are repeated until the log-likelihood ratio of "no gain" to "a full gain" is convincing:
//!
//! `evidence = sum(full gain * (full gain / 2 - gain) / error^2)`
//!
//! Where the wait inside the bottleneck is measured, one round with a queue tells all: `base = latency - wait`.

use super::round::{DIFFERENCE, ERRORS, HINT, Purpose, Reading};
use super::work::{Meter, Round};
use super::{Mean, RouteId, TINY, Usual};

/// The queue that keeps a bottleneck busy.
const QUEUE_SHARE: f64 = 0.25;
const QUEUE_TIME: f64 = 0.02;
/// What a raise multiplies the limit by, and a cut the capacity. A limit this much lower is a cut too.
const RAISE: f64 = 1.7;
const CUT: f64 = 0.75;
/// One step divides the limit by at most this.
const STEEPEST: f64 = 4.0;
/// A change in the logarithm of work by this much means that the capacity is no longer known.
const SURPRISE: f64 = 0.45;
/// The evidence that confirms a capacity.
const CONVINCING: f64 = 3.0;
/// The capacity is a mean over about this many rounds.
const ROUNDS: f64 = 4.0;
/// The limit is checked from below once in this many rounds, and from above once.
const CHECK_EVERY: u32 = 32;
/// While a confirmation rests on a surge and on less evidence than this, the limit is raised once in
/// this many rounds.
const SCANT: f64 = 1.0;
const RECHECK_EVERY: u32 = 2;
/// A measured wait is this limit's own queue if it is this share of what the limit allows.
const OWN_QUEUE: f64 = 0.4;

/// How a round's limit compares with the one before.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum Step {
    Hold,
    #[default]
    Cut,
    Raise,
}

#[derive(Debug, Default)]
pub(super) struct Knee {
    pub(super) meter: Meter,
    pub(super) is_confirmed: bool,
    usual: Usual,
    evidence: f64,
    limit: f64,
    pub(super) step: Step,
    stepped_at: f64,
    /// The limit to which a failed raise or cut returns.
    held: f64,
    /// When the round began. None until the requests from before the step have ended.
    began: Option<f64>,
    rounds: u32,
    /// The bases are known not to include a queue, so no early cut is needed to check them.
    has_floor: bool,
    /// The queue has been empty in this round. If not, a slot that seems unused is only waiting for
    /// a busy runtime to start its request.
    pub(super) ran_empty: bool,
    last: Reading,
    /// The waits measured in this round, and how much of a wait has been found to be no queue.
    wait: Mean,
    idle_wait: f64,
    /// The last round's waits showed a queue.
    is_measured: bool,
}

impl Knee {
    /// Starts from the meter's rates, which came without a limit.
    pub(super) fn begin(&mut self, now: f64, usual: Usual) {
        self.meter.sum_up();
        (self.limit, self.step, self.held) = (self.target().round().max(2.0), Step::Cut, f64::INFINITY);
        (self.stepped_at, self.began, self.rounds, self.usual) = (now, None, 0, usual);
        self.has_floor = !std::mem::take(&mut self.meter.has_risen);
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
        let queue = (self.limit - self.meter.capacity) / self.meter.rate.max(TINY);
        let queued = base + queue.min(self.meter.base + QUEUE_TIME);
        (base * self.last.stretch.max(1.0)).max(queued).max(QUEUE_TIME)
    }

    pub(super) fn note_wait(&mut self, wait: f64) -> bool {
        self.wait.add(wait, 0.0);
        self.is_measured
    }

    /// The measured queue, if it is long enough to be the one that this limit allows, and no longer than the
    /// requests have taken.
    fn measured_queue(&self, round: Reading) -> Option<f64> {
        let (queue, rate) = (self.wait.get()? - self.idle_wait, self.meter.answers() / round.length);
        let allowed = (QUEUE_SHARE / (1.0 + QUEUE_SHARE) * round.in_flight / rate).max(QUEUE_TIME);
        (OWN_QUEUE * allowed..round.in_flight / rate).contains(&queue).then_some(queue)
    }

    /// How many times greater an unconfirmed capacity may be: two raises after a surge. Without one, the limit
    /// may be all that holds the routes back.
    pub(super) fn uncertainty(&self) -> f64 {
        if self.usual.is_exceeded_by(self.meter.rate) { RAISE * RAISE } else { f64::INFINITY }
    }

    pub(super) fn doubt(&mut self) {
        (self.is_confirmed, self.evidence) = (false, 0.0);
    }

    /// A request has ended, with this `share` of its work done.
    pub(super) fn answer(&mut self, now: f64, route: RouteId, began: f64, share: f64) {
        self.meter.answer(route, now - began, share);
        let has_settled = began >= self.stepped_at && now - self.stepped_at >= self.meter.base;
        let Some(length) = self.began.map(|began| now - began) else {
            if has_settled && self.meter.running <= self.limit {
                self.open(now);
            }
            return;
        };
        let purpose = match self.step {
            _ if self.limit > 2.0 * self.target() => Purpose::Leave,
            Step::Cut | Step::Raise => Purpose::Compare,
            Step::Hold if self.is_confirmed => Purpose::Follow,
            Step::Hold => Purpose::Measure,
        };
        if Reading::of(&self.meter, length, self.limit, self.usual).is_enough(&self.meter, purpose) {
            self.close(now, length);
        }
    }

    fn open(&mut self, now: f64) {
        (self.began, self.ran_empty, self.wait) = (Some(now), false, Mean::default());
        self.meter.open(now);
    }

    fn close(&mut self, now: f64, length: f64) {
        let in_flight = self.meter.close(now, length);
        let mut round = Reading::of(&self.meter, length, in_flight, self.usual);
        // Less than one slot's work with a request always in flight means that the bases are too low.
        if in_flight >= 1.0 && round.work.ln() < -round.error {
            self.meter.scale(round.work.recip());
            round = Reading::of(&self.meter, length, in_flight, self.usual);
        }
        self.rounds += 1;
        let (step, least) = self.learn(round);
        self.last = Reading { stretch: self.meter.stretch(in_flight * length), ..round };
        self.meter.keep();
        if self.step != Step::Raise || step == Step::Raise {
            self.held = self.limit;
        }
        let limit = match (step, self.target()) {
            // A limit goes down only by a cut, which is checked. Small steps would erode it unseen.
            (Step::Hold, target) if (CUT * self.held..self.held).contains(&target) => self.held,
            (Step::Hold, target) => target.max(self.limit / STEEPEST).round(),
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
    fn learn(&mut self, round: Reading) -> (Step, f64) {
        let (change, noise) = (round.change(&self.meter), round.noise());
        let was_short = self.ran_empty && round.in_flight < CUT * self.limit;
        let queue = self.measured_queue(round);
        self.is_measured = queue.is_some();
        match (self.step, queue) {
            // There was too little demand to try this limit.
            _ if was_short && change < noise && !round.is_quicker() => (Step::Hold, 0.0),
            (Step::Cut, _) if change < -noise || self.limit == 1.0 => self.learn_from_loss(round),
            (_, Some(queue)) => self.learn_from_wait(round, queue),
            (Step::Raise, None) => self.learn_from_raise(round),
            (Step::Cut | Step::Hold, None) => (self.follow(round), 0.0),
        }
    }

    /// The bottleneck was full, with a queue of so many seconds.
    fn learn_from_wait(&mut self, round: Reading, queue: f64) -> (Step, f64) {
        self.meter.take_off(queue);
        self.meter.learn_rates(Round::This, round.length, 1.0);
        (self.is_confirmed, self.has_floor, self.evidence) = (true, true, CONVINCING);
        (Step::Hold, 0.0)
    }

    /// A cut has gone below the knee.
    fn learn_from_loss(&mut self, round: Reading) -> (Step, f64) {
        self.idle_wait = self.wait.get().unwrap_or(0.0);
        if round.stretch.ln() > round.error || self.limit == 1.0 {
            self.meter.learn_bases(Round::This);
        }
        let held = if self.held.is_finite() { self.held } else { 0.0 };
        if self.is_confirmed && CUT * self.target() >= held {
            self.doubt();
        }
        (if self.is_confirmed { Step::Hold } else { Step::Raise }, held)
    }

    fn learn_from_raise(&mut self, round: Reading) -> (Step, f64) {
        let last = self.last;
        let gain = (round.work * last.length / self.meter.work(Round::Last)).ln();
        let error = round.error.hypot(last.error);
        let is_surge = self.usual.is_exceeded_by(self.meter.rate);
        let hint = HINT * error * self.usual.precision();
        if gain > hint.clamp(DIFFERENCE, RAISE.ln() / HINT) {
            // Only a gain can raise the bases, so chance gains would add up. Repeated checks ask for more.
            let is_search = self.rounds < CHECK_EVERY && !self.is_confirmed;
            let is_real = if is_search { gain > hint || !is_surge } else { gain > ERRORS * error };
            if last.stretch > 1.0 && is_real {
                self.meter.learn_bases(Round::Last);
            }
            self.meter.learn_rates(Round::This, round.length, 1.0);
            self.doubt();
            self.has_floor = true;
            return (Step::Raise, 0.0);
        }
        self.meter.learn_rates(Round::Last, last.length, 1.0);
        self.meter.learn_rates(Round::This, round.length, round.length / (round.length + last.length));
        // If work fell, something else changed, and the pair proves nothing.
        if gain < -(ERRORS * error).max(SURPRISE) {
            self.doubt();
            return (Step::Hold, self.limit);
        }
        let full = (round.in_flight / last.in_flight).ln().max(0.0);
        self.evidence = (self.evidence + full * (full / 2.0 - gain.max(0.0)) / error.powi(2)).max(0.0);
        self.is_confirmed |= is_surge || self.evidence >= CONVINCING;
        let must_check = self.is_confirmed && !std::mem::replace(&mut self.has_floor, true);
        (if must_check { Step::Cut } else { Step::Hold }, 0.0)
    }

    /// The limit is at or above the knee, as far as is known.
    fn follow(&mut self, round: Reading) -> Step {
        let (change, noise, has_room) =
            (round.change(&self.meter), round.noise(), round.has_room(&self.meter));
        if round.is_quicker() {
            self.meter.learn_bases(Round::This);
        }
        let weight = if change.abs() > noise { 1.0 } else { 1.0 / ROUNDS };
        self.meter.learn_rates(Round::This, round.length, weight);
        if self.is_confirmed && (has_room || change.abs() >= noise.max(SURPRISE)) {
            self.doubt();
        }
        match self.rounds % CHECK_EVERY {
            _ if round.is_quicker() && change < noise && self.step == Step::Cut => Step::Cut,
            _ if !self.is_confirmed => Step::Raise,
            0 => Step::Raise,
            round if self.evidence < SCANT && round % RECHECK_EVERY == 0 => Step::Raise,
            round if round == CHECK_EVERY / 2 => Step::Cut,
            _ => Step::Hold,
        }
    }
}
