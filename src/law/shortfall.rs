//! Guesses the share of a route's requests that a limit would refuse, when none may be tried. Times
//! are in seconds.
//!
//! A queue shows as latency that rises from block to block while answers fall short of arrivals and
//! do not rise. It would be refusing once callers leave or wait beyond their patience, and then
//!
//! `shortfall = 1 - answers / arrivals`

use super::{Outcome, PATIENCE, Sample};

/// A block lasts at least this many seconds, and has at least this many timed arrivals.
const BLOCK: (f64, u32) = (0.25, 16);
/// A figure has risen if it has by this factor.
const RISE: f64 = 1.15;
/// Latency must rise in this many blocks. A slower dependency gives one step.
const STEPS: u32 = 2;

#[derive(Clone, Copy, Debug, Default)]
struct Block {
    timed: u32,
    arrivals: f64,
    answers: f64,
    latency: f64,
    abandoned: f64,
}

#[derive(Debug, Default)]
pub(crate) struct Shortfall {
    began: Option<f64>,
    block: Block,
    /// The mean latency and the answers a second of the block before.
    last: (f64, f64),
    steps: u32,
    share: f64,
}

impl Shortfall {
    /// A timed request, which stands for `stride`, arrives. Gives the share.
    pub(crate) fn begin(&mut self, now: f64, stride: u32) -> f64 {
        let length = now - *self.began.get_or_insert(now);
        if length >= BLOCK.0 && self.block.timed >= BLOCK.1 {
            let Block { arrivals, answers, latency, abandoned, .. } = std::mem::take(&mut self.block);
            let (latency, rate) = (latency / answers.max(1.0), answers / length);
            let (last_latency, last_rate) = std::mem::replace(&mut self.last, (latency, rate));
            let has_stepped = latency > RISE * last_latency && rate < RISE * last_rate;
            self.steps = if RISE * answers < arrivals { self.steps + u32::from(has_stepped) } else { 0 };
            let is_refusing =
                self.steps >= STEPS && (latency > PATIENCE || abandoned > (RISE - 1.0) * answers);
            (self.share, self.began) = (if is_refusing { 1.0 - answers / arrivals } else { 0.0 }, Some(now));
        }
        self.block.timed += 1;
        self.block.arrivals += f64::from(stride);
        self.share
    }

    pub(crate) fn end(&mut self, Sample { latency, stride, outcome, .. }: Sample) {
        let stride = f64::from(stride);
        if outcome == Outcome::Abandoned {
            self.block.abandoned += stride;
        } else {
            self.block.answers += stride;
            self.block.latency += stride * latency;
        }
    }
}
