//! More demand than capacity.

use crate::{mixed_routes, phases, shed, surge};
use lab::workload::{Kind, Resource, Stream, Time, Workload};
use tower_shed::Priority;

#[test]
fn every_kind_of_bottleneck_stays_on_time_under_a_surge() {
    for (kind, slots, cost) in
        [(Kind::Pool, 4, 0.02), (Kind::Workers, 8, 0.04), (Kind::Shared, 1, 0.005), (Kind::Runtime, 1, 0.005)]
    {
        let outcome = shed(&surge(kind, slots, cost, 4.0));
        assert!(outcome.goodput() > 0.92, "{kind:?}: {}", outcome.goodput());
        let settled = outcome.during(4.5..11.0);
        assert!(settled.delay(0.99) < 0.15, "{kind:?}: {}", settled.delay(0.99));
        assert!((0.72..0.8).contains(&settled.refused()), "{kind:?}: {}", settled.refused());
    }
}

#[test]
fn work_after_an_await_is_limited_too() {
    let mut workload = surge(Kind::Runtime, 1, 0.002, 4.0);
    workload.streams.iter_mut().for_each(|stream| stream.lead = Time::LogNormal(0.01, 0.5));
    for seed in 0..12 {
        let outcome = shed(&workload.clone().seed(seed));
        assert!(outcome.goodput() > 0.92, "{seed}: {}", outcome.goodput());
        assert_eq!(outcome.during(7.0..11.0).timed_out(), 0.0, "{seed}: the excess is refused");
    }
}

#[test]
fn a_full_dependency_is_told_from_a_slow_one() {
    let slowing = |kind, slowdown| {
        let mut workload = phases(kind, 10, 0.02, &[(0.8, 3.0), (0.8, 8.0)]);
        workload.resources[0].slow(3.0, slowdown);
        workload
    };
    let goodput = (1..=8).map(|seed| shed(&slowing(Kind::Pool, 4.0).seed(seed)).goodput()).sum::<f64>() / 8.0;
    assert!(goodput > 0.92, "{goodput}");

    for slowdown in [4.0, 10.0] {
        let slower = shed(&slowing(Kind::Wide, slowdown));
        assert_eq!(slower.refused(), 0.0);
        assert!(slower.on_time() > 0.95, "{}", slower.on_time());
    }
}

#[test]
fn a_cold_start_into_overload_finds_the_limit() {
    let goodput = shed(&phases(Kind::Pool, 5, 0.02, &[(4.0, 8.0)])).goodput();
    assert!(goodput > 0.9, "{goodput}");
}

#[test]
fn fifty_quiet_routes_share_one_limit() {
    let mut workload = surge(Kind::Pool, 5, 0.02, 4.0);
    let spread = |stream: Stream| (0..50).map(move |route| stream.times(0.02).route(route));
    workload.streams = workload.streams.into_iter().flat_map(spread).collect();
    let goodput = shed(&workload).goodput();
    assert!(goodput > 0.88, "{goodput}");
}

#[test]
fn a_flood_spares_its_neighbours() {
    let mut workload = surge(Kind::Pool, 5, 0.02, 4.0);
    workload.resources.push(Resource::wide());
    workload.streams.extend([
        Stream::new(100.0, 0.05).on(1).route(1),
        Stream::new(10.0, 0.02).route(2),
        Stream { tier: Priority::Critical, ..Stream::new(50.0, 0.02).route(3) },
    ]);
    let outcome = shed(&workload);
    assert!(outcome.route(0).refused() > 0.6);
    assert_eq!(outcome.route(1).refused(), 0.0, "a route on another dependency");
    assert!(outcome.route(2).refused() < 0.1, "a quiet route on the same pool");
    assert!(outcome.route(3).on_time() > 0.98, "a critical route on the same pool");
}

#[test]
fn two_bottlenecks_are_both_kept_on_time() {
    let mut workload = surge(Kind::Pool, 4, 0.02, 3.0);
    workload.resources.push(Resource::new(Kind::Pool, 6));
    let second = surge(Kind::Pool, 6, 0.05, 1.75).streams;
    workload.streams.extend(second.into_iter().map(|stream| stream.on(1).route(1)));
    let goodput = shed(&workload).goodput();
    assert!(goodput > 0.8, "{goodput}");
}

