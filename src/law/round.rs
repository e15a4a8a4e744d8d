//! What one round under a limit shows, and how long it must last. Times are in seconds.
//!
//! Work is compared by its logarithm, whose standard error is
//!
//! `error = max(1, standard deviation of latency / mean latency) / sqrt(answers)`

use super::Usual;
use super::work::Meter;

/// Work differs if it does by this many errors, and by at least this much.
pub(super) const ERRORS: f64 = 2.5;
pub(super) const DIFFERENCE: f64 = 0.1;
/// Fewer errors are enough where the worst that can follow is a raise.
pub(super) const HINT: f64 = 1.5;
/// More are needed to end a round early, because that is asked at every answer.
const ERRORS_TO_STOP: f64 = 4.0;
/// Requests are quicker than their bases if they are by this many errors.
const ERRORS_QUICKER: f64 = 2.0;
/// Nothing queues if latency is within this share of the bases.
const NO_QUEUE: f64 = 0.08;
/// A round that is compared with another lasts for this many of its own latencies. A shorter one is
/// misled by answers that come in batches.
const LATENCIES_TO_COMPARE: f64 = 3.0;

/// A least length, in answers, in base latencies and in seconds.
struct Length {
    answers: f64,
    bases: f64,
    seconds: f64,
}

const SHORTEST: Length = Length { answers: 12.0, bases: 2.0, seconds: 0.05 };
/// Unless it shows a difference sooner. The second is for a round that others are waiting on.
const ENOUGH: Length = Length { answers: 100.0, ..SHORTEST };
const ENOUGH_TO_ASK: Length = Length { answers: 24.0, bases: 6.0, seconds: 0.7 };

/// What a round is for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Purpose {
    /// To keep a confirmed capacity up to date.
    Follow,
    /// To be the lower half of a pair.
    Measure,
    /// To be the other half.
    Compare,
    /// Only to get away from a limit that is far too high.
    Leave,
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Reading {
    pub(super) length: f64,
    pub(super) in_flight: f64,
    /// In a second.
    pub(super) work: f64,
    pub(super) error: f64,
    /// Latency over base.
    pub(super) stretch: f64,
}

impl Reading {
    /// The meter's round so far.
    pub(super) fn of(meter: &Meter, length: f64, in_flight: f64, usual: Usual) -> Self {
        let (work, error) = (meter.done / length, (meter.base / meter.done * usual.variance.max(1.0)).sqrt());
        Self { length, in_flight, work, error, stretch: in_flight / work }
    }

    /// How its work compares with the capacity.
    pub(super) fn change(&self, meter: &Meter) -> f64 {
        (self.work / meter.capacity).ln()
    }

    /// The least change that is not chance.
    pub(super) fn noise(&self) -> f64 {
        (ERRORS * self.error).max(DIFFERENCE)
    }

    pub(super) fn is_quicker(&self) -> bool {
        self.stretch.ln() < -ERRORS_QUICKER * self.error
    }

    /// Whether the queue has gone from the bottleneck because its capacity has risen.
    pub(super) fn has_room(&self, meter: &Meter) -> bool {
        self.stretch.ln() < NO_QUEUE && self.change(meter) > HINT * self.error
    }

    pub(super) fn is_enough(&self, meter: &Meter, purpose: Purpose) -> bool {
        let (answers, bases) = (meter.done / meter.base, self.length / meter.base);
        let lasts =
            |least: Length| answers >= least.answers && bases >= least.bases && self.length >= least.seconds;
        let is_clear = || lasts(ENOUGH) || self.change(meter).abs() > ERRORS_TO_STOP * self.error;
        lasts(SHORTEST)
            && match purpose {
                Purpose::Follow => is_clear() || self.has_room(meter),
                Purpose::Measure => is_clear() || self.has_room(meter) || lasts(ENOUGH_TO_ASK),
                Purpose::Compare => {
                    bases >= LATENCIES_TO_COMPARE * self.stretch && (is_clear() || lasts(ENOUGH_TO_ASK))
                }
                Purpose::Leave => true,
            }
    }
}
