//! The small measures that the laws are built from.

use super::*;
use crate::law::backlog::Backlog;
use crate::law::batch::{Batch, LEAST_BUDGET};
use crate::law::round::{Purpose, Reading};
use crate::law::shortfall::Shortfall;
use crate::law::vitals::Vitals;
use crate::law::work::Meter;
use crate::law::{Mean, Usual};
use Outcome::{Rejected, Served};

#[test]
fn a_delay_is_felt_by_its_share_of_the_base() {
    assert_eq!([0.1, 0.2].map(|delay| profile(1.0, 1.0).would_feel(delay)), [false, true]);
}

#[test]
fn steady_latencies_make_a_count_more_precise_within_bounds() {
    assert_eq!(
        [0.0, 0.5625, 4.0].map(|variance| Usual { rate: 1.0, variance }.precision()),
        [0.5, 0.75, 1.0]
    );
}

#[test]
fn a_rejection_is_an_answer_if_it_did_the_work() {
    let outcome = |(latency, base)| sample(0.0, latency, Rejected).outcome_beside(base);
    assert_eq!([(0.03, 0.1), (0.02, 0.1), (0.03, 0.0)].map(outcome), [Served, Rejected, Rejected]);
}

#[test]
fn only_a_new_mean_is_replaced_by_its_first_value() {
    let [mut new, mut settled] = [Mean::default(), Mean::settled(2.0)];
    new.add(4.0, 0.25);
    settled.add(4.0, 0.25);
    assert_eq!([new.get(), settled.get()], [Some(4.0), Some(2.5)]);
}

#[test]
fn a_corrected_cost_changes_the_backlog_and_is_no_growth() {
    let mut backlog = Backlog::default();
    backlog.capacity = 2.0;
    backlog.arrive(1.0);
    backlog.revalue(99.0);
    backlog.advance(0.0, false);
    assert_eq!((backlog.seconds(), backlog.is_growing()), (50.0, false));
}

#[test]
fn a_batch_takes_part_of_a_cost_only_for_want_of_a_whole_one_and_goes_stale() {
    let mut batch = Batch::new(0.0);
    assert_eq!(batch.read(0), LEAST_BUDGET);
    batch.learn_first(0, 0.001);
    batch.learn_first(0, 0.002);
    assert_eq!((batch.read(0), batch.is_stale(0.9), batch.is_stale(1.1)), (0.001, false, true));
}

#[test]
fn a_shortfall_needs_latency_that_keeps_rising_beyond_patience_and_answers_that_do_not() {
    // Each second has 100 arrivals, and so many answers with this latency.
    let share = |seconds: [(u32, f64); 3]| {
        let mut shortfall = Shortfall::default();
        for (now, (answers, latency)) in [0.0, 1.0, 2.0].into_iter().zip(seconds) {
            (0..100).for_each(|_| _ = shortfall.begin(now, 1));
            (0..answers).for_each(|_| shortfall.end(sample(now, latency, Served)));
        }
        shortfall.begin(3.0, 1)
    };
    assert_eq!(share([(50, 2.0), (50, 4.0), (50, 6.0)]), 0.5);
    assert_eq!(share([(50, 1.0), (50, 2.0), (50, 3.0)]), 0.0, "callers still wait");
    assert_eq!(share([(20, 2.0), (40, 4.0), (80, 6.0)]), 0.0, "it is catching up");
    assert_eq!(share([(50, 2.0), (50, 6.0), (50, 6.0)]), 0.0, "it has only become slower");
}

#[test]
fn a_route_that_has_been_idle_is_not_stuck() {
    let stuck_for = |(second_at, in_flight)| {
        let mut vitals = Vitals::default();
        vitals.begin(0.0, 1, || 1);
        vitals.begin(second_at, 1, || in_flight);
        vitals.stuck_for(second_at, 0.01, in_flight)
    };
    assert_eq!([(10.0, 1), (10.0, 2), (1.0, 1)].map(stuck_for), [None, Some(10.0), Some(1.0)]);
}

#[test]
fn late_answers_make_a_route_slow_unless_most_are_still_in_flight() {
    let mut vitals = Vitals::default();
    (0..3).for_each(|_| vitals.end(1.0, sample(0.0, 1.0, Served), 0.01, |_| 0.0));
    assert_eq!([0, 100].map(|in_flight| vitals.of_ended(1.0, 0.01, in_flight)), [Some((true, 0.0)), None]);
}

#[test]
fn a_meter_forgets_the_requests_of_a_route_that_leaves() {
    let mut meter = Meter::default();
    for (route, running) in [(0, 2.0), (1, 3.0)] {
        meter.set(route, 1.0, 1.0);
        meter.count(0.0, route, running);
    }
    meter.remove(0);
    assert_eq!((meter.running, meter.running_of(0), meter.running_of(1)), (3.0, 0.0, 3.0));
}

#[test]
fn a_round_lasts_as_long_as_its_purpose_needs() {
    // The capacity is 10, or 100 answers a second.
    let suffices = |answers: u32, length: f64, in_flight: f64| {
        let mut meter = Meter::default();
        meter.set(0, 100.0, 0.1);
        meter.sum_up();
        (0..answers).for_each(|_| meter.answer(0, 0.1, 1.0));
        let round = Reading::of(&meter, length, in_flight, Usual::default());
        [Purpose::Leave, Purpose::Measure, Purpose::Compare, Purpose::Follow]
            .map(|it| round.is_enough(&meter, it))
    };
    assert_eq!(suffices(10, 0.1, 12.0), [false; 4]);
    assert_eq!(suffices(50, 0.5, 12.0), [true, false, false, false]);
    assert_eq!(suffices(80, 0.8, 12.0), [true, true, true, false]);
    assert_eq!(suffices(80, 0.8, 40.0), [true, true, false, false], "a long queue needs longer to compare");
    assert_eq!(suffices(110, 1.1, 12.0), [true; 4]);
    assert_eq!(suffices(15, 0.5, 3.0), [true; 4], "work has clearly fallen");
    assert_eq!(suffices(65, 0.5, 13.0), [true, true, false, true], "there is room");
    assert_eq!(suffices(65, 0.5, 16.0), [true, false, false, false], "there is still a queue");
    assert_eq!(suffices(50, 0.5, 10.0), [true, false, false, false], "there is no more work");
}
