//! From what happened to each request, to figures.

use std::{collections::BTreeMap, fmt, time::Duration};

use crate::scenario::Unit;

/// The most that an answer may be delayed and still count towards goodput.
pub const ON_TIME: Duration = Duration::from_millis(200);

/// The client's timer ticks once a millisecond, so some lag is normal. This much is not.
const TOO_MUCH_LAG: Duration = Duration::from_millis(10);

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Outcome {
    Served,
    Refused { reason: Box<str> },
    TimedOut,
    Failed,
    Unsent,
}

/// One request. `due` counts from the start of the run; `lag` and `latency` count from `due`.
#[derive(Clone, Debug)]
pub(crate) struct Record {
    /// An index into the scenario's classes.
    pub class: usize,
    pub scored: bool,
    pub due: Duration,
    pub lag: Duration,
    pub latency: Duration,
    pub cost: Duration,
    pub outcome: Outcome,
}

/// The figures for a set of requests. A percentile of no requests is `None`.
#[derive(Clone, Debug, Default)]
pub struct Score {
    /// Requests that fell due.
    pub offered: usize,
    /// What a perfect shedder would have served of them, in the scenario's unit.
    perfect: f64,
    /// What was served on time, in the same unit.
    achieved: f64,
    /// 200s, however late.
    pub served: usize,
    /// 200s delayed by at most [`ON_TIME`].
    pub on_time: usize,
    /// 503s by `X-Shed-Reason`, or under `unnamed` where they had none.
    pub reasons: BTreeMap<String, usize>,
    /// Requests that the client gave up on.
    pub timeouts: usize,
    /// Broken connections, and statuses other than 200 and 503.
    pub failures: usize,
    /// Requests that the client had no socket for.
    pub unsent: usize,
    /// The median delay of the 200s.
    pub p50: Option<Duration>,
    /// The 99th percentile of the delay of the 200s.
    pub p99: Option<Duration>,
    /// The median latency of the 503s.
    pub time_to_refusal: Option<Duration>,
    /// The 99th percentile of how late the client sent.
    pub client_lag: Option<Duration>,
}

impl Score {
    /// Scores `records`, of which a perfect shedder could have served `most`, in `unit`.
    pub(crate) fn of<'a>(records: impl Iterator<Item = &'a Record>, most: f64, unit: Unit) -> Self {
        let mut score = Self::default();
        let (mut delays, mut refusals, mut lags) = (Vec::new(), Vec::new(), Vec::new());
        for record in records {
            lags.push(record.lag);
            let weight = match unit {
                Unit::Requests => 1.0,
                Unit::Work => record.cost.as_secs_f64(),
            };
            score.perfect += weight;
            match &record.outcome {
                Outcome::Served => {
                    let delay = record.latency.saturating_sub(record.cost);
                    delays.push(delay);
                    if delay <= ON_TIME {
                        score.on_time += 1;
                        score.achieved += weight;
                    }
                }
                Outcome::Refused { reason } => {
                    *score.reasons.entry(reason.to_string()).or_default() += 1;
                    refusals.push(record.latency);
                }
                Outcome::TimedOut => score.timeouts += 1,
                Outcome::Failed => score.failures += 1,
                Outcome::Unsent => score.unsent += 1,
            }
        }
        Self {
            offered: lags.len(),
            perfect: most.min(score.perfect),
            served: delays.len(),
            p50: percentile(&mut delays, 50),
            p99: percentile(&mut delays, 99),
            time_to_refusal: percentile(&mut refusals, 50),
            client_lag: percentile(&mut lags, 99),
            ..score
        }
    }

    /// On-time answers, in percent of what a perfect shedder would have served. It can pass 100
    /// a little, since requests due near the end may be served after it.
    pub fn goodput(&self) -> f64 {
        percent(self.achieved, self.perfect)
    }

    /// 200s, however late, in percent of the requests.
    pub fn served_percent(&self) -> f64 {
        self.share(self.served)
    }

    /// On-time answers, in percent of the requests.
    pub fn on_time_percent(&self) -> f64 {
        self.share(self.on_time)
    }

    /// The number of 503s.
    pub fn refused(&self) -> usize {
        self.reasons.values().sum()
    }

    /// 503s, in percent of the requests.
    pub fn refused_percent(&self) -> f64 {
        self.share(self.refused())
    }

    fn share(&self, requests: usize) -> f64 {
        percent(requests as f64, self.offered as f64)
    }

    /// Whether the client failed to keep its own schedule, which taints the other figures.
    pub fn client_fell_behind(&self) -> bool {
        self.unsent > 0 || self.client_lag > Some(TOO_MUCH_LAG)
    }
}

/// Shows a duration as a number of milliseconds, and its absence as a dash.
#[derive(Clone, Copy, Debug)]
pub struct Millis(pub Option<Duration>);

impl Millis {
    /// The number that is shown.
    pub fn number(self) -> Option<f64> {
        self.0.map(|time| time.as_secs_f64() * 1e3)
    }
}

impl fmt::Display for Millis {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.number() {
            Some(number) => f.pad(&format!("{number:.1}")),
            None => f.pad("-"),
        }
    }
}

fn percent(part: f64, whole: f64) -> f64 {
    if whole > 0.0 { 100.0 * part / whole } else { 0.0 }
}

/// The nearest-rank percentile.
fn percentile(times: &mut [Duration], percent: usize) -> Option<Duration> {
    let index = (times.len() * percent).div_ceil(100).checked_sub(1)?;
    Some(*times.select_nth_unstable(index).1)
}
