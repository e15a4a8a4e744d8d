use super::{assert_close, served};
use crate::limit::adaptive::drain::Drain;
use crate::limit::adaptive::{Outcome, Sample};

/// A backlog of 100 under a limit of 10, of which so many end, `gap` apart. Gives the time too.
fn drained(ends: u32, gap: f64, sample: impl Fn(f64) -> Sample) -> (Drain, f64) {
    let mut drain = Drain::new(100.0);
    drain.add(100.0, 100);
    (1..=ends)
        .map(|ended| gap * f64::from(ended))
        .for_each(|at| drain.end(100.0 + at, Some(sample(at)), 0.1, 10));
    (drain, 100.0 + gap * f64::from(ends))
}

/// Arrivals were twice as fast as the ends are, so the last waits longest.
fn queued(at: f64) -> Sample {
    served(0.2 + at / 2.0)
}

#[test]
fn its_point_comes_from_littles_law_while_it_is_above_the_limit() {
    assert!(drained(0, 0.01, queued).0.point().is_none());
    let (drain, now) = drained(100, 0.01, queued);
    let point = drain.point().unwrap();
    [
        (point.concurrency, 55.0),
        (point.throughput, 100.0),
        (point.latency, 0.55),
        (point.usual, 0.1),
        (point.error, 0.0734),
    ]
    .into_iter()
    .for_each(|(value, expected)| assert_close(value, expected));
    assert_eq!((drain.strays, drain.silence(now + 2.0)), (0, 2.0));
}

#[test]
fn latency_that_rises_with_arrival_shows_a_queue() {
    assert_close(drained(20, 0.01, queued).0.shows_queue().unwrap(), 100.0);
    assert_eq!(drained(7, 0.01, queued).0.shows_queue(), None);
    assert_eq!(drained(80, 0.01, |at| served(0.2 + at / 5.0)).0.shows_queue(), None);
    let noisy = |at: f64| served(0.2 + at / 2.0 + 0.03 * (at * 700.0).sin());
    assert_eq!(drained(9, 0.01, noisy).0.shows_queue(), None);
}

#[test]
fn level_latency_shows_none_once_most_have_ended_if_a_mistake_is_cheap() {
    let shown = |ends, gap, sample: &dyn Fn(f64) -> Sample| {
        let (drain, now) = drained(ends, gap, sample);
        drain.shows_no_queue(now)
    };
    assert_close(shown(60, 0.003, &|_| served(0.3)).unwrap(), 0.3);
    assert_eq!(shown(59, 0.003, &|_| served(0.3)), None);
    assert_eq!(shown(60, 0.001, &|_| served(0.1)), None);
    assert_eq!(shown(60, 0.003, &|_| served(0.6)), None);
    assert_eq!(shown(60, 0.003, &|at| served(0.2 + at / 5.0)), None);
    let mostly_failed =
        |at| Sample { outcome: if at < 0.04 { Outcome::Served } else { Outcome::Failed }, ..served(0.3) };
    assert_eq!(shown(60, 0.003, &mostly_failed), None);
}

#[test]
fn several_slow_losses_count() {
    let lost =
        |ends, latency, outcome| drained(ends, 0.01, |_| Sample { outcome, ..served(latency) }).0.lost();
    assert_eq!([lost(6, 0.5, Outcome::Failed), lost(50, 0.5, Outcome::Abandoned)], [0.25, 1.0]);
    assert_eq!(
        [lost(3, 0.5, Outcome::Failed), lost(50, 0.4, Outcome::Failed), lost(50, 0.5, Outcome::Rejected)],
        [0.0; 3]
    );
}
