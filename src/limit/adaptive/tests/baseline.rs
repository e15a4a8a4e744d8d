use super::{assert_close, served};
use crate::limit::adaptive::baseline::Baseline;
use crate::limit::adaptive::watch::Flow;
use crate::limit::adaptive::{Outcome, Sample};

/// Takes in so many like requests, each leaving `in_flight` behind. Four came before the first ended.
fn feed(baseline: &mut Baseline, now: f64, count: usize, sample: Sample, in_flight: u64) -> bool {
    let arrived = if baseline.base().is_none() { 4 } else { 1000 };
    let flow = || Flow { at: now, arrived, departed: arrived.saturating_sub(in_flight) };
    (0..count).fold(true, |_, _| baseline.sample(now, sample, flow))
}

/// A sure base of 100 ms, with which a request is overdue after 175.
fn known() -> Baseline {
    let mut baseline = Baseline::default();
    feed(&mut baseline, 100.0, 1, served(0.1), 0);
    assert!(baseline.is_ripe() && !baseline.is_sure() && baseline.born == 99.9);
    feed(&mut baseline, 100.0, 15, served(0.1), 0);
    assert!(baseline.is_sure());
    assert_close(baseline.overdue_after(), 0.175);
    baseline
}

fn deep(latency: f64) -> Sample {
    Sample { depth: 10, ..served(latency) }
}

#[test]
fn a_queue_never_raises_the_base_and_quicker_work_always_lowers_it() {
    let base_after = |count, sample| {
        let mut baseline = known();
        feed(&mut baseline, 101.0, count, sample, 5);
        baseline.base().unwrap()
    };
    assert_close(base_after(5000, deep(0.17)), 0.1);
    assert_close(base_after(5000, served(0.17)), 0.17);
    // Two are believed, each up to 4 times the overdue time, and then it must be a queue of other routes.
    assert_close(base_after(5000, served(50.0)), 0.18);
    assert!((0.02..0.027).contains(&base_after(5000, deep(0.02))));
}

#[test]
fn a_lucky_first_request_is_outgrown_unless_a_queue_is_growing() {
    for (in_flight, base) in [(9, 0.47), (11, 0.02)] {
        let mut baseline = Baseline::default();
        feed(&mut baseline, 100.0, 1, served(0.02), 0);
        feed(&mut baseline, 101.0, 28, deep(0.5), in_flight);
        assert_eq!(baseline.base(), Some(0.02));
        feed(&mut baseline, 101.0, 10, deep(0.5), in_flight);
        assert!((0.7 * base..=base).contains(&baseline.base().unwrap()), "{baseline:?}");
    }
}

#[test]
fn the_quickest_of_a_cohort_is_not_yet_a_base() {
    let mut baseline = Baseline::default();
    assert!(!feed(&mut baseline, 100.0, 1, Sample { outcome: Outcome::Abandoned, ..deep(1.0) }, 0));
    feed(&mut baseline, 100.0, 8, deep(0.1), 0);
    assert!(!baseline.is_ripe());
    feed(&mut baseline, 100.0, 1, deep(0.1), 0);
    assert!(baseline.is_ripe());
}

#[test]
fn timeouts_are_told_from_impatience_long_polls_and_quick_failures() {
    use Outcome::*;
    for (outcome, latency, is_work, is_lost) in [
        (Abandoned, 0.1, false, false),
        (Abandoned, 0.2, true, false),
        (Abandoned, 11.0, true, true),
        (Abandoned, 13.0, true, false),
        (Failed, 0.1, false, false),
        (Failed, 0.6, true, false),
        (Failed, 0.8, true, true),
        (Rejected, 5.0, true, false),
    ] {
        let mut baseline = known();
        let work = feed(&mut baseline, 101.0, 16, Sample { outcome, ..served(latency) }, 0);
        assert_eq!((work, baseline.base()), (is_work, Some(0.1)), "{outcome:?} after {latency}");
        assert_close(baseline.lost, if is_lost { 0.644 } else { 0.0 });
        feed(&mut baseline, 101.0, 16, served(0.1), 0);
        assert_close(baseline.lost, if is_lost { 0.229 } else { 0.0 });
    }
}

#[test]
fn late_answers_are_counted_and_fade() {
    let mut baseline = known();
    feed(&mut baseline, 101.0, 8, deep(0.5), 0);
    assert_eq!((baseline.prompt_at, baseline.late_lately(101.0)), (100.0, 8.0));
    assert_close(baseline.late_lately(101.35), 2.94);
    assert_close(baseline.recent, 0.46);
}

#[test]
fn what_a_limit_found_is_on_probation_unless_the_base_was_new() {
    let resumed = || {
        let mut baseline = known();
        baseline.resume(200.0, 0.5);
        baseline
    };
    for (now, base) in [(349.0, 0.1), (351.0, 0.5)] {
        let mut baseline = resumed();
        feed(&mut baseline, now, 1, deep(0.5), 0);
        assert_eq!((baseline.base(), baseline.normal()), (Some(base), 0.5));
    }
    let mut recovered = resumed();
    feed(&mut recovered, 201.0, 2000, deep(0.1), 0);
    assert!(recovered.normal() < 0.135);

    let mut new = Baseline::default();
    feed(&mut new, 100.0, 1, served(0.02), 0);
    new.resume(101.0, 0.5);
    assert_eq!(new.base(), Some(0.5));
}
