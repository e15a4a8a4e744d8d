//! The control laws. Each is plain data with time passed in, in seconds, and knows nothing of
//! threads, runtimes or HTTP. docs/control.md specifies them, in these words:
//!
//! | Word | Meaning |
//! |---|---|
//! | base | a route's mean latency without a queue |
//! | overdue, prompt | clearly slower than the base, and no slower than is typical |
//! | work | answers times their bases, so that work in a second is the number of busy slots |
//! | capacity | the most work that a bottleneck does in a second |
//! | trial | holding newcomers back to see whether a delay is a queue |
//! | round | a time under one limit, over which work is measured |
//! | depth, stretch | how many waits are pending at a named bottleneck, and a time at one depth |
//! | patience | how long a caller waits before it gives up |
//! | stride | how many requests one timed request stands for |

pub(crate) mod backlog;
pub(crate) mod batch;
pub(crate) mod control;
#[cfg(feature = "sysinfo")]
pub(crate) mod cpu;
mod delegation;
pub(crate) mod depth;
mod knee;
pub(crate) mod patience;
pub(crate) mod recent;
mod round;
pub(crate) mod shortfall;
pub(crate) mod stall;
pub(crate) mod throttle;
mod trial;
pub(crate) mod vitals;
pub(crate) mod watch;
mod work;

#[cfg(test)]
mod tests;

pub(crate) type RouteId = u16;

/// How long a caller is taken to wait, unless more is known.
pub(crate) const PATIENCE: f64 = 5.0;
/// A request is overdue after its route's latency plus this share of it, or plus this many seconds.
const MARGIN: f64 = 0.6;
pub(crate) const LEAST_MARGIN: f64 = 0.02;
/// A queue's delay matters to a route once it is this share of that margin.
const FELT: f64 = 0.3;
/// A request is prompt with the same margin over the median, or with this many seconds.
const LEAST_PROMPT_MARGIN: f64 = 0.002;
/// Routes that answer this many times as many as usual have met a surge.
const SURGE: f64 = 1.2;
/// No latency is taken to vary by less than this share of its mean.
const LEAST_DEVIATION: f64 = 0.5;
/// Stands in for a time or a rate of zero, which could not be divided by.
const TINY: f64 = 1e-9;
/// A client's error that took less than this share of the base latency did no work.
const NO_WORK: f64 = 0.25;

fn overdue_after(latency: f64) -> f64 {
    latency + (MARGIN * latency).max(LEAST_MARGIN)
}

/// Under a long tail many requests are not overdue even in a queue, so only typical ones show that
/// there is none: `median = mean / sqrt(1 + variance)`, with the variance relative to the mean's square.
fn prompt_within(mean: f64, variance: f64) -> f64 {
    let median = mean / (1.0 + variance).sqrt();
    median + (MARGIN * median).max(LEAST_PROMPT_MARGIN)
}

/// What is known of a route when it comes under a limit.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Profile {
    /// Its usual latency and that latency's relative variance, from so many samples, and its usual
    /// answers a second.
    base: f64,
    variance: f64,
    samples: f64,
    rate: f64,
    /// How far beyond the base its requests are known to be.
    delay: f64,
    /// When the first of its overdue requests arrived, and the last that was answered promptly.
    onset: f64,
    prompt_at: f64,
    /// Its requests are streams, which may be long only because they are idle.
    may_idle: bool,
}

impl Profile {
    /// For a route that has never answered.
    fn unknown(now: f64, base: f64) -> Self {
        let prompt_at = f64::NEG_INFINITY;
        Self {
            base,
            variance: 0.0,
            samples: 0.0,
            rate: 0.0,
            delay: 0.0,
            onset: now,
            prompt_at,
            may_idle: false,
        }
    }

    /// How many of its requests are usually in flight.
    pub(crate) fn usual(&self) -> f64 {
        self.rate * self.base
    }

    /// Whether a queue of this `delay` would soon make its requests overdue.
    pub(crate) fn would_feel(&self, delay: f64) -> bool {
        delay > FELT * (overdue_after(self.base) - self.base)
    }
}

