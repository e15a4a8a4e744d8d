//! A few draws from every family, and the simulation's own promises.

use crate::{bare, shed, surge};
use lab::score::Outcome;
use lab::simulation::families::{self, Draw, Family};
use lab::simulation::{self, Front};
use lab::workload::{Kind, Workload};

/// Keeps the drawn workloads small enough for a debug build.
const MOST_REQUESTS: f64 = 3_000.0;

pub fn draws(families: &[Family], seeds: u64) -> Vec<Workload> {
    let draw = |family, seed| Draw::new(family, seed, MOST_REQUESTS).workload(family);
    families.iter().flat_map(|&family| (0..seeds).map(move |seed| draw(family, seed))).collect()
}

pub fn mean(workloads: &[Workload], figure: impl Fn(&Workload) -> f64) -> f64 {
    workloads.iter().map(figure).sum::<f64>() / workloads.len() as f64
}

#[test]
fn a_run_repeats_exactly() {
    for workload in draws(families::OVERLOADS, 1).into_iter().chain([surge(Kind::Runtime, 1, 0.01, 3.0)]) {
        assert!(shed(&workload).records == shed(&workload).records, "{workload:?}");
    }
}

#[test]
fn the_same_requests_are_sent_with_a_layer_and_without() {
    let workload = surge(Kind::Pool, 4, 0.05, 3.0);
    let [with, without] = [shed(&workload), bare(&workload)];
    let sent = |outcome: &Outcome| outcome.records.iter().map(|record| record.request).collect::<Vec<_>>();
    assert!(sent(&with) == sent(&without) && with.refused() > 0.3);
    assert!(without.harm(&with).lost > 0.5, "harm shows where there is some");
}

#[test]
fn overloads_keep_most_of_the_oracles_goodput() {
    let workloads = draws(families::OVERLOADS, 3);
    let [with, without, oracle] =
        [Front::shed, || Front::Bare, || Front::Oracle].map(|front: fn() -> Front| {
            mean(&workloads, |workload| simulation::run(workload, front()).goodput())
        });
    assert!(with > 0.7 && without < 0.3 && oracle > 0.97, "{with} {without} {oracle}");
}

#[test]
fn healthy_traffic_loses_nothing() {
    for family in families::healthy() {
        let (workload, without) = Draw::new(family, 0, MOST_REQUESTS).healthy(family);
        assert_eq!(shed(&workload).harm(&without).lost, 0.0, "{}", family.0);
    }
}

#[test]
fn a_service_that_is_partly_in_trouble_keeps_its_answers() {
    let kept = mean(&draws(families::PARTLY, 2), |workload| shed(workload).kept(&bare(workload)).min(1.0));
    assert!(kept > 0.99, "{kept}");
}
