//! Traffic that looks like an overload and is none.

use crate::model::{Clients, Kind, Phase, Route, Workload};
use crate::shed;

#[test]
fn slow_heavy_tailed_routes_outgrow_a_lucky_first_request() {
    for seed in 1..=3 {
        let mut workload = Workload::simple(Kind::Wide, 1, 0.5, [Phase::new(40.0, 1.0)]);
        (workload.seed, workload.sigma, workload.on_time, workload.timeout) = (seed, 1.2, 2.0, 10.0);
        workload.routes = vec![Route::new(0, 15.0, 0.5); 6];
        let outcome = shed(&workload);
        assert_eq!(outcome.refused(), 0.0);
        assert!(outcome.during(25.0..40.0).delay(0.99) < 0.001, "seed {seed} is still being held back");
    }
}

#[test]
fn a_closed_loop_that_waits_a_little_is_not_refused() {
    let phases = [Phase::new(2.0, 0.1), Phase::new(8.0, 1.0)];
    let workload = Workload {
        clients: Clients::Closed(84),
        sigma: 0.1,
        ..Workload::simple(Kind::Workers, 24, 0.08, phases)
    };
    let outcome = shed(&workload);
    assert_eq!(outcome.refused(), 0.0);
    assert!(outcome.during(5.0..10.0).delay(0.95) < 0.25, "the newest do not keep going first");
}

#[test]
fn bursts_do_not_keep_a_queue_standing_after_an_overload() {
    let phases = [Phase::new(1.5, 2.0), Phase::new(4.0, 0.6)];
    let workload =
        Workload { clients: Clients::Bursty(20), ..Workload::simple(Kind::Runtime, 1, 0.001, phases) };
    let outcome = shed(&workload);
    assert!(outcome.during(1.0..1.5).refused() > 0.3);
    assert_eq!(outcome.during(2.5..5.5).refused(), 0.0);
}

#[test]
fn new_routes_of_very_different_speeds_are_left_alone() {
    let mut workload = Workload::simple(Kind::Wide, 1, 0.002, [Phase::new(3.0, 1.0)]);
    workload.routes.push(Route::new(0, 200.0, 0.2));
    assert_eq!(shed(&workload).on_time(), 1.0);
}

#[test]
fn long_polls_of_any_length_share_a_route_with_short_calls() {
    for (sigma, patience) in [(0.1, None), (1.2, None), (0.1, Some(15.0)), (0.1, Some(8.0))] {
        let mut workload =
            Workload { sigma, paths: 1, ..Workload::simple(Kind::Wide, 1, 0.02, [Phase::new(50.0, 1.0)]) };
        workload.routes.push(Route { patience, ..Route::new(0, 100.0, 20.0) });
        let outcome = shed(&workload);
        assert_eq!(outcome.refused(), 0.0, "{sigma} {patience:?}");
        // Polls of very mixed lengths look like slow work at first, and the experiment delays others.
        assert!(
            sigma > 1.0 || outcome.route(0).on_time() > 0.99,
            "{patience:?}: {}",
            outcome.route(0).on_time()
        );
    }
}
