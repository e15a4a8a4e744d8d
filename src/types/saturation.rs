//! The parts of a [`Snapshot`](super::Snapshot) that say why requests wait. Rates are a second, over the last 4 to 5
//! seconds.

#[cfg(feature = "serde")]
use super::snapshot::seconds;
use crate::law::RouteId;
use std::time::Duration;

/// Something that a queue waits for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize), serde(rename_all = "snake_case"))]
#[non_exhaustive]
pub enum Resource {
    /// The async runtime's threads.
    Runtime,
    /// Whatever some routes wait for, which has this adaptive limit.
    Dependency(usize),
    /// A fixed limit of this size.
    FixedLimit(usize),
    /// The [`Bottleneck`](crate::Bottleneck) or [`CpuBottleneck`](crate::CpuBottleneck) of this name.
    Bottleneck(&'static str),
    /// A listener's handshakes.
    Handshakes,
}

/// A queue that is not keeping up.
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct Saturation {
    /// What it waits for.
    pub resource: Resource,
    /// How many wait.
    pub queued: usize,
    /// How long the oldest of them has.
    #[cfg_attr(feature = "serde", serde(serialize_with = "seconds"))]
    pub queue_wait: Duration,
    /// The demand, in requests a second.
    pub asked: f64,
    /// The measured capacity, in requests a second.
    pub served: f64,
    /// Requests a second that were refused, or whose callers gave up.
    pub lost: f64,
    /// The demand over the capacity, in slot time. `None` while nothing is served.
    pub load: Option<f64>,
    /// The ten routes that ask for most slot time, largest first. Empty if other layers use the queue too.
    pub routes: Vec<User>,
    /// The same for callers, under [`fair_by`](crate::GateLayer::fair_by), or for a listener's peers.
    pub callers: Vec<User>,
    /// The one layer that can name them.
    #[cfg_attr(feature = "serde", serde(skip))]
    pub(crate) layer: Option<usize>,
}

/// One route's or caller's part in a [`Saturation`].
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct User {
    /// A caller has a number that stands for its key, unless you have asked for [names](crate::GateLayer::name_callers).
    pub name: String,
    /// Its share of the slot time that is asked for.
    pub share_of_demand: f64,
    /// Its share of the slot time that is served.
    pub share_of_use: f64,
    /// Its requests a second.
    pub asked: f64,
    /// Of those, served.
    pub served: f64,
    /// Of those, refused or given up.
    pub lost: f64,
    /// The slot time of one.
    #[cfg_attr(feature = "serde", serde(serialize_with = "seconds"))]
    pub cost: Duration,
    #[cfg_attr(feature = "serde", serde(skip))]
    pub(crate) id: u64,
}

/// A change of an adaptive limit.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct LimitChange {
    /// How long before the snapshot.
    #[cfg_attr(feature = "serde", serde(serialize_with = "seconds"))]
    pub ago: Duration,
    /// The new limit, or `None` if the routes were released from it.
    pub limit: Option<usize>,
    /// Why.
    pub cause: LimitCause,
    /// Up to ten of the routes.
    pub routes: Vec<String>,
    #[cfg_attr(feature = "serde", serde(skip))]
    pub(crate) route_ids: Vec<RouteId>,
}

/// Why an adaptive limit has changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize), serde(rename_all = "snake_case"))]
#[non_exhaustive]
pub enum LimitCause {
    /// Routes have slowed, and a trial is to show whether that is a queue.
    Trial,
    /// Holding requests back made the rest quicker.
    QueueFound,
    /// It is raised, to see whether more is served.
    Raise,
    /// It is cut, to see whether less is served.
    Cut,
    /// It follows the measured capacity.
    Capacity,
    /// Released: holding requests back made none quicker, or new ones overtook the slow ones.
    NoQueue,
    /// Released: nothing was answered.
    NoAnswer,
    /// Released: the queue is in another service.
    Delegated,
    /// Released: the queue keeps up.
    KeptUp,
}

impl LimitCause {
    pub(crate) const ALL: [Self; 9] = [
        Self::Trial,
        Self::QueueFound,
        Self::Raise,
        Self::Cut,
        Self::Capacity,
        Self::NoQueue,
        Self::NoAnswer,
        Self::Delegated,
        Self::KeptUp,
    ];

    /// The name used in labels.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Trial => "trial",
            Self::QueueFound => "queue_found",
            Self::Raise => "raise",
            Self::Cut => "cut",
            Self::Capacity => "capacity",
            Self::NoQueue => "no_queue",
            Self::NoAnswer => "no_answer",
            Self::Delegated => "delegated",
            Self::KeptUp => "kept_up",
        }
    }
}

/// How long requests have waited in a layer's queues, however that ended. Those that never waited are not in it.
#[derive(Clone, Debug, Default, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct WaitHistogram {
    /// Rising bounds in seconds, each with the number of waits that were no longer.
    pub buckets: Vec<(f64, u64)>,
    /// The number of all waits.
    pub count: u64,
    /// Their sum.
    #[cfg_attr(feature = "serde", serde(serialize_with = "seconds"))]
    pub sum: Duration,
}
