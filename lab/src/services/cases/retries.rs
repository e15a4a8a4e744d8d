//! Callers that try again.

use super::{Case, Figure, received_over_capacity, surge, warmed_up};
use crate::services::scenario::Retries;
use crate::services::{Run, Scenario, Size};
use crate::workload::{Kind, Resource};

const STORM_CAPACITY: f64 = 300.0;
const STORM_LOAD: f64 = 280.0 / STORM_CAPACITY;
const TIMEOUT: f64 = 1.0;
const OUTAGE: f64 = 10.0;
const AFTER_OUTAGE: f64 = 5.0;

const LEVELS_LOAD: f64 = 2.0;
const LEVELS_SECONDS: f64 = 3.0;
const LEVELS_RETRIES: u8 = 2;

pub const STORM: Case = Case {
    name: "storm",
    about: "B's job queue does 300 a second and is sent 280, with a 1 s timeout, one retry and a 10 s outage",
    scenario: |size| storm(size, Retries::ByLayer(1)),
    figures: |_, run, _| Ok(storm_figures(run)),
};

pub const STORM_OWN: Case = Case {
    name: "storm-own",
    about: "the same, where A retries any failure or timeout itself, outside the layer",
    scenario: |size| storm(size, Retries::Own(1)),
    ..STORM
};

pub const LEVELS: Case = Case {
    name: "levels",
    about: "three callers in a chain each retry twice, and the bottom is at twice its capacity",
    scenario: |size| Scenario {
        relays: 2,
        retries: Retries::ByLayer(LEVELS_RETRIES),
        ..Scenario::direct(surge(size, LEVELS_LOAD, LEVELS_SECONDS))
    },
    figures: |scenario, run, play| {
        let growth = run.received() / play(&scenario.without_retries())?.received() - 1.0;
        Ok(vec![
            Figure::percent("growth of calls at the bottom, against no retries", growth).at_most(20.0),
            Figure::new(
                "calls at the bottom for each task",
                run.received() / run.tasks.scored().requests() as f64,
            ),
            Figure::percent("goodput", run.tasks.goodput()),
        ])
    },
};

/// In `LEVELS`, calls wait at the bottom, so the limits above it shed most. Here they fail fast.
pub const LEVELS_FIXED: Case = Case {
    name: "levels-fixed",
    about: "the same, where the bottom has a fixed limit and refuses at once",
    scenario: |size| Scenario { limit: Some(size.slots), ..(LEVELS.scenario)(size) },
    ..LEVELS
};

/// The outage is the scored time. Jobs are done even if their callers have left, which feeds a storm.
fn storm(size: Size, retries: Retries) -> Scenario {
    let slots = (STORM_CAPACITY * size.cost).ceil();
    let size = Size { slots: slots as usize, cost: slots / STORM_CAPACITY, ..size };
    let load = || [size.load(STORM_LOAD).patience(TIMEOUT)];
    let mut workload = warmed_up(size, [Resource::new(Kind::Workers, size.slots)], load())
        .scored_phase(OUTAGE, load())
        .unscored_phase(AFTER_OUTAGE * size.stretch, load());
    workload.resources[0].stall(workload.scored.clone());
    workload.on_time = TIMEOUT;
    Scenario { retries, ..Scenario::direct(workload) }
}

fn storm_figures(run: &Run) -> Vec<Figure> {
    let after = run.tasks.during(run.tasks.workload.scored.end..f64::INFINITY);
    vec![
        Figure::new("over after the outage, s", run.troubled_for()).at_most(3.0),
        Figure::new("throttled after the outage, s", run.throttled_for()),
        Figure::percent("served after the outage", after.served()),
        received_over_capacity(run),
    ]
}
