//! A `Bottleneck` around each pool's acquire.

use crate::drawn::{draws, mean};
use crate::{bare, phases, surge};
use lab::score::{Harm, Outcome};
use lab::simulation::families::{HITS, NAMED};
use lab::simulation::{Front, run};
use lab::workload::{Kind, Resource, Stream, Time, Workload};

fn named(workload: &Workload) -> Outcome {
    run(workload, Front::named(workload))
}

#[track_caller]
fn assert_goodput(workload: &Workload) {
    let (with, without) = (named(workload).goodput(), bare(workload).goodput());
    assert!(with > 0.85 && without < 0.3, "{with} {without}");
}

fn cold_surge(slots: usize) -> Workload {
    phases(Kind::Pool, slots, 0.04, &[(3.0, 8.0)])
}

#[test]
fn a_pool_of_any_size_stays_full_and_on_time() {
    for slots in [1, 4, 30] {
        assert_goodput(&surge(Kind::Pool, slots, 0.04, 3.0));
    }
}

#[test]
fn it_needs_no_warm_up() {
    assert_goodput(&cold_surge(4));
    assert_goodput(&cold_surge(30));
}

#[test]
fn one_slot_needs_no_warm_up() {
    assert_goodput(&cold_surge(1));
}

#[test]
fn a_slow_acquire_leaves_no_slot_idle() {
    let mut workload = surge(Kind::Pool, 10, 0.04, 3.0);
    workload.resources[0].slow_acquire(0.0, Time::LogNormal(0.02, 0.5));
    assert_goodput(&workload);
}

#[test]
fn a_crowd_in_a_closed_loop_is_served_on_time() {
    let streams = [Stream::new(100.0, 0.02), Stream::closed(300, 0.02).from(2.0)];
    assert_goodput(&Workload::new([Resource::pool(4)], streams, 2.0..12.0).timeout(1.0));
}

#[test]
fn cache_hits_are_served_at_once_beside_overloaded_misses() {
    let mut workload = surge(Kind::Pool, 4, 0.02, 3.0);
    workload.resources.push(Resource::wide());
    workload.streams.push(Stream::new(300.0, 0.001).on(1).label(HITS).unscored());
    assert_goodput(&workload);
    let hits = named(&workload).class(HITS);
    assert!(hits.served() == 1.0 && hits.delay(1.0) < 0.005, "{} {}", hits.served(), hits.delay(1.0));
}

#[test]
fn drawn_overloads_keep_most_of_their_goodput() {
    // Cache hits do not fit in so small a draw.
    let families: Vec<_> = NAMED.iter().copied().filter(|family| family.0 != "hits-and-misses").collect();
    let mean = mean(&draws(&families, 1), |workload| named(workload).goodput());
    assert!(mean > 0.85, "{mean}");
}

/// What is done to a healthy service whose acquire takes 300 ms from this time on.
fn harm_of_slow_acquire(mut resource: Resource, from: f64) -> Harm {
    resource.slow_acquire(from, Time::LogNormal(0.3, 0.8));
    let workload = Workload::new([resource], [Stream::new(200.0, 0.02)], 0.0..15.0).timeout(5.0);
    named(&workload).harm(&bare(&workload))
}

fn slow_acquires() -> [Harm; 3] {
    [(Resource::wide(), 0.0), (Resource::wide(), 5.0), (Resource::pool(100), 5.0)]
        .map(|(resource, from)| harm_of_slow_acquire(resource, from))
}

#[test]
fn a_wait_that_is_slow_but_no_queue_loses_nothing() {
    assert_eq!(slow_acquires().map(|harm| harm.lost), [0.0; 3]);
}

#[test]
fn a_wait_that_is_slow_but_no_queue_slows_few() {
    let harms = slow_acquires();
    assert!(harms.iter().all(|harm| harm.slowed < 0.12), "{harms:?}");
}

#[test]
fn a_timed_bottleneck_holds_a_surge_at_the_door() {
    let workload = surge(Kind::Pool, 10, 0.04, 3.0);
    let outcome = run(&workload, Front::timed(&workload));
    assert!(outcome.goodput() > 0.85, "{}", outcome.goodput());
    assert!(outcome.records != run(&workload, Front::shed()).records, "its readings are used");
}
