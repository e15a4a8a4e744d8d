//! Far more calls than the bottom can serve.

use super::{CALM, Case, FLOOD, Figure, received_over_capacity, surge, warmed_up};
use crate::services::{Run, Scenario, Size};
use crate::workload::Kind;
use tower_shed::Priority;

const SECONDS: f64 = 5.0;
/// A flood's first seconds weigh heavily in so short a run, so its figures are also given without them.
const ONSET: f64 = 2.0;
const CRITICAL_SECONDS: f64 = 4.0;
const OPTIONAL_ROUTE: usize = 1;
const CRITICAL_LOAD: f64 = 0.4;
const OPTIONAL_FLOOD: f64 = 4.0;
const CPU_COST: f64 = 0.0003;

pub const CRITICAL: Case = Case {
    name: "critical",
    about: "critical requests go through A, B and C, while optional ones come at 4 times C's capacity",
    scenario: |size| {
        let tiers = |optional| {
            let critical = size.load(CRITICAL_LOAD).tier(Priority::Critical);
            [critical, size.load(optional).route(OPTIONAL_ROUTE).tier(Priority::Optional)]
        };
        let calm = warmed_up(size, [size.pool()], tiers(CALM - CRITICAL_LOAD));
        Scenario::behind(2, calm.scored_phase(CRITICAL_SECONDS * size.stretch, tiers(OPTIONAL_FLOOD)))
    },
    figures: |_, run, _| {
        let scored = run.tasks.scored();
        Ok(vec![
            Figure::percent("critical served", scored.route(0).served()).at_least(99.9),
            Figure::percent("optional served", scored.route(OPTIONAL_ROUTE).served()),
            goodput(run),
            received_over_capacity(run),
        ])
    },
};

/// In `CRITICAL`, the edge can shed the flood by itself. Here only C can.
pub const CRITICAL_BELOW: Case = Case {
    name: "critical-below",
    about: "the same, where another service sends the optional ones straight to C",
    scenario: |size| Scenario { bypass: Some(OPTIONAL_ROUTE), ..(CRITICAL.scenario)(size) },
    ..CRITICAL
};

pub const POOL: Case = Case {
    name: "flood",
    about: "A calls B at 10 times the capacity of B's pool",
    scenario: |size| Scenario::direct(surge(size, FLOOD, SECONDS)),
    figures: |_, run, _| Ok(flood_figures(run, goodput(run))),
};

pub const CPU: Case = Case {
    name: "flood-cpu",
    about: "A calls B at 10 times its capacity, and B computes for 0.3 ms, alone on its core (sockets only)",
    scenario: |size| {
        let mut workload = surge(Size { slots: 1, cost: CPU_COST, ..size }, FLOOD, SECONDS);
        workload.resources[0].kind = Kind::Runtime;
        Scenario::direct(workload)
    },
    figures: |_, run, _| Ok(flood_figures(run, goodput(run).at_least(85.0))),
};

fn flood_figures(run: &Run, whole_goodput: Figure) -> Vec<Figure> {
    let settled = run.skipping(ONSET);
    let later = [received_over_capacity(&settled), goodput(&settled)]
        .map(|figure| Figure { name: format!("after {ONSET} s: {}", figure.name), ..figure });
    [[received_over_capacity(run).at_most(2.0), whole_goodput], later].concat()
}

fn goodput(run: &Run) -> Figure {
    Figure::percent("goodput", run.tasks.goodput())
}
