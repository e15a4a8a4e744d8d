//! Turns the layers' readings into gauges.

use super::recorders::RECORDERS;
use crate::types::Snapshot;
use std::collections::BTreeMap;

const PRESSURE: &str = "tower_shed_gauge_ratio";

/// How the readings of layers with one name are combined.
type Merge = fn(f64, f64) -> f64;
const SUM: Merge = |a, b| a + b;
const GREATEST: Merge = f64::max;

/// A gauge's name, its description, and how to merge and read it.
type Reading = (&'static str, &'static str, Merge, fn(&Snapshot) -> Option<f64>);

const GAUGES: [Reading; 10] = [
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
];

/// A metric's name, its layer, and for a pressure, the gauge's own name.
type Series = (&'static str, &'static str, Option<&'static str>);

pub(super) fn describe() {
    for recorder in RECORDERS {
        GAUGES.into_iter().for_each(|(name, text, ..)| recorder.describe_gauge(name, text));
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
        for (name, _, merge, read) in GAUGES {
            read(&snapshot).into_iter().for_each(|value| add((name, snapshot.layer, None), value, merge));
        }
        for (&gauge, &value) in &snapshot.gauges {
            add((PRESSURE, snapshot.layer, Some(gauge)), value, GREATEST);
        }
    }
    values
}

fn set((name, layer, gauge): Series, value: f64) {
    let labels = [("layer", layer)].into_iter().chain(gauge.map(|gauge| ("gauge", gauge)));
    let labels: Vec<_> = labels.map(|(key, value)| (key, value.into())).collect();
    RECORDERS.iter().for_each(|recorder| recorder.set_gauge(name, &labels, value));
}
