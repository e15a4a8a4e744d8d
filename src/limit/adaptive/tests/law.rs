use super::assert_close;
use crate::limit::adaptive::law::{Aim, Law};
use crate::limit::adaptive::round::Point;

/// The routes' base. A limit aims at 0.14.
const USUAL: f64 = 0.1;

fn point(concurrency: f64, latency: f64) -> Point {
    let throughput = concurrency / latency;
    Point {
        concurrency,
        throughput,
        latency,
        usual: USUAL,
        error: 0.02,
        count: 100.0,
        bound: 1.0,
        failing: false,
    }
}

/// The latency of a pool at each concurrency.
fn pool(slots: f64, hold: f64) -> impl Fn(f64) -> f64 {
    move |concurrency| hold * (concurrency / slots).max(1.0)
}

/// A law that has seen a backlog of 200 drain, on routes that usually serve 100 a second.
fn after_backlog(sure: bool, surge: bool, limit: f64, service: impl Fn(f64) -> f64) -> Law {
    let mut law = Law::new(sure, surge);
    law.widen(limit, 100.0, 200.0);
    (law.last, law.waiting) = (Some(point(200.0, service(200.0))), 50.0);
    law
}

/// Gives the limit after each round.
fn run(law: &mut Law, rounds: usize, service: impl Fn(f64) -> f64) -> Vec<usize> {
    let round = |_| {
        let limit = law.limit() as f64;
        law.step(point(limit, service(limit)));
        law.limit()
    };
    (0..rounds).map(round).collect()
}

/// One that holds a pool of 20 on target.
fn holding() -> Law {
    let mut law = after_backlog(true, true, 28.0, pool(20.0, USUAL));
    assert_eq!(run(&mut law, 2, pool(20.0, USUAL)), [28, 29]);
    law
}

#[test]
fn a_surge_is_cut_to_the_target_and_then_probed_ever_less_often() {
    let mut law = after_backlog(true, true, 100.0, pool(20.0, USUAL));
    let limits = run(&mut law, 150, pool(20.0, USUAL));
    assert!(law.firm && law.stretch == 1.0);
    let probes: Vec<_> = (0..150).filter(|&round| limits[round] < 20).collect();
    assert_eq!(probes, [16, 33, 66, 131]);
    assert!(limits.iter().all(|limit| matches!(limit, 16 | 17 | 28 | 29)), "{limits:?}");
}

#[test]
fn a_base_too_short_to_matter_is_never_probed() {
    let mut law = after_backlog(true, true, 30.0, pool(10.0, 0.01));
    law.last = law.last.map(|backlog| Point { usual: 0.01, ..backlog });
    for _ in 0..40 {
        let limit = law.limit() as f64;
        law.step(Point { usual: 0.01, ..point(limit, pool(10.0, 0.01)(limit)) });
        assert_eq!(law.aim, Aim::Hold);
    }
}

#[test]
fn slower_work_becomes_the_base_and_the_limit_races_up() {
    let mut law = after_backlog(true, false, 20.0, |_| 0.5);
    assert_eq!(run(&mut law, 3, |_| 0.5), [80, 160, 320]);
    assert_close(law.stretch, 5.0);
    assert!(!law.firm && !law.has_a_hint() && law.is_unsettled(0.5, USUAL));

    // A surge earns one more cut first, and a long queue a bolder climb.
    let mut law = after_backlog(true, true, 20.0, |_| 0.5);
    law.waiting = 1000.0;
    assert_eq!(run(&mut law, 4, |_| 0.5), [5, 80, 240, 720]);
}

#[test]
fn a_brownout_is_cut_until_latency_stays_and_ends_on_the_new_base() {
    let mut law = after_backlog(true, false, 50.0, pool(10.0, 0.4));
    assert_eq!(run(&mut law, 6, pool(10.0, 0.4)), [12, 3, 12, 13, 13, 13]);
    assert!(law.firm && !law.is_unsettled(0.6, USUAL) && law.is_unsettled(0.8, USUAL));
    assert_close(law.stretch, 4.0);
}

#[test]
fn a_new_base_that_hides_a_queue_is_probed_away() {
    // The routes take 100 ms for their base, and the work takes 20.
    let mut law = after_backlog(false, true, 140.0, pool(20.0, 0.02));
    assert_eq!(run(&mut law, 6, pool(20.0, 0.02)), [142, 85, 51, 20, 40, 41]);
    assert_close(law.stretch, 0.2);
}

#[test]
fn timeouts_cut_deep_and_their_end_restores_the_usual_traffic() {
    let mut law = after_backlog(true, false, 64.0, |_| 1.0);
    for limit in [16, 4] {
        law.step(Point { failing: true, ..point(law.limit() as f64, 1.0) });
        assert_eq!((law.limit(), law.aim, law.firm), (limit, Aim::Recover, true));
    }
    assert_eq!(run(&mut law, 1, |_| USUAL), [15]);

    // Work that nobody awaits drains meanwhile, and its latency must not become the base.
    law.recover(true);
    let mut after = |latency| (run(&mut law, 1, |_| latency)[0], law.aim, law.stretch);
    assert_eq!(after(2.0), (3, Aim::Descend, 1.0));
    let mut law = after_backlog(true, false, 1.0, |_| 4.0);
    law.recover(true);
    let mut after = |latency| (run(&mut law, 1, |_| latency)[0], law.aim, law.stretch.round());
    assert_eq!(
        [2.0, 1.0, 1.0].map(&mut after),
        [(1, Aim::Recover, 1.0), (1, Aim::Recover, 1.0), (2, Aim::Climb, 10.0)]
    );
}

