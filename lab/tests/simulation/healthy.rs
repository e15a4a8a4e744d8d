//! Traffic that looks like an overload and is none.

use crate::{bare, mixed_routes, phases, shed};
use lab::simulation::families::{self, Draw};
use lab::workload::{Arrivals, Kind, Resource, Stream, Time, Workload};

fn on_wide(streams: impl IntoIterator<Item = Stream>, length: f64) -> Workload {
    Workload::new([Resource::wide()], streams, 0.0..length)
}

fn on_pool(streams: impl IntoIterator<Item = Stream>, length: f64) -> Workload {
    Workload::new([Resource::new(Kind::Pool, 10)], streams, 0.0..length)
}

/// Nothing is lost, and at most this share takes twice as long as with no layer, plus 200 ms.
#[track_caller]
fn assert_unharmed(workload: &Workload, slowed: f64) {
    let (with, without) = (shed(workload), bare(workload));
    assert_eq!(without.timed_out(), 0.0, "the workload is not healthy");
    let harm = with.harm(&without);
    assert!(harm.lost == 0.0 && harm.slowed <= slowed, "{harm:?}");
}

#[test]
fn a_slow_tail() {
    assert_unharmed(&on_wide([Stream::new(196.0, 0.02), Stream::new(4.0, 3.0)], 60.0), 0.0);
}

#[test]
fn slow_uploads_beside_quick_ones() {
    let slow = Stream::waiting(30.0, Time::Between(0.5, 4.0)).from(10.0);
    assert_unharmed(&on_wide([Stream::new(40.0, 0.002), slow], 60.0), 0.001);
}

#[test]
fn long_polls_begin_on_a_route_of_short_calls() {
    let polls = Stream::waiting(100.0, Time::LogNormal(20.0, 0.1)).from(10.0);
    assert_unharmed(&on_wide([Stream::new(50.0, 0.02), polls], 50.0), 0.001);
}

#[test]
fn costs_from_a_millisecond_to_seconds_from_cold() {
    assert_unharmed(&on_wide([Stream::waiting(200.0, Time::Between(0.001, 5.0))], 60.0), 0.001);
}

#[test]
fn a_dependency_without_a_limit_slows_down() {
    for (rate, before, after, length) in [(100.0, 0.05, 5.0, 90.0), (5.0, 2.0, 10.0, 400.0)] {
        let mut workload = on_wide([Stream::new(rate, before)], length);
        workload.resources[0].slow(length / 4.0, after / before);
        assert_unharmed(&workload, 0.06);
    }
}

/// Each higher limit buys only a little there, which must not be taken for nothing.
#[test]
fn group_commit_whose_rows_are_dear() {
    let streams = [Stream::new(38.0, 0.0047).during(0.0..10.0), Stream::new(150.0, 0.0047).from(10.0)];
    let workload = Workload::new([Resource::new(Kind::Batch(0.023), 1)], streams, 0.0..30.0);
    (0..8).for_each(|seed| assert_unharmed(&workload.clone().seed(seed), 0.3));
}

#[test]
fn group_commit_gets_busier() {
    let streams = [Stream::new(50.0, 0.002).during(0.0..10.0), Stream::new(300.0, 0.002).from(10.0)];
    assert_unharmed(&Workload::new([Resource::new(Kind::Batch(0.05), 1)], streams, 0.0..40.0), 0.01);
}

/// While these grow they cannot be told from an overload, so the newest go first and some wait longer.
#[test]
fn a_burst_and_a_blip_are_served_in_full() {
    for (rate, length) in [(500.0, 1.0), (200.0, 2.0), (140.0, 12.0)] {
        let extra = Stream::new(rate, 0.05).during(10.0..10.0 + length);
        assert_unharmed(&on_pool([Stream::new(100.0, 0.05), extra], 40.0), 0.12);
    }
}

#[test]
fn an_importer_on_a_pool_or_on_the_runtime() {
    assert_unharmed(&on_pool([Stream::closed(64, 0.05)], 20.0), 0.02);
    let on_runtime = Workload::new([Resource::new(Kind::Runtime, 1)], [Stream::closed(64, 0.01)], 0.0..20.0);
    assert_unharmed(&on_runtime, 0.06);
}

/// Newest-first order would starve some of its callers, while the others came back and went ahead again.
#[test]
fn an_importer_is_served_in_order() {
    let workload =
        on_pool([Stream::new(100.0, 0.05).during(0.0..3.0), Stream::closed(64, 0.05).from(3.0)], 11.0);
    let [with, without] = [shed, bare].map(|front| front(&workload).scored().delay(0.99));
    assert!(with < 1.2 * without, "{with} against {without}");
}

