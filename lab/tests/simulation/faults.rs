//! Ways in which adaptive limits are known to learn the wrong thing.

use crate::{phases, shed, surge};
use lab::score::Outcome;
use lab::workload::{Kind, Resource, Stream, Time};

#[test]
fn a_few_fast_calls_do_not_collapse_the_limit() {
    let mut workload = surge(Kind::Pool, 10, 0.05, 3.0);
    workload.streams.push(Stream::waiting(6.0, Time::NONE));
    let goodput = shed(&workload).goodput();
    assert!(goodput > 0.9, "{goodput}");
}

#[test]
fn fast_failures_do_not_collapse_the_limit() {
    let failures = Stream::waiting(400.0, Time::NONE).failing().during(3.0..8.0);
    let mut workload = phases(Kind::Pool, 10, 0.05, &[(0.5, 3.0), (2.0, 10.0)]);
    workload.streams.push(failures.clone());
    let goodput = shed(&workload).goodput();
    assert!(goodput > 0.9, "{goodput}");

    let mut workload = phases(Kind::Wide, 40, 0.2, &[(1.0, 13.0)]);
    workload.streams.push(failures);
    assert_eq!(shed(&workload).refused(), 0.0);
}

#[test]
fn ten_minutes_of_overload_do_not_drift() {
    let slight = phases(Kind::Pool, 3, 0.05, &[(0.6, 10.0), (1.15, 600.0)]);
    let mut shrunk = phases(Kind::Pool, 20, 0.05, &[(0.15, 10.0), (0.15, 600.0)]);
    shrunk.resources[0].resize(10.0, 2);
    for workload in [slight, shrunk] {
        // One slot more or less doubles the delay for minutes, and now and then a run has a bad minute.
        // So a trend shows only in the median of several runs.
        let runs = [0, 1, 2, 3, 4].map(|seed| shed(&workload.clone().seed(seed)));
        let median = |figure: &dyn Fn(&Outcome) -> f64| {
            let mut figures = runs.each_ref().map(figure);
            figures.sort_by(f64::total_cmp);
            figures[runs.len() / 2]
        };
        let minute = |minute: u32| {
            let from = 10.0 + 60.0 * f64::from(minute);
            median(&|run| run.during(from..from + 60.0).delay(0.5))
        };
        let minutes: Vec<_> = (0..10).map(minute).collect();
        let drift = (minutes[7..].iter().sum::<f64>() - minutes[1..4].iter().sum::<f64>()) / 3.0;
        assert!(drift < 0.015 && minutes.iter().all(|&delay| delay < 0.1), "{minutes:.3?}");
        let goodput = median(&Outcome::goodput);
        assert!(goodput > 0.8, "{goodput}");
    }
}

#[test]
fn a_dependency_that_times_out_closes_nothing_else_and_recovers() {
    let mut workload = phases(Kind::Pool, 4, 0.02, &[(0.5, 3.0), (0.0, 60.0), (0.5, 15.0)]).timeout(10.0);
    workload.resources.push(Resource::wide());
    workload.streams.extend([
        Stream::waiting(100.0, Time::LogNormal(5.0, 0.0)).failing().during(3.0..63.0),
        Stream::new(20.0, 0.03).on(1).route(1),
    ]);
    let outcome = shed(&workload);
    assert_eq!(outcome.route(0).during(72.0..78.0).on_time(), 1.0, "it recovers");
    assert_eq!(outcome.route(1).refused(), 0.0);
    assert!(outcome.route(1).on_time() > 0.99);
}

#[test]
fn a_client_that_cancels_at_once_shrinks_nobody_elses_limit() {
    for load in [0.7, 3.0] {
        let mut workload = surge(Kind::Pool, 10, 0.05, load);
        workload.streams.push(Stream { patience: Some(0.001), ..Stream::new(400.0, 0.05) });
        let mut outcome = shed(&workload);
        outcome.records.retain(|record| record.request.stream < 2);
        assert!(outcome.goodput() > 0.9, "{load}: {}", outcome.goodput());
        assert!(load > 1.0 || outcome.refused() == 0.0);
    }
}

#[test]
fn long_polls_do_not_use_up_the_limit_of_an_overloaded_route() {
    let mut workload = phases(Kind::Pool, 10, 0.02, &[(0.5, 3.0), (3.0, 20.0)]);
    workload.streams.push(Stream::waiting(30.0, Time::LogNormal(30.0, 0.0)).from(6.0));
    let goodput = shed(&workload).goodput();
    assert!(goodput > 0.8, "{goodput}");
}
