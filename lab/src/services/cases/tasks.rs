//! Tasks of several calls, beside single calls.

use super::{CALM, Case, Figure, received_over_capacity, warmed_up};
use crate::services::scenario::Calls::{self, AtOnce, InSeries};
use crate::services::{Run, Scenario, Size, scenario::Origin};
use crate::workload::Stream;

/// Each kind has a route, and as many tasks as any other.
const KINDS: [Calls; 9] = [
    Calls::ONE,
    InSeries(2),
    InSeries(4),
    InSeries(7),
    InSeries(10),
    AtOnce(2),
    AtOnce(4),
    AtOnce(7),
    AtOnce(10),
];
const LOAD: f64 = 2.0;
const SECONDS: f64 = 12.0;
/// How long users wait, beyond the mean work of the longest task.
const PATIENCE: f64 = 2.0;

pub const TASKS: Case = Case {
    name: "tasks",
    about: "users call A, which makes 1 to 10 calls to B, at twice B's capacity",
    scenario,
    figures: |_, run, _| Ok(figures(run)),
};

/// In `TASKS`, A shares its slots among the routes, which favours short tasks.
pub const ONE_ROUTE: Case = Case {
    name: "tasks-one-route",
    about: "the same, where all kinds of task come to one route of A",
    scenario: |size| {
        let scenario = scenario(size);
        Scenario { workload: scenario.workload.paths(KINDS.map(|_| "/")), ..scenario }
    },
    ..TASKS
};

/// In `TASKS`, A's own limit takes much of the overload away. Here nothing does, as when A has many replicas.
pub const DIRECT: Case = Case {
    name: "tasks-direct",
    about: "the same, where A begins the tasks itself and has no limit of its own",
    scenario: |size| Scenario { origin: Origin::Service, relays: 0, ..scenario(size) },
    ..TASKS
};

fn scenario(size: Size) -> Scenario {
    let costs = KINDS.map(|calls| f64::from(calls.count()) * size.cost);
    let patience = PATIENCE + costs.into_iter().fold(0.0, f64::max);
    let streams = |load: f64| {
        let rate = load * size.slots as f64 / costs.iter().sum::<f64>();
        let stream = move |(route, cost)| Stream::new(rate, cost).route(route).patience(patience);
        costs.into_iter().enumerate().map(stream)
    };
    let mut workload =
        warmed_up(size, [size.pool()], streams(CALM)).scored_phase(SECONDS * size.stretch, streams(LOAD));
    workload.on_time = patience;
    Scenario { calls: KINDS.into(), ..Scenario::behind(1, workload) }
}

fn figures(run: &Run) -> Vec<Figure> {
    let scored = run.tasks.scored();
    let single = scored.route(0).served();
    let kinds = KINDS.iter().enumerate().skip(1).map(|(route, calls)| {
        let name = match calls {
            InSeries(count) => format!("{count} in series, over single calls"),
            AtOnce(count) => format!("{count} at once, over single calls"),
        };
        Figure::percent(&name, scored.route(route).served() / single).at_least(80.0)
    });
    let whole = [
        Figure::percent("B's work for tasks that finished", run.useful_work()).at_least(90.0),
        Figure::percent("single calls served", single),
        Figure::percent("goodput", run.tasks.goodput()),
        Figure::percent("tasks refused with a reason", scored.refused()),
        Figure::percent("tasks timed out", scored.timed_out()),
        received_over_capacity(run),
    ];
    kinds.chain(whole).collect()
}