/// The other route's first answers come through the importer's queue, so its base is far too long.
#[test]
fn a_large_importer_starts_cold_beside_another_route() {
    let importer = families::healthy().into_iter().find(|family| family.0 == "importer").unwrap();
    for seed in [317, 1165] {
        assert_unharmed(&Draw::new(importer, seed, 40_000.0).healthy(importer).0, 0.1);
    }
}

#[test]
fn an_importer_with_more_than_ten_thousand_requests_open() {
    let pool = Resource::new(Kind::Pool, 40);
    assert_unharmed(&Workload::new([pool], [Stream::closed(12_000, 0.005)], 0.0..5.0), 0.05);
}

/// Refusals bring its callers back sooner, which looks like the overload going on.
#[test]
fn an_importer_is_served_again_after_a_flood() {
    let streams = [
        Stream::new(100.0, 0.02),
        Stream::closed(800, 0.02).from(2.0),
        Stream::new(1000.0, 0.02).during(2.0..15.0),
    ];
    let outcome = shed(&on_pool(streams, 40.0));
    assert!(outcome.during(14.0..15.0).refused() > 0.5);
    assert_eq!(outcome.during(25.0..40.0).refused(), 0.0);
}

#[test]
fn cheap_and_costly_routes_share_a_busy_pool() {
    assert_unharmed(&on_pool(mixed_routes(0.8), 60.0), 0.01);
}

#[test]
fn a_background_task_computes_between_yields() {
    for background in [(0.5, 0.0), (0.3, 0.03)] {
        let workload =
            Workload::new([Resource::new(Kind::Runtime, 1)], [Stream::new(100.0, 0.001)], 0.0..60.0);
        assert_unharmed(&Workload { background: Some(background), ..workload }, 0.05);
    }
}

#[test]
fn a_dependency_hangs_for_a_minute_and_returns() {
    let mut workload = on_wide([Stream::new(100.0, 1.0)], 100.0).timeout(120.0);
    workload.resources[0].stall(10.0..70.0);
    assert_unharmed(&workload, 0.001);

    let outcome = shed(&workload.timeout(10.0));
    assert!(outcome.last_refusal() < 73.0, "{}", outcome.last_refusal());
    assert_eq!(outcome.during(73.0..100.0).served(), 1.0);
}

#[test]
fn slow_heavy_tailed_routes_outgrow_a_lucky_first_request() {
    for seed in 1..=3 {
        let routes = (0..6).map(|route| Stream::new(15.0, 0.5).sigma(1.2).route(route));
        let outcome = shed(&on_wide(routes, 40.0).seed(seed));
        assert_eq!(outcome.refused(), 0.0);
        assert!(outcome.during(25.0..40.0).delay(0.99) < 0.001, "seed {seed} is still being held back");
    }
}

#[test]
fn a_closed_loop_that_waits_a_little_is_not_refused() {
    let streams = [Stream::closed(8, 0.08).sigma(0.1), Stream::closed(76, 0.08).sigma(0.1).from(2.0)];
    let outcome = shed(&Workload::new([Resource::new(Kind::Workers, 24)], streams, 0.0..10.0));
    assert_eq!(outcome.refused(), 0.0);
    assert!(outcome.during(5.0..10.0).delay(0.95) < 0.25, "the newest do not keep going first");
}

#[test]
fn bursts_are_not_refused_after_an_overload() {
    let mut workload = phases(Kind::Runtime, 1, 0.001, &[(3.0, 2.5), (0.6, 4.0)]);
    for stream in &mut workload.streams {
        stream.arrivals = Arrivals::Open { from: stream.rate(), to: stream.rate(), group: 20 };
    }
    let outcome = shed(&workload);
    assert!(outcome.during(2.0..2.5).refused() > 0.3);
    assert_eq!(outcome.during(3.5..6.5).refused(), 0.0);
}

#[test]
fn new_routes_of_very_different_speeds_are_left_alone() {
    let routes = [Stream::new(500.0, 0.002), Stream::new(200.0, 0.2).route(1)];
    assert_eq!(shed(&on_wide(routes, 3.0)).on_time(), 1.0);
}

#[test]
fn long_polls_of_any_length_share_a_route_with_short_calls() {
    for (sigma, patience) in [(0.1, None), (1.2, None), (0.1, Some(15.0)), (0.1, Some(8.0))] {
        let polls = Stream { patience, ..Stream::new(100.0, 20.0).sigma(sigma) };
        let mut outcome = shed(&on_wide([Stream::new(50.0, 0.02).sigma(sigma), polls], 50.0));
        assert_eq!(outcome.refused(), 0.0, "{sigma} {patience:?}");
        outcome.records.retain(|record| record.request.stream == 0);
        assert!(sigma > 1.0 || outcome.on_time() > 0.99, "{patience:?}: {}", outcome.on_time());
    }
}
