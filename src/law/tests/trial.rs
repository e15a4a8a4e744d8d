use super::*;
use crate::law::trial::Trial;
use crate::law::{Finding, RouteId};
use Outcome::{Abandoned, Served};

/// It begins at time 2, with a backlog of 100.
fn begun(profile: Profile) -> Trial {
    let mut trial = Trial::new(2.0);
    trial.join(2.0, 0, profile, 100.0);
    trial
}

fn usual() -> Profile {
    profile(0.1, 100.0)
}

fn end_old(trial: &mut Trial, began: f64, latency: f64, outcome: Outcome) {
    trial.end(began + latency, 0, sample(began, latency, outcome), false, 90.0);
}

/// The backlog has gone, with latencies of 0.6 s, so the mark is 0.46 s.
fn drained(profile: Profile) -> Trial {
    let mut trial = begun(profile);
    (0..4).for_each(|_| end_old(&mut trial, 1.5, 0.6, Served));
    trial.end(2.6, 0, sample(2.0, 0.6, Served), true, 0.0);
    trial
}

fn end_new(trial: &mut Trial, route: RouteId, latency: f64) {
    trial.end(2.6 + latency, route, sample(2.6, latency, Served), true, 0.0);
}

#[test]
fn a_route_has_no_queue_once_enough_of_those_let_in_overtake_its_backlog() {
    let mut trial = begun(usual());
    (0..10).for_each(|_| trial.start(0));
    let findings = [(); 2].map(|()| trial.end(2.1, 0, sample(2.0, 0.1, Served), true, 100.0));
    assert_eq!(findings, [None, Some(Finding::Overtaken)]);
}

#[test]
fn a_caller_who_leaves_late_lengthens_it_unless_there_is_a_sign_of_health() {
    let lengthens = |mut trial: Trial, latency: f64| {
        trial.end(9.0, 0, sample(9.0 - latency, latency, Abandoned), false, 90.0);
        (trial.until(9.0) > 9.0, trial.is_losing())
    };
    let (mut overtaken, mut quicker) = (begun(usual()), drained(usual()));
    (0..10).for_each(|_| overtaken.start(0));
    overtaken.end(2.1, 0, sample(2.0, 0.1, Served), true, 100.0);
    end_new(&mut quicker, 0, 0.1);
    assert_eq!(lengthens(begun(usual()), 8.0), (true, true));
    assert_eq!(lengthens(begun(usual()), 0.1), (false, false));
    for healthy in [begun(Profile { prompt_at: 1.5, ..usual() }), overtaken, quicker] {
        assert_eq!(lengthens(healthy, 8.0), (false, false));
    }
}

#[test]
fn it_outlasts_the_backlogs_longest_latency_only_until_one_that_it_let_in_is_answered() {
    let until = |let_in_at: f64, outcome: Outcome| {
        let mut trial = begun(profile(0.1, 1000.0));
        (0..20).for_each(|_| end_old(&mut trial, 1.9, 0.2, Served));
        trial.end(2.2, 0, sample(let_in_at, 0.2, outcome), true, 80.0);
        end_old(&mut trial, 0.3, 2.0, Served);
        trial.until(2.3)
    };
    assert!(until(2.0, Abandoned) > 5.0 && until(2.0, Served) < 3.0);
    assert!(until(1.9, Served) > 5.0, "that one came before the backlog joined");
}

#[test]
fn a_measured_wait_lengthens_it_while_there_is_a_backlog() {
    let [full, empty] = [begun(usual()), drained(usual())].map(|mut trial| {
        trial.note_wait(3.0, 2.0);
        trial.until(3.0)
    });
    assert!(full == 7.0 && empty < 4.0, "{full} {empty}");
}

#[test]
fn streams_are_held_for_long_only_after_a_surge() {
    let until = |(may_idle, usual_rate)| {
        let mut trial = begun(Profile { may_idle, ..profile(0.1, usual_rate) });
        (0..20).for_each(|_| end_old(&mut trial, -7.9, 10.0, Served));
        trial.until(2.1)
    };
    let [streams, surge, requests] = [(true, 1000.0), (true, 100.0), (false, 1000.0)].map(until);
    assert!(streams == 4.5 && surge > 20.0 && requests > 20.0, "{streams} {surge} {requests}");
}

#[test]
fn a_route_that_leaves_takes_its_misses_with_it() {
    let fails = |leaves: bool| {
        let mut trial = drained(usual());
        trial.join(2.6, 1, usual(), 0.0);
        (0..3).for_each(|_| end_new(&mut trial, 1, 0.6));
        if leaves {
            trial.leave(1);
        }
        end_new(&mut trial, 0, 0.6);
        trial.failure(3.2)
    };
    assert_eq!([false, true].map(fails), [Some(Finding::NoQueue), None]);
}

#[test]
fn a_base_that_it_agrees_with_is_kept_if_that_was_well_known() {
    let base = |samples| {
        let mut trial = drained(Profile { samples, ..usual() });
        (0..12).for_each(|_| end_new(&mut trial, 0, 0.14));
        trial.results(3.0).next().unwrap().2
    };
    assert_near(base(100.0), 0.1);
    assert_near(base(1.0), 0.13);
}
