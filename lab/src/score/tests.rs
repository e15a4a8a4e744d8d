use super::{Fate, Outcome, Record};
use crate::workload::{Caller, Request, Resource, Stream, Workload};

const REFUSED: Fate = Fate::Refused("full");

/// Streams 0 and 1 are on a pool of one slot, 2 has no limit, and 3 is unscored. Each has its own
/// route. The time from 1 s to 7 s is scored, so a slice is a second.
fn outcome(records: impl IntoIterator<Item = Record>) -> Outcome {
    let stream = |route| Stream::new(1.0, 0.0).route(route);
    let streams = [stream(0), stream(1), stream(2).on(1), stream(3).unscored()];
    let workload = Workload::new([Resource::pool(1), Resource::wide()], streams, 1.0..7.0);
    Outcome::new(&Workload { after: 1.0, ..workload }, records.into_iter().collect())
}

fn record(stream: usize, due: f64, cost: f64, delay: f64, fate: Fate) -> Record {
    Record {
        request: Request { stream, due, cost, ..Request::default() },
        lag: 0.0,
        ended: due + cost + delay,
        fate,
    }
}

fn served(due: f64, cost: f64) -> Record {
    record(0, due, cost, 0.0, Fate::Served)
}

fn refused(stream: usize, due: f64) -> Record {
    record(stream, due, 0.25, 0.0, REFUSED)
}

#[test]
fn goodput_is_timely_work_over_capacity() {
    let outcome = outcome([
        served(0.5, 0.25),
        served(1.0, 0.25),
        record(0, 1.0, 0.25, 0.125, Fate::Served),
        record(0, 1.5, 0.25, 0.25, Fate::Served),
        record(0, 1.5, 0.25, 1.0, Fate::TimedOut),
        refused(0, 1.5),
        served(7.0, 0.25),
    ]);
    assert_eq!(outcome.goodput(), 0.5);
    let scored = outcome.scored();
    assert_eq!((scored.requests(), scored.served(), scored.on_time(), scored.refused()), (5, 0.6, 0.4, 0.2));
    assert_eq!((scored.delay(0.5), scored.delay(1.0)), (0.125, 0.25));
    assert_eq!((scored.time_to_refusal(), scored.reasons()["full"]), (0.25, 1));
    assert!(outcome.series(1.0).iter().map(|(_, second)| second.requests()).eq([1, 5, 0, 0, 0, 0, 0, 1]));
}

#[test]
fn perfect_is_never_more_than_was_offered() {
    assert_eq!(outcome([served(1.5, 0.25)]).goodput(), 1.0);
}

#[test]
fn work_is_weighed_by_its_cost() {
    assert_eq!(outcome([served(1.5, 0.25), record(0, 1.5, 0.75, 0.0, REFUSED)]).goodput(), 0.25);
}

#[test]
fn resources_are_weighed_by_their_requests() {
    assert_eq!(outcome([served(1.5, 1.0), refused(2, 1.5)]).goodput(), 0.5);
}

#[test]
fn an_unscored_stream_counts_only_in_its_class() {
    let outcome = outcome([served(1.5, 0.25), refused(3, 1.5)]);
    assert_eq!((outcome.goodput(), outcome.scored().served()), (1.0, 1.0));
    assert_eq!((outcome.class("/0").refused(), outcome.class("/3").refused()), (0.0, 1.0));
}

#[test]
fn a_timeout_is_a_failure_and_a_refusal_is_not() {
    let failures = [record(0, 1.5, 0.0, 0.0, Fate::Failed), record(0, 1.0, 0.0, 1.0, Fate::TimedOut)];
    let outcome = outcome(failures.into_iter().chain([refused(0, 3.0)]));
    assert_eq!((outcome.last_failure(), outcome.last_refusal()), (2.0, 3.25));
}

#[test]
fn recovery_ends_with_the_last_refusal() {
    assert_eq!(outcome([refused(0, 2.0)]).recovery(), Some(0.0));
    assert_eq!(outcome([refused(0, 7.25)]).recovery(), Some(0.5));
}

#[test]
fn a_late_client_is_reported() {
    let punctual = served(1.5, 0.25);
    assert!(!outcome([punctual]).client_fell_behind());
    assert!(outcome([Record { lag: 0.04, ..punctual }]).client_fell_behind());
    assert!(outcome([Record { fate: Fate::Unsent, ..punctual }]).client_fell_behind());
}

#[test]
fn fairness_compares_the_slot_time_that_callers_were_served() {
    let streams = [0, 1].map(|tenant| Stream::new(1.0, 0.0).caller(Caller::Tenant(tenant)));
    let workload = Workload::new([Resource::pool(1)], streams, 0.0..1.0);
    let fairness = |records: &[Record]| Outcome::new(&workload, records.into()).fairness();
    let other = record(1, 0.0, 0.5, 0.0, Fate::Served);
    assert_eq!(fairness(&[served(0.0, 0.25), served(0.5, 0.25), other]), Some(1.0));
    assert_eq!(fairness(&[refused(0, 0.0), other]), Some(0.5));
    assert_eq!(fairness(&[other]), None);
}
