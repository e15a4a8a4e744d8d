//! Turns the layers' readings into gauges.

use super::recorders::RECORDERS;
use crate::observe::named;
use crate::types::{BottleneckSnapshot, Snapshot};
use std::collections::BTreeMap;

const PRESSURE: &str = "tower_shed_gauge_ratio";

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

/// A metric's name, the label of its layer or bottleneck, and for a pressure, the gauge's own name.
type Series = (&'static str, (&'static str, &'static str), Option<&'static str>);

pub(super) fn describe() {
    for recorder in RECORDERS {
        GAUGES.into_iter().for_each(|(name, text, ..)| recorder.describe_gauge(name, text));
        BOTTLENECKS.into_iter().for_each(|(name, text, ..)| recorder.describe_gauge(name, text));
        recorder.describe_gauge(PRESSURE, "A gauge's share of its capacity");
    }
}

/// The values that were last published.
#[derive(Default)]
pub(super) struct Gauges(BTreeMap<Series, f64>);

impl Gauges {
    pub(super) fn publish(&mut self, snapshots: impl Iterator<Item = Snapshot>) {
        let values = merge(snapshots);
        // A recorder cannot forget a gauge, so one that is now unknown says so.
        let unknown = self.0.keys().filter(|series| !values.contains_key(series));
        unknown.for_each(|&series| set(series, f64::NAN));
        values.iter().for_each(|(&series, &value)| set(series, value));
        self.0 = values;
    }
}

fn merge(snapshots: impl Iterator<Item = Snapshot>) -> BTreeMap<Series, f64> {
    let mut values = BTreeMap::new();
    let mut add = |series, value, merge: Merge| {
        values.entry(series).and_modify(|merged| *merged = merge(*merged, value)).or_insert(value);
    };
    for snapshot in snapshots {
        let layer = ("layer", snapshot.layer);
        for (name, _, merge, read) in GAUGES {
            read(&snapshot).into_iter().for_each(|value| add((name, layer, None), value, merge));
        }
        for (&gauge, &value) in &snapshot.gauges {
            add((PRESSURE, layer, Some(gauge)), value, GREATEST);
        }
    }
    for (bottleneck, snapshot) in named::snapshots() {
        for (name, _, merge, read) in BOTTLENECKS {
            read(&snapshot)
                .into_iter()
                .for_each(|value| add((name, ("bottleneck", bottleneck), None), value, merge));
        }
    }
    values
}

fn set((name, owner, gauge): Series, value: f64) {
    let labels = [owner].into_iter().chain(gauge.map(|gauge| ("gauge", gauge)));
    let labels: Vec<_> = labels.map(|(key, value)| (key, value.into())).collect();
    RECORDERS.iter().for_each(|recorder| recorder.set_gauge(name, &labels, value));
}
