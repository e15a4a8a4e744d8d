use super::{LimitChange, Reason, Saturation, WaitHistogram};
use crate::law::RouteId;
use std::collections::BTreeMap;
use std::time::Duration;

/// A layer's state at one moment. A reading is `None` if the layer has no part that takes it.
///
/// With the `serde` feature it is serializable, with durations in seconds.
#[derive(Clone, Debug, Default)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct Snapshot {
    /// The layer's name.
    pub layer: &'static str,
    /// Whether it is switched on.
    pub enabled: bool,
    /// Whether it only counts what it would refuse.
    pub observe_only: bool,
    /// Whether it fails readiness, in order to stop.
    pub lame_duck: bool,
    /// Whether it refuses all new requests.
    pub draining: bool,
    /// Whether a test has [forced](crate::Handle::force) its decisions.
    pub forced: bool,
    /// Admitted requests whose response has not ended, and slots that handlers have kept.
    pub in_flight: usize,
    /// The fixed limit.
    pub limit: Option<usize>,
    /// How much of it is taken, if requests have a [`cost`](crate::ConcurrencyLayer::cost).
    pub cost_in_flight: Option<usize>,
    /// The sum of the adaptive limits in force. `None` while every route is unlimited.
    pub adaptive_limit: Option<usize>,
    /// The adaptive limit's ceiling on requests that await a response head.
    pub ceiling: Option<usize>,
    /// Requests that wait in a queue.
    pub queued: usize,
    /// How long the oldest of them has waited.
    #[cfg_attr(feature = "serde", serde(serialize_with = "seconds"))]
    pub queue_wait: Duration,
    /// The longest current wait for the runtime.
    #[cfg_attr(feature = "serde", serde(serialize_with = "optional_seconds"))]
    pub runtime_delay: Option<Duration>,
    /// CPU use, as a share of the allowance.
    pub cpu: Option<f64>,
    /// How many CPUs the process may use.
    pub cpu_allowance: Option<f64>,
    /// Each gauge's share of its capacity, by its refusal reason. Of several, the greatest.
    pub gauges: BTreeMap<&'static str, f64>,
    /// The share that the slow-start ramp admits.
    pub ramp_share: Option<f64>,
    /// Requests cancelled because their deadline passed while they ran.
    pub cancelled: u64,
    /// Counts since the layer was made. Probes are not counted.
    pub total: Counts,
    /// The same, by tier.
    pub tiers: BTreeMap<&'static str, Counts>,
    /// The same, by route. Requests without a route of their own are under `other`.
    pub routes: BTreeMap<String, RouteSnapshot>,
    /// The named bottlenecks of the whole process.
    pub bottlenecks: BTreeMap<&'static str, BottleneckSnapshot>,
    /// The connections of its [listeners](crate::GateLayer::listener), once it has had one.
    pub connections: Option<ConnectionSnapshot>,
    /// The queues that are not keeping up, the worst first.
    pub saturated: Vec<Saturation>,
    /// The waits in its queues since it was made.
    pub waits: WaitHistogram,
    /// The last 64 changes of its adaptive limits, the oldest first.
    pub limit_history: Vec<LimitChange>,
    /// How many there have been in all, by [cause](crate::LimitCause::as_str).
    pub limit_changes: BTreeMap<&'static str, u64>,
    /// The routes, until their names are put to them.
    #[cfg_attr(feature = "serde", serde(skip))]
    pub(crate) by_route: BTreeMap<RouteId, RouteSnapshot>,
    /// Whether what takes long to gather is wanted.
    #[cfg_attr(feature = "serde", serde(skip))]
    pub(crate) is_detailed: bool,
}

impl Snapshot {
    pub(crate) fn add_gauge(&mut self, reason: Reason, pressure: Option<f64>) {
        if let Some(pressure) = pressure {
            let greatest = self.gauges.entry(reason.as_str()).or_insert(pressure);
            *greatest = greatest.max(pressure);
        }
    }
}

