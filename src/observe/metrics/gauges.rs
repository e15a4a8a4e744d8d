//! Turns the layers' snapshots into gauges, and into the counters that requests do not add to themselves.

use super::recorders::{Label, RECORDERS};
use crate::observe::named;
use crate::types::{BottleneckSnapshot, RouteSnapshot, Snapshot};
use std::collections::BTreeMap;

const PRESSURE: &str = "tower_shed_gauge_ratio";
/// A counter holds only whole numbers.
const SLOT_TIME: &str = "tower_shed_route_slot_milliseconds_total";
/// An exporter makes a summary of a histogram unless it is given buckets, so each bucket is a counter.
const WAITS: &str = "tower_shed_wait_seconds_bucket";
const LIMIT_CHANGES: &str = "tower_shed_limit_changes_total";
const COUNTERS: [&str; 3] = [SLOT_TIME, WAITS, LIMIT_CHANGES];

/// How the readings of layers with one name are combined.
type Merge = fn(f64, f64) -> f64;
const SUM: Merge = |a, b| a + b;
const GREATEST: Merge = f64::max;

/// A gauge's name, its description, and how to merge and read it.
type Reading<T = Snapshot> = (&'static str, &'static str, Merge, fn(&T) -> Option<f64>);

const GAUGES: [Reading; 14] = [
    ("tower_shed_in_flight", "Admitted requests that have not ended", SUM, |s| Some(s.in_flight as f64)),
    ("tower_shed_queued", "Requests that wait in a queue", SUM, |s| Some(s.queued as f64)),
    ("tower_shed_queue_wait_seconds", "The longest current wait", GREATEST, |s| {
        Some(s.queue_wait.as_secs_f64())
    }),
    ("tower_shed_limit", "The fixed limit", SUM, |s| Some(s.limit? as f64)),
    ("tower_shed_cost_in_flight", "The cost of the requests under a fixed limit", SUM, |s| {
        Some(s.cost_in_flight? as f64)
    }),
    ("tower_shed_adaptive_limit", "The adaptive limits in force, or 0", SUM, |s| {
        s.ceiling.map(|_| s.adaptive_limit.unwrap_or(0) as f64)
    }),
    ("tower_shed_runtime_delay_seconds", "The longest current wait for the runtime", GREATEST, |s| {
        Some(s.runtime_delay?.as_secs_f64())
    }),
    ("tower_shed_cpu_ratio", "CPU use as a share of the allowance", GREATEST, |s| s.cpu),
    ("tower_shed_cpu_allowance", "CPUs that the process may use", GREATEST, |s| s.cpu_allowance),
    ("tower_shed_ramp_ratio", "The share that slow start admits", GREATEST, |s| s.ramp_share),
    ("tower_shed_connections_open", "Connections that the server has", SUM, |s| {
        Some(s.connections.as_ref()?.open as f64)
    }),
    ("tower_shed_connections_limit", "The number at which idle connections are closed", GREATEST, |s| {
        Some(s.connections.as_ref()?.limit as f64)
    }),
    ("tower_shed_connections_waiting", "Connections that wait for their handshake or for room", SUM, |s| {
        Some(s.connections.as_ref()?.waiting as f64)
    }),
    ("tower_shed_handshake_seconds", "How long the server computes for a handshake", GREATEST, |s| {
        Some(s.connections.as_ref()?.handshake.as_secs_f64())
    }),
];

const BOTTLENECKS: [Reading<BottleneckSnapshot>; 3] = [
    ("tower_shed_bottleneck_pending", "Waits that are pending at a bottleneck", SUM, |s| {
        Some(s.pending as f64)
    }),
    ("tower_shed_bottleneck_queued", "Waits that a bottleneck holds back", SUM, |s| Some(s.queued as f64)),
    ("tower_shed_bottleneck_wait_seconds", "The longest current wait at a bottleneck", GREATEST, |s| {
        Some(s.queue_wait.as_secs_f64())
    }),
];

