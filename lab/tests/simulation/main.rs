//! `ShedLayer::new()` against simulated traffic, in virtual time.

mod drawn;
mod faults;
mod healthy;
mod named;
mod overload;
mod partly;
mod patience;
mod streamed;
mod tenants;

use lab::score::Outcome;
use lab::simulation::{self, Front};
use lab::workload::{Kind, Resource, Stream, Workload};

fn shed(workload: &Workload) -> Outcome {
    simulation::run(workload, Front::shed())
}

fn bare(workload: &Workload) -> Outcome {
    simulation::run(workload, Front::Bare)
}

/// One route on one bottleneck, at each multiple of its capacity for so many seconds. Callers wait
/// a second, and a first phase of several is not scored.
fn phases(kind: Kind, slots: usize, cost: f64, phases: &[(f64, f64)]) -> Workload {
    let mut end = 0.0;
    let phase = |&(load, seconds): &(f64, f64)| {
        end += seconds;
        Stream::new(load * slots as f64 / cost, cost).during(end - seconds..end)
    };
    let streams: Vec<_> = phases.iter().map(phase).collect();
    let start = if phases.len() > 1 { phases[0].1 } else { 0.0 };
    Workload::new([Resource::new(kind, slots)], streams, start..end).timeout(1.0)
}

/// Half of capacity for three seconds, and then this load for eight.
fn surge(kind: Kind, slots: usize, cost: f64, load: f64) -> Workload {
    phases(kind, slots, cost, &[(0.5, 3.0), (load, 8.0)])
}

/// Reads of 1 ms, orders of 20 ms and reports of 250 ms, which use this share of ten slots.
fn mixed_routes(load: f64) -> [Stream; 3] {
    let unit = load * 10.0 / (10.0 * 0.001 + 10.0 * 0.02 + 3.0 * 0.25);
    [(0, 10.0, 0.001), (1, 10.0, 0.02), (2, 3.0, 0.25)]
        .map(|(route, part, cost)| Stream::new(part * unit, cost).route(route))
}
