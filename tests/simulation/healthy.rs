//! Traffic that looks like an overload and is none.

use crate::model::{Arrivals, Kind, Resource, Stream, Workload};
use crate::{phases, shed};

fn on_wide(streams: impl IntoIterator<Item = Stream>, length: f64) -> Workload {
    Workload::new([Resource::wide()], streams, 0.0..length)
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
        outcome.records.retain(|record| record.stream == 0);
        assert!(sigma > 1.0 || outcome.on_time() > 0.99, "{patience:?}: {}", outcome.on_time());
    }
}
