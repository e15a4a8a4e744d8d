//! Services that call each other, in virtual time.

use lab::services::{Case, Figure, Layers, Size, in_process};
use std::io::ErrorKind;

/// Small enough for a debug build.
const SIZE: Size = Size { slots: 4, cost: 0.025, stretch: 2.0 };
const SEEDS: [u64; 2] = [1, 2];
/// Enough throttled calls to show that a scenario tried the throttle.
const SOME_PERCENT: f64 = 10.0;

fn case(name: &str) -> Case {
    Case::named(name).expect("there is such a scenario")
}

/// The figures of every seed.
fn figures(name: &str, layers: Layers) -> Vec<Figure> {
    let case = case(name);
    let judge = |seed| case.judge(&case.scenario(SIZE, seed), &|scenario| in_process(scenario, layers));
    SEEDS.into_iter().flat_map(|seed| judge(seed).unwrap().1).collect()
}

/// The values of the figures whose names begin so.
fn values(figures: &[Figure], name: &str) -> Vec<f64> {
    let found: Vec<_> = figures.iter().filter(|it| it.name.starts_with(name)).map(|it| it.value).collect();
    assert!(!found.is_empty(), "no figure is called `{name}`");
    found
}

#[track_caller]
fn meets_its_marks(name: &str) -> Vec<Figure> {
    let figures = figures(name, Layers::Both);
    assert!(figures.iter().all(Figure::meets_its_mark), "{name}: {figures:#?}");
    figures
}

#[track_caller]
fn misses_a_mark_without_the_layers(name: &str) {
    assert!(!figures(name, Layers::ServerOnly).iter().all(Figure::meets_its_mark), "{name}");
}

#[track_caller]
fn did_throttle(figures: &[Figure], name: &str) {
    assert!(values(figures, name).iter().all(|&percent| percent > SOME_PERCENT), "{figures:#?}");
}

#[test]
fn the_same_tasks_are_sent_with_the_layers_and_without() {
    let scenario = case("healthy").scenario(SIZE, 1);
    let [with, without] = Layers::ALL.map(|layers| {
        let records = in_process(&scenario, layers).unwrap().tasks.records;
        records.iter().map(|record| record.request).collect::<Vec<_>>()
    });
    assert!(!with.is_empty() && with == without);
}

#[test]
fn a_handler_that_computes_is_left_to_sockets() {
    let error = in_process(&case("flood-cpu").scenario(SIZE, 1), Layers::Both).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Unsupported);
}

#[test]
fn work_goes_to_tasks_that_finish() {
    for name in ["tasks", "tasks-one-route", "tasks-direct"] {
        let useful = values(&figures(name, Layers::Both), "B's work");
        assert!(useful.iter().all(|&percent| percent >= 90.0), "{name}: {useful:?}");
    }
}

/// So short a run has few tasks of each kind, so the kinds are taken together.
#[test]
fn tasks_of_several_calls_fare_like_single_calls() {
    let mean = |figures: &[Figure], way: &str| {
        let kinds: Vec<_> = figures.iter().filter(|it| it.name.contains(way)).map(|it| it.value).collect();
        kinds.iter().sum::<f64>() / kinds.len() as f64
    };
    for name in ["tasks", "tasks-direct"] {
        let [with, without] = Layers::ALL.map(|layers| figures(name, layers));
        assert!(mean(&with, "in series") >= 80.0 && mean(&with, "at once") >= 80.0, "{name}: {with:#?}");
        assert!(mean(&without, "in series") < 80.0, "{name}: {without:#?}");
    }
}

#[test]
fn a_retry_storm_ends_with_its_outage() {
    meets_its_marks("storm");
}

#[test]
fn a_flood_stops_at_its_source() {
    let received = values(&figures("flood", Layers::Both), "after 2 s: calls");
    assert!(received.iter().all(|&times| times <= 2.0), "{received:?}");
}

#[test]
fn critical_requests_pass_through_three_services() {
    meets_its_marks("critical");
}

#[test]
fn retries_at_three_levels_do_not_multiply() {
    meets_its_marks("levels");
    meets_its_marks("levels-fixed");
    misses_a_mark_without_the_layers("levels-fixed");
}

#[test]
fn a_destination_that_answers_is_never_throttled() {
    for name in ["healthy", "answers-404", "answers-500"] {
        meets_its_marks(name);
    }
}

#[test]
fn throttling_ends_soon_after_a_recovery() {
    for name in ["after-flood", "after-refusals"] {
        did_throttle(&meets_its_marks(name), "throttled before");
    }
    meets_its_marks("after-outage");
}

#[test]
fn a_sick_destination_leaves_its_neighbour_alone() {
    let figures = meets_its_marks("neighbour");
    did_throttle(&figures, "calls to B throttled");
    assert_eq!(values(&figures, "calls to C served"), SEEDS.map(|_| 100.0));
}
