//! Reports to the `metrics` recorder: counters as things happen, and gauges once a second.

use super::{Observer, Snapshot};
use crate::request::RouteId;
use crate::signal::{Sampler, Singleton};
use crate::util::{Stripes, lock};
use crate::{Priority, Reason};
use metrics::{Counter, Label, Unit, counter, describe_counter, describe_gauge, gauge};
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

const ADMITTED: &str = "tower_shed_admitted_total";
const DEGRADED: &str = "tower_shed_degraded_total";
const REFUSED: &str = "tower_shed_refused_total";
const WOULD_REFUSE: &str = "tower_shed_would_refuse_total";
const WOULD_HOLD: &str = "tower_shed_would_hold_total";
const CANCELLED: &str = "tower_shed_cancelled_total";
const PRESSURE: &str = "tower_shed_gauge_ratio";

const COUNTERS: [(&str, &str); 6] = [
    (ADMITTED, "Requests passed to the inner service"),
    (DEGRADED, "Requests answered in degraded mode"),
    (REFUSED, "Requests refused before their handler started"),
    (WOULD_REFUSE, "Requests admitted only because the layer was observing"),
    (WOULD_HOLD, "Requests started at once only because the layer was observing"),
    (CANCELLED, "Requests cancelled because their deadline passed while they ran"),
];

/// How the readings of layers with one name are combined.
type Merge = fn(f64, f64) -> f64;
const SUM: Merge = |a, b| a + b;
const GREATEST: Merge = f64::max;

/// A gauge's name, its description, and how to merge and read it.
type Reading = (&'static str, &'static str, Merge, fn(&Snapshot) -> Option<f64>);

const GAUGES: [Reading; 9] = [
    ("tower_shed_in_flight", "Admitted requests that have not ended", SUM, |s| Some(s.in_flight as f64)),
    ("tower_shed_queued", "Requests that wait in a queue", SUM, |s| Some(s.queued as f64)),
    ("tower_shed_queue_wait_seconds", "The longest current wait", GREATEST, |s| {
        Some(s.queue_wait.as_secs_f64())
    }),
    ("tower_shed_limit", "The fixed limit", SUM, |s| Some(s.limit? as f64)),
    ("tower_shed_adaptive_limit", "The adaptive limits in force, or 0", SUM, |s| {
        s.ceiling.map(|_| s.adaptive_limit.unwrap_or(0) as f64)
    }),
    ("tower_shed_runtime_delay_seconds", "The longest current wait for the runtime", GREATEST, |s| {
        Some(s.runtime_delay?.as_secs_f64())
    }),
    ("tower_shed_cpu_ratio", "CPU use as a share of the allowance", GREATEST, |s| s.cpu),
    ("tower_shed_cpu_allowance", "CPUs that the process may use", GREATEST, |s| s.cpu_allowance),
    ("tower_shed_ramp_ratio", "The share that slow start admits", GREATEST, |s| s.ramp_share),
];

/// A metric's name, its layer, and for a pressure, the gauge's own name.
type Series = (&'static str, &'static str, Option<&'static str>);

type Upgrade = Box<dyn Fn() -> Option<Stripes<Observer>> + Send>;

/// One thread for all layers, from the first request until the last layer is dropped.
pub(super) struct Publisher {
    layers: Arc<Mutex<Vec<Upgrade>>>,
    _sampler: Sampler,
}

impl Publisher {
    fn start() -> Self {
        let layers = Arc::<Mutex<Vec<Upgrade>>>::default();
        let shared = layers.clone();
        let mut published = BTreeMap::new();
        let job = move || {
            let mut alive = Vec::new();
            lock(&shared).retain(|upgrade| upgrade().map(|observer| alive.push(observer)).is_some());
            let values = merge(alive.iter().map(Stripes::readings));
            // A recorder cannot forget a gauge, so one that is now unknown says so.
            let unknown = published.keys().filter(|series| !values.contains_key(series));
            unknown.for_each(|&series| publish(series, f64::NAN));
            values.iter().for_each(|(&series, &value)| publish(series, value));
            published = values;
        };
        Self { layers, _sampler: Sampler::start("metrics", Duration::from_secs(1), job) }
    }
}

fn merge(snapshots: impl Iterator<Item = Snapshot>) -> BTreeMap<Series, f64> {
    let mut values = BTreeMap::new();
    let mut add = |series, value, merge: Merge| {
        values.entry(series).and_modify(|merged| *merged = merge(*merged, value)).or_insert(value);
    };
    for snapshot in snapshots {
        for (name, _, merge, read) in GAUGES {
            read(&snapshot).into_iter().for_each(|value| add((name, snapshot.layer, None), value, merge));
        }
        for (&gauge, &value) in &snapshot.gauges {
            add((PRESSURE, snapshot.layer, Some(gauge)), value, GREATEST);
        }
    }
    values
}

fn publish((name, layer, gauge): Series, value: f64) {
    let labels =
        [Label::new("layer", layer)].into_iter().chain(gauge.map(|gauge| Label::new("gauge", gauge)));
    gauge!(name, labels.collect::<Vec<_>>()).set(value);
}

fn labels(observer: &Stripes<Observer>, route: RouteId, tier: Priority) -> Vec<Label> {
    observer.publisher.get_or_init(|| {
        static PUBLISHER: Singleton<Publisher> = Singleton::new();
        COUNTERS.into_iter().for_each(|(name, text)| describe_counter!(name, Unit::Count, text));
        GAUGES.into_iter().for_each(|(name, text, ..)| describe_gauge!(name, text));
        describe_gauge!(PRESSURE, "A gauge's share of its capacity");
        let publisher = PUBLISHER.get(Publisher::start);
        lock(&publisher.layers).push(Box::new(observer.downgrade()));
        publisher
    });
    request_labels(observer, route, tier)
}

fn request_labels(observer: &Observer, route: RouteId, tier: Priority) -> Vec<Label> {
    let route = observer.routes.name(route).to_owned();
    vec![Label::new("layer", observer.name()), Label::new("route", route), Label::new("tier", tier.as_str())]
}

/// The counter is kept, so that admitting neither allocates nor searches the registry.
#[inline]
pub(super) fn admitted(
    observer: &Stripes<Observer>,
    kept: &OnceLock<Counter>,
    route: RouteId,
    tier: Priority,
) {
    kept.get_or_init(|| counter!(ADMITTED, labels(observer, route, tier))).increment(1);
}

pub(super) fn refused(
    observer: &Stripes<Observer>,
    route: RouteId,
    tier: Priority,
    reason: Reason,
    enforced: bool,
) {
    let mut labels = labels(observer, route, tier);
    labels.push(Label::new("reason", reason.as_str()));
    counter!(if enforced { REFUSED } else { WOULD_REFUSE }, labels).increment(1);
}

pub(super) fn degraded(observer: &Observer, route: RouteId, tier: Priority) {
    counter!(DEGRADED, request_labels(observer, route, tier)).increment(1);
}

pub(super) fn would_hold(observer: &Observer, route: RouteId, tier: Priority) {
    counter!(WOULD_HOLD, request_labels(observer, route, tier)).increment(1);
}

pub(super) fn cancelled(observer: &Observer) {
    counter!(CANCELLED, "layer" => observer.name()).increment(1);
}
