//! Reports to the `metrics` recorder: counters as things happen, and gauges once a second.

mod gauges;
mod kept;
mod publisher;
mod recorders;

pub(super) use publisher::Publisher;

use super::{ConnectionEvent, Observer};
use crate::law::RouteId;
use crate::types::{Priority, Reason};
use crate::util::Stripes;
use kept::KeptCounter;
use recorders::{Label, RECORDERS};
use std::sync::{Arc, OnceLock};

/// A counter that is looked up once, so that counting neither allocates nor searches the registry.
pub(super) type Kept = OnceLock<Arc<KeptCounter>>;

const ADMITTED: &str = "tower_shed_admitted_total";
const DEGRADED: &str = "tower_shed_degraded_total";
const OVERLOADED: &str = "tower_shed_overloaded_total";
const BOTTLENECK_REFUSED: &str = "tower_shed_bottleneck_refused_total";
const CLIENT_REFUSED: &str = "tower_shed_client_refused_total";
const CLIENT_RETRIED: &str = "tower_shed_client_retried_total";
const REFUSED: &str = "tower_shed_refused_total";
const WOULD_REFUSE: &str = "tower_shed_would_refuse_total";
const WOULD_HOLD: &str = "tower_shed_would_hold_total";
const CANCELLED: &str = "tower_shed_cancelled_total";

/// By [`ConnectionEvent`].
const CONNECTIONS: [&str; 4] = [
    "tower_shed_connections_accepted_total",
    "tower_shed_connections_refused_total",
    "tower_shed_connections_evicted_total",
    "tower_shed_accept_errors_total",
];

const COUNTERS: [(&str, &str); 14] = [
    (CONNECTIONS[0], "Connections handed to the server"),
    (CONNECTIONS[1], "Connections closed before their handshake"),
    (CONNECTIONS[2], "Idle connections closed for room or for a drain"),
    (CONNECTIONS[3], "Times that accepting failed for lack of descriptors or memory"),
    (ADMITTED, "Requests passed to the inner service"),
    (DEGRADED, "Requests answered in degraded mode"),
    (OVERLOADED, "Requests that were admitted, and then refused by a bottleneck"),
    (BOTTLENECK_REFUSED, "Waits that a bottleneck has refused"),
    (CLIENT_REFUSED, "Calls that a client did not send"),
    (CLIENT_RETRIED, "Requests that a client sent again"),
    (REFUSED, "Requests refused before their handler started"),
    (WOULD_REFUSE, "Requests admitted only because the layer was observing"),
    (WOULD_HOLD, "Requests started at once only because the layer was observing"),
    (CANCELLED, "Requests cancelled because their deadline passed while they ran"),
];

/// A layer's gauges are published from its first request on.
fn publisher(observer: &Stripes<Observer>) -> &Publisher {
    observer.publisher.get_or_init(|| {
        for recorder in RECORDERS {
            COUNTERS.into_iter().for_each(|(name, text)| recorder.describe_counter(name, text));
        }
        gauges::describe();
        Publisher::watching(observer)
    })
}

fn labels(observer: &Observer, route: RouteId, tier: Priority) -> [Label; 3] {
    let route = observer.routes.name(route).to_owned();
    [("layer", observer.name().into()), ("route", route.into()), ("tier", tier.as_str().into())]
}

fn count(name: &'static str, labels: &[Label]) {
    RECORDERS.iter().for_each(|recorder| recorder.count(name, labels));
}

pub(super) fn admitted(observer: &Stripes<Observer>, kept: &Kept, route: RouteId, tier: Priority) {
    let keep = || publisher(observer).keep(KeptCounter::new(ADMITTED, labels(observer, route, tier).into()));
    kept.get_or_init(keep).increment();
}

pub(super) fn refused(
    observer: &Stripes<Observer>,
    kept: &Kept,
    route: RouteId,
    tier: Priority,
    reason: Reason,
    enforced: bool,
) {
    let keep = || {
        let labels = labels(observer, route, tier).into_iter().chain([("reason", reason.as_str().into())]);
        publisher(observer)
            .keep(KeptCounter::new(if enforced { REFUSED } else { WOULD_REFUSE }, labels.collect()))
    };
    kept.get_or_init(keep).increment();
}

pub(super) fn connection(observer: &Stripes<Observer>, event: ConnectionEvent) {
    let counter = || KeptCounter::new(CONNECTIONS[event as usize], vec![("layer", observer.name().into())]);
    observer.connection_counters[event as usize]
        .get_or_init(|| publisher(observer).keep(counter()))
        .increment();
}

pub(super) fn degraded(observer: &Observer, route: RouteId, tier: Priority) {
    count(DEGRADED, &labels(observer, route, tier));
}

pub(super) fn overloaded(observer: &Observer, route: RouteId, tier: Priority) {
    count(OVERLOADED, &labels(observer, route, tier));
}

pub(super) fn bottleneck_refused(name: &'static str) {
    count(BOTTLENECK_REFUSED, &[("bottleneck", name.into())]);
}

pub(crate) fn client_refused(reason: Reason) {
    count(CLIENT_REFUSED, &[("reason", reason.as_str().into())]);
}

pub(crate) fn client_retried() {
    count(CLIENT_RETRIED, &[]);
}

pub(super) fn would_hold(observer: &Observer, route: RouteId, tier: Priority) {
    count(WOULD_HOLD, &labels(observer, route, tier));
}

pub(super) fn cancelled(observer: &Observer) {
    count(CANCELLED, &[("layer", observer.name().into())]);
}
