//! Most of a route's requests are fine, and the rest are not.

use crate::{bare, shed};
use lab::workload::{Kind, Resource, Stream, Time, Workload};

#[track_caller]
fn assert_keeps_its_answers(resources: Vec<Resource>, streams: Vec<Stream>) {
    let workload = Workload::new(resources, streams, 10.0..30.0).timeout(5.0);
    let kept = shed(&workload).kept(&bare(&workload));
    assert!(kept > 0.99, "{kept}");
}

#[test]
fn some_or_most_begin_to_fail_slowly() {
    for (rate, share, after) in [(200.0, 0.1, 1.0), (400.0, 0.7, 3.0)] {
        let failing = Stream::waiting(share * rate, Time::LogNormal(after, 0.0)).failing();
        let streams = vec![Stream::new((1.0 - share) * rate, 0.02), failing.from(10.0)];
        assert_keeps_its_answers(vec![Resource::wide()], streams);
    }
}

#[test]
fn one_key_is_hot_or_the_misses_overload_the_database() {
    for (slots, others) in [(1, 0.02), (5, 0.001)] {
        let flood = Stream::new(3.0 * slots as f64 / 0.02, 0.02).from(10.0);
        let streams = vec![flood, Stream::new(300.0, others).on(1)];
        assert_keeps_its_answers(vec![Resource::new(Kind::Pool, slots), Resource::wide()], streams);
    }
}

#[test]
fn a_row_lock_stalls_one_route() {
    let mut lock = Resource::new(Kind::Pool, 1);
    lock.stall(10.0..25.0);
    let streams = vec![Stream::new(300.0, 0.01), Stream::new(20.0, 0.005).on(1).route(1)];
    assert_keeps_its_answers(vec![Resource::new(Kind::Pool, 7), lock], streams);
}

#[test]
fn a_lock_that_is_never_freed_holds_up_no_other_route() {
    let mut lock = Resource::new(Kind::Pool, 1);
    lock.stall(10.0..60.0);
    let others = (0..4).map(|route| Stream::new(5.0, 0.15).route(route));
    let streams = others.chain([Stream::new(20.0, 0.005).on(1).route(4)]);
    let workload = Workload::new([Resource::new(Kind::Pool, 10), lock], streams, 10.0..30.0).timeout(5.0);
    for workload in (0..12).map(|seed| workload.clone().seed(seed)) {
        let on_time =
            shed(&workload).during(10.0..30.0).on_time() / bare(&workload).during(10.0..30.0).on_time();
        assert!(on_time > 0.98, "{on_time}");
    }
}