#[test]
fn capacity_that_comes_or_goes_is_followed() {
    let mut law = holding();
    assert_eq!(run(&mut law, 4, pool(200.0, USUAL)), [36, 72, 144, 288]);
    let mut law = holding();
    assert_eq!(run(&mut law, 3, pool(5.0, USUAL)), [7, 7, 7]);
}

#[test]
fn a_limit_that_nobody_waits_for_loses_its_proof_and_one_that_few_do_is_never_cut() {
    let mut law = holding();
    let mut after = |bound, latency| {
        law.step(Point { bound, ..point(law.limit() as f64, latency) });
        (law.limit(), law.firm)
    };
    assert_eq!([after(0.3, 0.5), after(0.3, USUAL)], [(29, true), (34, true)]);
    assert_eq!([after(0.0, USUAL), after(0.0, USUAL)], [(34, true), (34, false)]);
}

#[test]
fn it_takes_two_quick_rounds_to_lower_the_base() {
    let mut law = holding();
    run(&mut law, 1, |_| 0.05);
    assert_eq!(law.stretch, 1.0);
    run(&mut law, 1, |_| 0.05);
    assert_close(law.stretch, 0.52);
}

#[test]
fn noise_and_a_change_of_routes_are_no_proof() {
    let is_firm_after = |first: Point, second: Point| {
        let mut law = after_backlog(true, false, 10.0, |_| USUAL);
        law.step(first);
        assert_eq!((law.aim, law.limit()), (Aim::Climb, 20));
        law.step(second);
        law.firm
    };
    let (low, high) = (point(10.0, USUAL), point(20.0, 0.2));
    assert!(is_firm_after(low, high));
    assert!(!is_firm_after(Point { error: 0.18, ..low }, high), "it only looks exact");
    assert!(!is_firm_after(low, Point { bound: 0.4, ..high }));
    assert!(!is_firm_after(low, Point { usual: 0.2, ..high }), "slower routes were served");
    assert!(!is_firm_after(low, Point { usual: 0.05, ..point(20.0, USUAL) }), "their base is out of date");
}

#[test]
fn a_stall_that_has_passed_is_no_proof() {
    let mut law = after_backlog(true, true, 20.0, |_| 1.0);
    assert_eq!((run(&mut law, 1, |_| USUAL), law.firm), (vec![40], false));
}

#[test]
fn only_a_limit_in_doubt_gives_way() {
    let (mut doubtful, mut firm) = (after_backlog(true, false, 4.0, |_| 1.0), holding());
    let limits = [10, 500].map(|in_flight| {
        [&mut doubtful, &mut firm].map(|law| {
            law.give_way(in_flight);
            law.limit()
        })
    });
    assert_eq!(limits, [[24, 29], [500, 29]]);
}

#[test]
fn a_growing_backlog_narrows_the_first_limit_but_not_below_the_usual_traffic() {
    for (throughput, limit) in [(200.0, 28), (10.0, 13), (1000.0, 50)] {
        let mut law = after_backlog(true, false, 50.0, |_| 1.0);
        law.narrow(throughput, USUAL);
        assert_eq!((law.limit(), law.has_a_hint(), law.firm), (limit, true, false));
    }
}

#[test]
fn a_climb_becomes_the_base_only_if_latency_stayed() {
    for (latency, stretch) in [(0.55, 5.5), (0.72, 5.0), (2.0, 5.0)] {
        let mut law = after_backlog(true, false, 20.0, |_| 0.5);
        assert_eq!(run(&mut law, 1, |_| 0.5), [80]);
        run(&mut law, 1, |_| latency);
        assert_close(law.stretch, stretch);
    }
}

#[test]
fn an_unclear_cut_is_settled_by_climbing_and_its_base_stays_suspect() {
    // Latency follows the cut to a tenth by 0.35, and then by 0.52.
    for (backlog, climb) in [(1.12, 300), (1.66, 40)] {
        let mut law = after_backlog(true, false, 20.0, |_| backlog);
        assert_eq!((run(&mut law, 1, |_| 0.5), law.firm), (vec![climb], false));
        let service = pool(20.0, 0.5);
        assert_eq!((run(&mut law, 1, service), law.firm, law.aim), (vec![climb.min(12)], true, Aim::Probe));
    }
}

#[test]
fn one_request_at_a_time_shows_the_base_as_far_as_the_round_is_exact() {
    for (error, latency, stretch) in [(0.02, 0.12, 1.2), (0.2, 0.15, 1.084), (0.2, 0.3, 3.0)] {
        let mut law = Law::new(true, false);
        law.aim = Aim::Hold;
        law.step(Point { error, ..point(1.0, latency) });
        assert_eq!((law.limit(), law.aim), (2, Aim::Climb));
        assert_close(law.stretch, stretch);
    }
}
