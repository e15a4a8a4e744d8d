//! The scenarios, each with the figures that it is judged by.

mod destinations;
mod figure;
mod floods;
mod retries;
mod tasks;

pub use figure::{Figure, Mark};

use super::{Run, Scenario, Size};
use crate::workload::{Resource, Stream, Workload};
use std::io;

/// The load before and after the trouble, as a share of capacity.
const CALM: f64 = 0.5;
const FLOOD: f64 = 10.0;
const WARM_UP: f64 = 1.0;

type Play<'a> = &'a dyn Fn(&Scenario) -> io::Result<Run>;

#[derive(Clone, Copy, Debug)]
pub struct Case {
    pub name: &'static str,
    pub about: &'static str,
    scenario: fn(Size) -> Scenario,
    /// It is given the scenario's run, and may play others to compare that with.
    figures: fn(&Scenario, &Run, Play) -> io::Result<Vec<Figure>>,
}

pub const CASES: &[Case] = &[
    tasks::TASKS,
    tasks::ONE_ROUTE,
    tasks::DIRECT,
    floods::CRITICAL,
    floods::CRITICAL_BELOW,
    floods::POOL,
    floods::CPU,
    retries::STORM,
    retries::STORM_OWN,
    retries::LEVELS,
    retries::LEVELS_FIXED,
    destinations::HEALTHY,
    destinations::NOT_FOUND,
    destinations::FAILING,
    destinations::AFTER_FLOOD,
    destinations::AFTER_OUTAGE,
    destinations::AFTER_REFUSALS,
    destinations::NEIGHBOUR,
];

impl Case {
    pub fn named(name: &str) -> Option<Self> {
        CASES.iter().copied().find(|case| case.name == name)
    }

    pub fn scenario(&self, size: Size, seed: u64) -> Scenario {
        let mut scenario = (self.scenario)(size);
        (scenario.workload.name, scenario.workload.seed) = (self.name.into(), seed);
        scenario
    }

    /// Plays one of its scenarios with `play`, and returns the run with its figures.
    pub fn judge(&self, scenario: &Scenario, play: Play) -> io::Result<(Run, Vec<Figure>)> {
        let run = play(scenario)?;
        let figures = (self.figures)(scenario, &run, play)?;
        Ok((run, figures))
    }
}

/// A warm-up with the `calm` streams, to add the trouble to.
fn warmed_up(
    size: Size,
    resources: impl IntoIterator<Item = Resource>,
    calm: impl IntoIterator<Item = Stream>,
) -> Workload {
    Workload::named("", resources).unscored_phase(WARM_UP * size.stretch, calm)
}

/// A pool that is calm, and then has this load for so many seconds, stretched.
fn surge(size: Size, load: f64, seconds: f64) -> Workload {
    warmed_up(size, [size.pool()], [size.load(CALM)]).scored_phase(seconds * size.stretch, [size.load(load)])
}

/// The calls that the bottom received, over those that it had the capacity for.
fn received_over_capacity(run: &Run) -> Figure {
    let workload = &run.tasks.workload;
    let capacity = workload.resources[0].capacity(0.0) / workload.streams[0].cost.mean();
    let seconds = workload.scored.end - workload.scored.start;
    Figure::new("calls at the bottom, over its capacity", run.received() / (capacity * seconds))
}
