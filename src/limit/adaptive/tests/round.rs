use super::assert_close;
use crate::limit::adaptive::lease::Lease;
use crate::limit::adaptive::on_target;
use crate::limit::adaptive::round::{Point, Round};

/// Ends a request every `gap`, with the latency and loss that `draw` gives it and as many in flight
/// as `latency` implies. Gives the result, and how many had ended by then.
fn measure(gap: f64, latency: f64, draw: impl Fn(u32) -> (f64, bool)) -> (Point, u32) {
    let (mut round, limit) = (Round::starting(100.0), (latency / gap).round() as usize);
    let step = |ended| {
        let ((own, lost), now) = (draw(ended), 100.0 + gap * f64::from(ended));
        round.pass(now, limit);
        round.add(now - own, own, 0.1, lost, ended % 4 > 0);
        Some((round.result(limit, on_target)?, ended))
    };
    (1..10_000).find_map(step).expect("it ends")
}

#[test]
fn a_round_lasts_until_it_has_seen_the_slow_and_is_exact() {
    let (point, ended) = measure(0.001, 0.12, |_| (0.12, false));
    assert!((264..=265).contains(&ended), "2.2 latencies, and not {ended} ms");
    [(point.latency, 0.12), (point.throughput, 1000.0), (point.bound, 0.75), (point.stretch(), 1.2)]
        .into_iter()
        .for_each(|(value, expected)| assert_close(value, expected));

    assert_eq!(measure(0.12, 0.12, |_| (0.12, false)).1, 16);
    let spread = |by: f64| move |ended| (if ended % 2 == 0 { 0.12 + by } else { 0.12 - by }, false);
    let (point, ended) = measure(0.01, 0.12, spread(0.06));
    assert!((52..=58).contains(&ended) && (0.075..=0.08).contains(&point.error), "{ended} {point:?}");
    let (point, ended) = measure(0.01, 0.12, spread(0.11));
    assert!(
        point.error > 0.08 && (f64::from(ended) * 0.01 / point.latency).round() == 8.0,
        "{ended} {point:?}"
    );
}

#[test]
fn a_plain_result_ends_it_early() {
    assert_eq!(measure(0.03, 0.03, |_| (0.03, false)).1, 8);
    // Of those that began in the round, eight have ended.
    assert_eq!(measure(0.01, 1.0, |_| (1.0, false)).1, 107);
}

#[test]
fn requests_that_have_not_ended_count_by_littles_law_and_quick_failures_do_not() {
    assert_close(measure(0.001, 0.2, |_| (0.1, false)).0.latency, 0.18);

    let mut round = Round::starting(100.0);
    let result = (1..1000).find_map(|ended| {
        let now = 100.0 + 0.01 * f64::from(ended);
        round.pass(now, 20);
        (0..10).for_each(|_| round.leave_out(0.01));
        round.add(now - 0.1, 0.1, 0.1, false, true);
        round.result(20, on_target)
    });
    assert_close(result.unwrap().latency, 0.1);
    assert_close(result.unwrap().throughput, 200.0);
}

#[test]
fn it_is_failing_if_most_are_lost_and_the_rest_are_slow() {
    let failing = |lost_of_4, served| {
        let mut round = Round::starting(100.0);
        for ended in 0..32 {
            let lost = ended % 4 < lost_of_4;
            round.add(100.0, if lost { 1.0 } else { served }, 0.1, lost, true);
        }
        round.pass(110.0, 1);
        round.result(20, on_target).unwrap().failing
    };
    assert_eq!(
        [failing(4, 0.1), failing(3, 0.9), failing(3, 0.1), failing(1, 0.9)],
        [true, true, false, false]
    );
}

#[test]
fn it_is_clogged_if_slots_stay_taken_while_answers_are_prompt() {
    let clogged = |answers, latency, in_flight, seconds: f64| {
        let mut round = Round::starting(100.0);
        (0..answers).for_each(|_| _ = round.add(100.0, latency, 0.1, false, true));
        round.pass(100.0 + seconds, in_flight);
        round.is_clogged(0.14)
    };
    assert!(clogged(10, 0.1, 10, 1.0));
    assert_eq!(
        [
            clogged(3, 0.1, 10, 1.0),
            clogged(10, 0.2, 10, 1.0),
            clogged(10, 0.1, 8, 1.0),
            clogged(10, 0.1, 100, 0.8)
        ],
        [false; 4]
    );
}

#[test]
fn slots_expire_after_a_whole_lease_and_an_earlier_groups_are_kept_apart() {
    let mut lease = Lease::new(100.0, 2);
    let counts = |lease: &Lease| (lease.expired, lease.expired_since_start());
    lease.renew(101.0, 7);
    assert!(counts(&lease) == (2, 0) && lease.end(100.5) && lease.end(101.0));
    lease.renew(102.0, 20);
    assert_eq!(counts(&lease), (6, 4));
    assert!(!lease.end(99.0) && counts(&lease) == (5, 4));
    assert!(!lease.end(100.5) && counts(&lease) == (4, 3));
}
