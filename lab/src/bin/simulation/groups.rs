//! The groups of families, and what each is judged by.

use crate::fronts::Choice;
use lab::score::Outcome;
use lab::simulation::families::{self, Family, HITS};
use lab::simulation::{self, Front};
use lab::workload::{FLOOD, QUIET, Workload};
use std::cell::OnceCell;

pub struct Group {
    pub name: &'static str,
    pub families: fn() -> Vec<Family>,
    /// For each family, by default.
    pub seeds: u64,
    /// What is judged, by default.
    pub front: Choice,
    /// Only draws that the bare service copes with count.
    pub is_healthy: bool,
    /// Its tables have lines for each kind and size of resource too.
    pub by_resource: bool,
    /// A table for each.
    pub measures: &'static [Measure],
}

/// A finished run.
pub struct Run {
    pub outcome: Outcome,
    /// That of the bare service, which is played when it is first needed.
    pub bare: OnceCell<Outcome>,
}

/// The name of a figure, and how to read it. Not every run has every figure.
pub type Figure = (&'static str, fn(&Run) -> Option<f64>);

pub struct Measure {
    /// What a run passes or fails by, and a share that is shown beside that.
    pub figure: Figure,
    pub second: Option<Figure>,
    /// Multiplies a figure for printing.
    pub scale: f64,
    /// A run passes if its figure is on the better side of this.
    pub mark: f64,
    pub more_is_better: bool,
}

const GOODPUT: Measure = Measure {
    figure: ("goodput, %", |run| Some(run.outcome.goodput())),
    second: None,
    scale: 100.0,
    mark: 0.85,
    more_is_better: true,
};

const OVERLOADS: Group = Group {
    name: "overloads",
    families: || families::OVERLOADS.into(),
    seeds: 50,
    front: Choice::Plain,
    is_healthy: false,
    by_resource: true,
    measures: &[GOODPUT],
};

const BY_FAMILY: Group = Group { by_resource: false, ..OVERLOADS };

pub const GROUPS: &[Group] = &[
    Group {
        name: "healthy",
        families: families::healthy,
        is_healthy: true,
        measures: &[Measure {
            figure: ("lost, %", |run| Some(run.outcome.harm(run.bare()).lost)),
            second: Some(("slowed", |run| Some(run.outcome.harm(run.bare()).slowed))),
            mark: 0.001,
            more_is_better: false,
            ..GOODPUT
        }],
        ..BY_FAMILY
    },
    Group {
        name: "partly",
        families: || families::PARTLY.into(),
        measures: &[Measure {
            figure: ("on-time answers, % of bare", |run| Some(run.outcome.kept(run.bare()))),
            mark: 0.98,
            ..GOODPUT
        }],
        ..BY_FAMILY
    },
    Group {
        name: "mixed",
        families: || families::MIXED.into(),
        seeds: 200,
        measures: &[Measure { second: Some(("served, of the worst modest route", Run::modest)), ..GOODPUT }],
        ..BY_FAMILY
    },
    OVERLOADS,
    Group {
        name: "returns",
        families: || families::RETURNS.into(),
        measures: &[Measure {
            figure: ("last refusal after the return, s", |run| Some(run.refusing_after_return())),
            second: None,
            scale: 1.0,
            mark: 3.0,
            more_is_better: false,
        }],
        ..BY_FAMILY
    },
    Group {
        name: "tenants",
        families: || families::TENANTS.into(),
        front: Choice::Fair,
        measures: &[
            Measure {
                figure: ("quiet tenants served, %", |run| run.outcome.served_of(QUIET)),
                mark: 0.995,
                ..GOODPUT
            },
            Measure { mark: 0.92, ..GOODPUT },
            Measure {
                figure: ("Jain's index among floods, %", |run| run.outcome.scored_class(FLOOD).fairness()),
                mark: 0.95,
                ..GOODPUT
            },
        ],
        ..OVERLOADS
    },
    Group {
        name: "named",
        families: || families::NAMED.into(),
        front: Choice::Named,
        measures: &[
            GOODPUT,
            Measure { figure: ("hits served, %", |run| run.outcome.served_of(HITS)), mark: 1.0, ..GOODPUT },
        ],
        ..OVERLOADS
    },
    Group { name: "streamed", families: || families::STREAMED.into(), ..OVERLOADS },
];

impl Run {
    fn workload(&self) -> &Workload {
        &self.outcome.workload
    }

    fn bare(&self) -> &Outcome {
        self.bare.get_or_init(|| simulation::run(self.workload(), Front::Bare))
    }

    fn modest(&self) -> Option<f64> {
        let (routes, scored) = (families::modest_routes(self.workload()), self.outcome.scored());
        routes.into_iter().map(|route| scored.route(route).served()).reduce(f64::min)
    }

    fn refusing_after_return(&self) -> f64 {
        (self.outcome.last_refusal() - families::return_time(self.workload())).max(0.0)
    }
}
