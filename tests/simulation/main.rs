//! `ShedLayer::new()` against simulated traffic, in virtual time.
#![cfg(feature = "axum")]

mod faults;
mod healthy;
mod model;

use model::{Clients, Kind, Outcome, Phase, Resource, Route, Workload, draw};
use tower_shed::ShedLayer;

/// Keeps the drawn workloads small enough for a debug build.
const MOST_REQUESTS: f64 = 2_000.0;

fn shed(workload: &Workload) -> Outcome {
    model::run(workload, Some(ShedLayer::new()))
}

/// Half of capacity for three seconds, and then this load for eight.
fn surge(load: f64) -> [Phase; 2] {
    [Phase::new(3.0, 0.5).unscored(), Phase::new(8.0, load)]
}

#[test]
fn drawn_overloads_keep_most_of_their_goodput() {
    let workloads = (500..524).map(|seed| draw::overload(seed, MOST_REQUESTS));
    let (mut with, mut without): (Vec<_>, Vec<_>) =
        workloads.map(|workload| (shed(&workload).goodput(), model::run(&workload, None).goodput())).unzip();
    with.sort_by(f64::total_cmp);
    without.sort_by(f64::total_cmp);
    assert!(with[12] > 0.85 && with.iter().sum::<f64>() > 0.75 * 24.0, "{with:.2?}");
    assert!(without[12] < 0.2, "these are overloads: {without:.2?}");
}

#[test]
fn drawn_healthy_workloads_are_left_alone() {
    for seed in 500..524 {
        let workload = draw::healthy(seed, MOST_REQUESTS);
        let outcome = shed(&workload);
        assert_eq!(outcome.refused(), 0.0, "{} of seed {seed}", workload.shape);
        assert!(outcome.on_time() > 0.9, "{} of seed {seed}: {}", workload.shape, outcome.on_time());
    }
}

#[test]
fn every_kind_of_bottleneck_stays_on_time_under_a_surge() {
    for (kind, slots, cost) in
        [(Kind::Pool, 4, 0.02), (Kind::Workers, 8, 0.04), (Kind::Shared, 1, 0.005), (Kind::Runtime, 1, 0.005)]
    {
        let outcome = shed(&Workload::simple(kind, slots, cost, surge(4.0)));
        assert!(outcome.goodput() > 0.92, "{kind:?}: {}", outcome.goodput());
        let settled = outcome.during(4.5..11.0);
        assert!(settled.delay(0.99) < 0.15, "{kind:?}: {}", settled.delay(0.99));
        assert!((0.72..0.8).contains(&settled.refused()), "{kind:?}: {}", settled.refused());
    }
}

#[test]
fn work_after_an_await_is_limited_too() {
    let mut workload = Workload::simple(Kind::Runtime, 1, 0.004, surge(4.0));
    workload.routes[0].lead = 0.01;
    assert!(shed(&workload).goodput() > 0.9);
}

#[test]
fn a_full_dependency_is_told_from_a_slow_one() {
    let phases = [Phase::new(3.0, 0.8).unscored(), Phase { slowdown: 4.0, ..Phase::new(8.0, 0.8) }];
    let brownout =
        |seed| shed(&Workload { seed, ..Workload::simple(Kind::Pool, 10, 0.02, phases) }).goodput();
    let goodput = (1..=8).map(brownout).sum::<f64>() / 8.0;
    assert!(goodput > 0.93, "{goodput}");

    for slowdown in [4.0, 10.0] {
        let phases = [phases[0], Phase { slowdown, ..phases[1] }];
        let slower = shed(&Workload::simple(Kind::Wide, 10, 0.02, phases));
        assert_eq!(slower.refused(), 0.0);
        assert!(slower.on_time() > 0.95, "{}", slower.on_time());
    }
}

#[test]
fn a_cold_start_into_overload_finds_the_limit() {
    assert!(shed(&Workload::simple(Kind::Pool, 5, 0.02, [Phase::new(8.0, 4.0)])).goodput() > 0.9);
}

#[test]
fn fifty_quiet_routes_share_one_limit() {
    let mut workload = Workload::simple(Kind::Pool, 5, 0.02, surge(4.0));
    workload.routes = vec![Route::new(0, 5.0, 0.02); 50];
    assert!(shed(&workload).goodput() > 0.88);
}

#[test]
fn a_flood_spares_its_neighbours() {
    let mut workload = Workload::simple(Kind::Pool, 5, 0.02, surge(4.0));
    workload.resources.push(Resource { kind: Kind::Wide, slots: 1 });
    let steady = |resource, rate, cost| Route { bystander: true, ..Route::new(resource, rate, cost) };
    workload.routes.extend([
        steady(1, 100.0, 0.05),
        steady(0, 10.0, 0.02),
        Route { critical: true, ..steady(0, 50.0, 0.02) },
    ]);
    let outcome = shed(&workload);
    assert!(outcome.route(0).refused() > 0.6);
    assert_eq!(outcome.route(1).refused(), 0.0, "a route on another dependency");
    assert!(outcome.route(2).refused() < 0.1, "a quiet route on the same pool");
    assert!(outcome.route(3).on_time() > 0.98, "a critical route on the same pool");
}

#[test]
fn two_bottlenecks_each_get_a_limit() {
    let mut workload = Workload::simple(Kind::Pool, 4, 0.02, surge(3.0));
    workload.resources.push(Resource { kind: Kind::Pool, slots: 6 });
    workload.routes.push(Route::new(1, 70.0, 0.05));
    let goodput = shed(&workload).goodput();
    assert!(goodput > 0.8, "{goodput}");
}

#[test]
fn refusals_stop_soon_after_the_overload() {
    for (kind, slots, cost) in [(Kind::Pool, 5, 0.02), (Kind::Runtime, 1, 0.004)] {
        let phases = [Phase::new(2.0, 0.5), Phase::new(3.0, 4.0), Phase::new(4.0, 0.75)];
        let outcome = shed(&Workload::simple(kind, slots, cost, phases));
        assert!(outcome.during(4.5..5.0).refused() > 0.6, "{kind:?}");
        assert_eq!(outcome.during(5.5..9.0).refused(), 0.0, "{kind:?}");
    }
}

#[test]
fn a_closed_loop_is_shed_only_when_everyone_is_late() {
    let closed = |clients| {
        shed(&Workload {
            clients: Clients::Closed(clients),
            ..Workload::simple(Kind::Pool, 4, 0.02, [Phase::new(8.0, 1.0)])
        })
    };
    let few = closed(24);
    assert_eq!(few.refused(), 0.0);
    assert!(few.on_time() > 0.97, "{}", few.on_time());
    let late = closed(160).during(5.0..8.0).delay(0.9);
    assert!(late < 0.2, "{late}");
}

#[test]
fn routes_that_begin_in_a_queue_join_its_limit() {
    let phases = [Phase::new(3.0, 0.02).unscored(), Phase::new(8.0, 1.0)];
    let mut workload =
        Workload { clients: Clients::Closed(100), ..Workload::simple(Kind::Pool, 2, 0.02, phases) };
    workload.routes = vec![Route::new(0, 20.0, 0.02); 5];
    let late = shed(&workload).during(8.0..11.0).delay(0.9);
    assert!(late < 0.2, "{late}");
}

#[test]
fn a_request_for_a_long_handler_waits_for_about_one_other() {
    let outcome = shed(&Workload::simple(Kind::Runtime, 1, 0.02, surge(4.0)));
    let delay = outcome.during(4.0..11.0).delay(0.5);
    assert!(outcome.goodput() > 0.95 && delay < 0.015, "{} after {delay}", outcome.goodput());
}