/// What is usual for several routes together.
#[derive(Clone, Copy, Debug, Default)]
struct Usual {
    rate: f64,
    variance: f64,
}

impl Usual {
    fn of<'a>(profiles: impl Iterator<Item = &'a Profile> + Clone) -> Self {
        let sum = |term: fn(&Profile) -> f64| profiles.clone().map(term).sum::<f64>();
        let variance = sum(|it| it.variance * it.samples) / sum(|it| it.samples).max(1.0);
        Self { rate: sum(|it| it.rate), variance }
    }

    /// Whether answers come at `rate >= SURGE * usual rate`. Then demand has risen, and the old bases
    /// can be trusted. Otherwise the dependency may have changed.
    fn is_exceeded_by(&self, rate: f64) -> bool {
        rate >= SURGE * self.rate
    }

    /// Scales the error of a count of answers, since steady latencies make it vary less than a Poisson
    /// count: `clamp(sqrt(variance), LEAST_DEVIATION, 1)`.
    fn precision(&self) -> f64 {
        self.variance.sqrt().clamp(LEAST_DEVIATION, 1.0)
    }
}

/// How sure a law is of its limit, and so whether the queue may refuse for it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Proof {
    Confirmed,
    /// At this time everyone is let in. Before it, a request is refused only if a capacity that is so many times
    /// greater would not serve it either.
    OnTrial {
        until: f64,
        uncertainty: f64,
    },
    /// Each waiter has its whole patience. The default one begins only once the bottleneck is known to hang.
    Unmeasured {
        hangs_at: f64,
    },
}

impl Proof {
    pub(crate) fn uncertainty(self) -> f64 {
        match self {
            Self::Confirmed => 1.0,
            Self::OnTrial { uncertainty, .. } => uncertainty,
            Self::Unmeasured { .. } => f64::INFINITY,
        }
    }
}

/// Why a route is released from a limit.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Finding {
    /// Its newcomers were answered promptly while the older requests were still there.
    Overtaken,
    /// Holding requests back made none quicker.
    NoQueue,
    /// Nothing was answered.
    NoAnswer,
    /// Its requests wait in another service's queue.
    Delegated,
    /// The queue is keeping up. These are the latency without it, and the wait that it still has.
    Level { base: f64, wait: f64 },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Outcome {
    Served,
    /// The client was at fault.
    Rejected,
    /// The service was.
    Failed,
    /// It ended without a response.
    Abandoned,
    /// Its latency says nothing, as it was held back by a named bottleneck or by its reader.
    Withdrawn,
}

/// One timed request.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Sample {
    pub(crate) began: f64,
    pub(crate) latency: f64,
    /// How many requests it stands for.
    pub(crate) stride: u32,
    pub(crate) outcome: Outcome,
    /// How many frames it has given, if it is a stream.
    pub(crate) frames: u32,
}

impl Sample {
    /// A rejection that did the work, such as a 404 from a query, is an answer like any other.
    fn outcome_beside(&self, base: f64) -> Outcome {
        match self.outcome {
            Outcome::Rejected if base > 0.0 && self.latency >= NO_WORK * base => Outcome::Served,
            outcome => outcome,
        }
    }
}

/// An exponentially weighted mean, which weights its first few values equally.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Mean {
    value: f64,
    count: f64,
}

impl Mean {
    /// One that is past its first few values.
    fn settled(value: f64) -> Self {
        Self { value, count: f64::from(u16::MAX) }
    }

    /// Gives the value at least this share of the mean.
    pub(crate) fn add(&mut self, value: f64, share: f64) {
        self.count += 1.0;
        self.value += (value - self.value) * share.max(1.0 / self.count);
    }

    pub(crate) fn get(&self) -> Option<f64> {
        (self.count > 0.0).then_some(self.value)
    }

    fn count(&self) -> f64 {
        self.count
    }
}

/// Nanoseconds, which can be ordered.
pub(crate) fn ticks(seconds: f64) -> i64 {
    (seconds * 1e9) as i64
}