/// One route in a [`Snapshot`].
///
/// Its latencies, its slot time and its number in flight come from the adaptive limit, which times a sample of its
/// requests. What is *recent* is over the last 4 to 5 seconds.
#[derive(Clone, Debug, Default, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct RouteSnapshot {
    /// Its adaptive limit, which routes behind one bottleneck share. `None` while it is unlimited.
    pub limit: Option<usize>,
    /// Its requests that are being worked on.
    pub in_flight: usize,
    /// The time that all its requests have been worked on. A wait in the layer's queues is left out, and one at a
    /// pool inside the handler is not.
    #[cfg_attr(feature = "serde", serde(serialize_with = "seconds"))]
    pub slot_time: Duration,
    /// Its usual latency.
    #[cfg_attr(feature = "serde", serde(serialize_with = "optional_seconds"))]
    pub base_latency: Option<Duration>,
    /// The mean latency of its recent answers, without their waits in the layer's queues.
    #[cfg_attr(feature = "serde", serde(serialize_with = "optional_seconds"))]
    pub latency: Option<Duration>,
    /// For how long its answers have all been far too late, or have not come.
    #[cfg_attr(feature = "serde", serde(serialize_with = "optional_seconds"))]
    pub stuck_for: Option<Duration>,
    /// Its usual answers a second.
    pub usual_rate: f64,
    /// Its recent admissions a second.
    pub admitted_rate: f64,
    /// Its recent refusals a second, with those that a bottleneck has made or that were only counted.
    pub refused_rate: f64,
    /// Their reasons, of which `overloaded` is a bottleneck's.
    pub refusal_reasons: Vec<&'static str>,
    #[cfg_attr(feature = "serde", serde(skip))]
    pub(crate) trouble: Option<Trouble>,
    /// How many older ones were in flight at its last prompt answer, if it is stuck.
    #[cfg_attr(feature = "serde", serde(skip))]
    pub(crate) overtaken: f64,
    /// How long ago it last admitted a request whose answer was not overdue.
    #[cfg_attr(feature = "serde", serde(skip))]
    pub(crate) untroubled_ago: Option<Duration>,
    /// What happened to its requests.
    #[cfg_attr(feature = "serde", serde(flatten))]
    pub counts: Counts,
}

/// How a route's recent requests are far too late.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Trouble {
    /// On average so many have been in flight while later ones were answered.
    Slow { hanging: f64 },
    /// Almost none has ended.
    Hung,
}

// Its rates are never NaN.
impl Eq for RouteSnapshot {}

/// One named bottleneck in a [`Snapshot`].
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct BottleneckSnapshot {
    /// Waits that are pending at the bottleneck itself, or jobs that are running.
    pub pending: usize,
    /// Those that are held back in its queue.
    pub queued: usize,
    /// How long the oldest of them has waited.
    #[cfg_attr(feature = "serde", serde(serialize_with = "seconds"))]
    pub queue_wait: Duration,
    /// Waits that have had their turn, since it was made.
    pub served: u64,
    /// Waits that it has refused.
    pub refused: u64,
}

/// The connections in a [`Snapshot`]. Counts are since the layer was made.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct ConnectionSnapshot {
    /// Those that the server has.
    pub open: usize,
    /// The number at which idle ones are closed. Of several listeners, the greatest.
    pub limit: usize,
    /// Those that wait for their handshake, or for room.
    pub waiting: usize,
    /// The longest current wait for a handshake.
    #[cfg_attr(feature = "serde", serde(serialize_with = "seconds"))]
    pub wait: Duration,
    /// How long the server computes for a handshake.
    #[cfg_attr(feature = "serde", serde(serialize_with = "seconds"))]
    pub handshake: Duration,
    /// Handed to the server.
    pub accepted: u64,
    /// Closed before their handshake, by the listener or by a client that gave up.
    pub refused: u64,
    /// Closed while idle, or when asked to, for room or for a drain.
    pub evicted: u64,
    /// Times that accepting failed, for lack of descriptors or memory.
    pub accept_errors: u64,
}

/// What happened to requests.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct Counts {
    /// Passed to the inner service.
    pub admitted: u64,
    /// Of those, answered in degraded mode.
    pub degraded: u64,
    /// Of those, told [`Overloaded`](crate::Overloaded) by a bottleneck.
    pub overloaded: u64,
    /// Refused, by reason.
    pub refused: BTreeMap<&'static str, u64>,
    /// Admitted only because the layer was observing, by reason.
    pub would_refuse: BTreeMap<&'static str, u64>,
    /// Started at once only because the layer was observing. They would have waited in a queue.
    pub would_hold: u64,
}

impl Counts {
    /// Refused for any reason.
    pub fn total_refused(&self) -> u64 {
        self.refused.values().sum()
    }

    pub(crate) fn add(&mut self, other: &Self) {
        self.admitted += other.admitted;
        self.degraded += other.degraded;
        self.overloaded += other.overloaded;
        self.would_hold += other.would_hold;
        for (ours, theirs) in
            [(&mut self.refused, &other.refused), (&mut self.would_refuse, &other.would_refuse)]
        {
            for (reason, count) in theirs {
                *ours.entry(reason).or_default() += count;
            }
        }
    }
}

#[cfg(feature = "serde")]
pub(super) fn seconds<S: serde::Serializer>(duration: &Duration, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_f64(duration.as_secs_f64())
}

#[cfg(feature = "serde")]
fn optional_seconds<S: serde::Serializer>(
    duration: &Option<Duration>,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    serde::Serialize::serialize(&duration.map(|duration| duration.as_secs_f64()), serializer)
}
