//! Whom the client layer throttles, and for how long.

use super::{CALM, Case, FLOOD, Figure, surge, warmed_up};
use crate::score::{Fate, Outcome};
use crate::services::{Scenario, Size, caller::THROTTLED};
use crate::workload::Workload;
use http::StatusCode;

/// Busy, yet healthy.
const BUSY: f64 = 0.7;
const BUSY_SECONDS: f64 = 2.0;
const TROUBLE_SECONDS: f64 = 2.0;
const AFTER_TROUBLE: f64 = 3.0;

pub const HEALTHY: Case = Case {
    name: "healthy",
    about: "A calls B at 70% of its capacity",
    scenario: |size| answering(size, StatusCode::OK),
    figures: |_, run, _| {
        let refused = run.tasks.count(|record| record.is_refused()) as f64;
        Ok(vec![never_throttled(&run.tasks), Figure::new("calls refused by either side", refused)])
    },
};

pub const NOT_FOUND: Case = Case {
    name: "answers-404",
    about: "the same, where every answer is a 404",
    scenario: |size| answering(size, StatusCode::NOT_FOUND),
    ..HEALTHY
};

pub const FAILING: Case = Case {
    name: "answers-500",
    about: "the same, where every answer is a 500",
    scenario: |size| answering(size, StatusCode::INTERNAL_SERVER_ERROR),
    ..HEALTHY
};

pub const AFTER_FLOOD: Case = Case {
    name: "after-flood",
    about: "A's calls fall from 10 times B's capacity to half of it",
    scenario: |size| Scenario::direct(passing(size, FLOOD)),
    figures: |_, run, _| {
        Ok(vec![
            Figure::new("throttled after the recovery, s", run.throttled_for()).at_most(2.0),
            Figure::new("over after the recovery, s", run.troubled_for()),
            Figure::percent(
                "throttled before it",
                throttled(&run.tasks.scored()) / run.tasks.scored().requests() as f64,
            ),
        ])
    },
};

pub const AFTER_OUTAGE: Case = Case {
    name: "after-outage",
    about: "B's pool stalls and comes back, at half its capacity",
    scenario: |size| {
        let mut workload = passing(size, CALM);
        workload.resources[0].stall(workload.scored.clone());
        Scenario::direct(workload)
    },
    ..AFTER_FLOOD
};

pub const AFTER_REFUSALS: Case = Case {
    name: "after-refusals",
    about: "the same, where B has a fixed limit and refuses at once",
    scenario: |size| Scenario { limit: Some(size.roomy_limit()), ..(AFTER_OUTAGE.scenario)(size) },
    ..AFTER_FLOOD
};

pub const NEIGHBOUR: Case = Case {
    name: "neighbour",
    about: "one client calls B at 10 times its capacity, and C at half of its own",
    scenario: |size| {
        let both = |sick| [size.load(sick), size.load(CALM).on(1).route(1)];
        let calm = warmed_up(size, [size.pool(), size.pool()], both(CALM));
        Scenario::direct(calm.scored_phase(TROUBLE_SECONDS * size.stretch, both(FLOOD)))
    },
    figures: |_, run, _| {
        let [sick, healthy] = [0, 1].map(|route| run.tasks.scored().route(route));
        Ok(vec![
            Figure::new("calls to C throttled", throttled(&healthy)).at_most(0.0),
            Figure::percent("calls to C served", healthy.served()),
            Figure::percent("calls to B throttled", throttled(&sick) / sick.requests() as f64),
        ])
    },
};

fn answering(size: Size, status: StatusCode) -> Scenario {
    Scenario { status, ..Scenario::direct(surge(size, BUSY, BUSY_SECONDS)) }
}

/// This load in the scored time, and calm after it.
fn passing(size: Size, load: f64) -> Workload {
    surge(size, load, TROUBLE_SECONDS).unscored_phase(AFTER_TROUBLE * size.stretch, [size.load(CALM)])
}

fn throttled(tasks: &Outcome) -> f64 {
    tasks.count_of(Fate::Refused(THROTTLED)) as f64
}

fn never_throttled(tasks: &Outcome) -> Figure {
    Figure::new("calls throttled", throttled(tasks)).at_most(0.0)
}