const ROUTES: [Reading<RouteSnapshot>; 4] = [
    ("tower_shed_route_in_flight", "A route's requests that are being worked on", SUM, |s| {
        Some(s.in_flight as f64)
    }),
    ("tower_shed_route_base_latency_seconds", "A route's usual latency", GREATEST, |s| {
        Some(s.base_latency?.as_secs_f64())
    }),
    ("tower_shed_route_stuck_seconds", "How long a route has given no answer in good time", GREATEST, |s| {
        Some(s.stuck_for.unwrap_or_default().as_secs_f64())
    }),
    (SLOT_TIME, "The time that a route's requests have been worked on", SUM, |s| {
        Some(s.slot_time.as_millis() as f64)
    }),
];

/// A metric's name and its labels.
type Series = (&'static str, Vec<Label>);

pub(super) fn describe() {
    fn named<T>(&(name, text, ..): &Reading<T>) -> (&'static str, &'static str) {
        (name, text)
    }
    let others = [
        (PRESSURE, "A gauge's share of its capacity"),
        (WAITS, "Waits in a layer's queues that were no longer than `le`"),
        (LIMIT_CHANGES, "Changes of the adaptive limits"),
    ];
    let all = GAUGES.iter().map(named).chain(BOTTLENECKS.iter().map(named)).chain(ROUTES.iter().map(named));
    for ((name, text), recorder) in all.chain(others).flat_map(|it| RECORDERS.map(|recorder| (it, recorder)))
    {
        if COUNTERS.contains(&name) {
            recorder.describe_counter(name, text)
        } else {
            recorder.describe_gauge(name, text)
        }
    }
}

/// The values that were last published.
#[derive(Default)]
pub(super) struct Gauges(Values);

impl Gauges {
    pub(super) fn publish(&mut self, snapshots: impl Iterator<Item = Snapshot>) {
        let mut values = Values::default();
        snapshots.for_each(|snapshot| values.add_layer(&snapshot));
        for (name, snapshot) in named::snapshots() {
            values.read(&BOTTLENECKS, &snapshot, &[("bottleneck", name.into())]);
        }
        // A recorder cannot forget a gauge, so one that is now unknown says so.
        let unknown =
            self.0.0.keys().filter(|series| !values.0.contains_key(series) && !COUNTERS.contains(&series.0));
        unknown.for_each(|series| set(series, f64::NAN));
        values.0.iter().for_each(|(series, &value)| set(series, value));
        self.0 = values;
    }
}

#[derive(Default)]
struct Values(BTreeMap<Series, f64>);

impl Values {
    fn add(&mut self, series: Series, value: f64, merge: Merge) {
        self.0.entry(series).and_modify(|merged| *merged = merge(*merged, value)).or_insert(value);
    }

    fn read<T>(&mut self, readings: &[Reading<T>], snapshot: &T, labels: &[Label]) {
        for &(name, _, merge, read) in readings {
            read(snapshot).into_iter().for_each(|value| self.add((name, labels.into()), value, merge));
        }
    }

    fn add_layer(&mut self, snapshot: &Snapshot) {
        let layer = || ("layer", snapshot.layer.into());
        let with = |key, value: String| vec![layer(), (key, value.into())];
        self.read(&GAUGES, snapshot, &[layer()]);
        for (&gauge, &value) in &snapshot.gauges {
            self.add((PRESSURE, with("gauge", gauge.into())), value, GREATEST);
        }
        for (name, route) in snapshot.routes.iter().filter(|_| snapshot.ceiling.is_some()) {
            self.read(&ROUTES, route, &with("route", name.clone()));
        }
        for (&cause, &count) in &snapshot.limit_changes {
            self.add((LIMIT_CHANGES, with("cause", cause.into())), count as f64, SUM);
        }
        let buckets = snapshot.waits.buckets.iter().map(|&(bound, count)| (bound.to_string(), count));
        for (bound, count) in buckets.chain([("+Inf".into(), snapshot.waits.count)]) {
            self.add((WAITS, with("le", bound)), count as f64, SUM);
        }
    }
}

fn set((name, labels): &Series, value: f64) {
    for recorder in RECORDERS {
        if COUNTERS.contains(name) {
            recorder.set_counter(name, labels, value as u64)
        } else {
            recorder.set_gauge(name, labels, value)
        }
    }
}