#[test]
fn refusals_stop_soon_after_the_overload() {
    for (kind, slots, cost) in [(Kind::Pool, 5, 0.02), (Kind::Runtime, 1, 0.004)] {
        let outcome = shed(&phases(kind, slots, cost, &[(0.5, 2.0), (4.0, 3.0), (0.75, 4.0)]));
        assert!(outcome.during(4.5..5.0).refused() > 0.6, "{kind:?}");
        assert_eq!(outcome.during(5.5..9.0).refused(), 0.0, "{kind:?}");
    }
}

#[test]
fn a_closed_loop_is_shed_only_beyond_its_patience() {
    let closed = |clients, routes| {
        let of_route = |route| {
            [Stream::new(10.0, 0.02), Stream::closed(clients / routes, 0.02).from(2.0)]
                .map(|it| it.route(route))
        };
        shed(
            &Workload::new([Resource::new(Kind::Pool, 4)], (0..routes).flat_map(of_route), 0.0..10.0)
                .timeout(1.0),
        )
    };
    let few = closed(16, 1);
    assert_eq!(few.refused(), 0.0);
    assert!(few.on_time() > 0.97, "{}", few.on_time());
    for routes in [1, 5] {
        let late = closed(400, routes).during(7.0..10.0).delay(0.9);
        assert!(late < 0.2, "{routes} routes: {late}");
    }
}

#[test]
fn a_flood_that_begins_with_a_burst_is_limited_once_that_has_drained() {
    let mut workload = surge(Kind::Pool, 10, 0.02, 4.0).timeout(30.0);
    workload.streams.push(Stream::new(80_000.0, 0.02).during(3.0..3.01));
    let delay = shed(&workload).during(7.0..10.0).delay(0.5);
    assert!(delay < 0.1, "{delay}");
}

#[test]
fn a_request_for_a_long_handler_waits_for_about_one_other() {
    let outcome = shed(&surge(Kind::Runtime, 1, 0.02, 4.0));
    let delay = outcome.during(4.5..11.0).delay(0.5);
    assert!(outcome.goodput() > 0.95 && delay < 0.015, "{} after {delay}", outcome.goodput());
}

#[test]
fn the_costly_route_on_a_pool_is_shed_first() {
    for (load, modest) in [(1.3, 2), (3.0, 1)] {
        let calm = mixed_routes(0.5).map(|stream| stream.during(0.0..10.0));
        let streams = calm.into_iter().chain(mixed_routes(load).map(|stream| stream.from(10.0)));
        let workload = Workload::new([Resource::new(Kind::Pool, 10)], streams, 10.0..40.0).timeout(1.0);
        // Single runs at the lesser load vary by twenty points, so the median one is judged.
        let mut outcomes = [1, 2, 3, 4, 5].map(|seed| shed(&workload.clone().seed(seed)));
        outcomes.sort_by(|a, b| a.goodput().total_cmp(&b.goodput()));
        let outcome = &outcomes[2];
        assert!(outcome.goodput() > 0.8, "{load}: {}", outcome.goodput());
        for route in 0..modest {
            let settled = outcome.route(route).during(15.0..40.0);
            assert!(settled.served() > 0.99 && settled.delay(0.5) < 0.1, "{load}: route {route}");
        }
        assert!(outcome.route(2).during(20.0..40.0).served() < 0.8, "{load}");
    }
}

#[test]
fn the_costly_route_on_the_runtime_is_shed_first() {
    let routes = [Stream::new(200.0, 0.0005), Stream::new(10.0, 0.2).route(1)];
    let outcome = shed(&Workload::new([Resource::new(Kind::Runtime, 1)], routes, 0.0..30.0).timeout(2.0));
    assert_eq!(outcome.route(0).served(), 1.0);
    assert!((0.35..0.55).contains(&outcome.route(1).served()), "{}", outcome.route(1).served());
}

#[test]
fn critical_requests_are_on_time_from_the_start_of_a_flood() {
    let mut workload = phases(Kind::Pool, 10, 0.02, &[(0.3, 3.0), (3.8, 8.0)]);
    workload.streams.push(Stream { tier: Priority::Critical, ..Stream::new(100.0, 0.02).route(1) });
    let on_time = shed(&workload).route(1).during(3.0..11.0).on_time();
    assert!(on_time >= 0.99, "{on_time}");
}
