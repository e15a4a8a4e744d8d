//! How long requests wait before any is refused, and what an observer sees.

use crate::{phases, shed, surge};
use lab::score::Outcome;
use lab::simulation::{Front, run};
use lab::workload::{Kind, Resource, Stream, Workload};
use std::time::Duration;
use tower_shed::{Counts, ShedLayer};

const BOTTLENECKS: [(Kind, usize, f64); 2] = [(Kind::Pool, 5, 0.02), (Kind::Runtime, 1, 0.004)];

fn within_200_ms(workload: &Workload) -> Outcome {
    run(workload, Front::Layer(ShedLayer::new().max_wait(Duration::from_millis(200))))
}

#[test]
fn refusals_begin_when_the_backlog_passes_what_callers_wait_for() {
    for (kind, slots, cost) in BOTTLENECKS {
        // From three seconds on, the backlog grows by two seconds in each.
        let workload = surge(kind, slots, cost, 3.0);
        let (impatient, patient) = (shed(&workload), shed(&workload.timeout(30.0)));
        assert!(impatient.during(4.6..5.2).refused() > 0.5, "{kind:?}");
        let refused_by =
            |time| patient.records.iter().filter(|it| it.ended < time && it.is_refused()).count();
        assert!(refused_by(5.0) == 0 && refused_by(7.0) > 0, "{kind:?}");
        let waits = patient.records.iter().filter(|it| it.request.due > 7.0 && it.is_refused());
        assert!(waits.map(|it| it.latency()).fold(0.0, f64::max) < 0.1, "{kind:?}: refusals are quick");
    }
}

#[test]
fn max_wait_refuses_the_part_of_a_blip_that_would_be_late() {
    for (kind, slots, cost) in BOTTLENECKS {
        let blip = phases(kind, slots, cost, &[(0.5, 3.0), (2.0, 3.0), (0.5, 8.0)]).timeout(30.0);
        let (patient, bounded) = (shed(&blip), within_200_ms(&blip));
        assert!(patient.served() == 1.0 && patient.delay(0.99) > 1.0, "{kind:?}");
        assert!(bounded.refused() > 0.15 && bounded.delay(0.99) < 0.3, "{kind:?}: {}", bounded.delay(0.99));
    }
}

#[test]
fn max_wait_refuses_nothing_where_there_is_no_queue() {
    let mut workload = Workload::new([Resource::wide()], [Stream::new(200.0, 0.02)], 0.0..20.0);
    workload.resources[0].slow(5.0, 50.0);
    assert_eq!(within_200_ms(&workload).served(), 1.0);
}

fn observe(workload: &Workload) -> Counts {
    let layer = ShedLayer::new().observe_only();
    let handle = layer.handle();
    let outcome = run(workload, Front::Layer(layer));
    assert!(outcome.records == run(workload, Front::Bare).records, "an observer changes nothing");
    handle.snapshot().total
}

#[test]
fn an_observer_counts_what_would_be_held_and_what_would_be_refused() {
    let calm = observe(&surge(Kind::Pool, 5, 0.02, 0.5));
    assert_eq!((calm.would_hold, calm.would_refuse.len()), (0, 0));

    let mut slowdown = surge(Kind::Wide, 5, 0.02, 0.5);
    slowdown.resources[0].slow(3.0, 20.0);
    let slowdown = observe(&slowdown);
    assert!(slowdown.would_hold > 0 && slowdown.would_refuse.is_empty(), "{slowdown:?}");

    let overload = observe(&surge(Kind::Pool, 5, 0.02, 4.0));
    assert!(overload.would_hold > 0 && overload.would_refuse["queue_full"] > 4000, "{overload:?}");
}
