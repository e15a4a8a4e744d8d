use super::*;
use crate::law::control::{Control, Step};
use crate::law::{Finding, Proof};
use Outcome::{Abandoned, Served};

/// On trial from time 2, with a backlog of 100 and a limit of 2.
fn on_trial() -> Control {
    let mut control = Control::new(2.0);
    control.join(2.0, 0, Some(profile(0.1, 20.0)), 100.0);
    control
}

/// Fills the limit again and again with requests that end alike, until `done`. Gives the time.
fn run(
    control: &mut Control,
    mut now: f64,
    (latency, outcome): (f64, Outcome),
    mut done: impl FnMut(&mut Control) -> bool,
) -> Option<f64> {
    for _ in 0..100 {
        let leases: Vec<_> = (0..control.limit()).map(|_| control.start(now, 0, None)).collect();
        for (left, lease) in leases.into_iter().enumerate().rev() {
            control.end(now + latency, 0, lease, sample(now, latency, outcome), left as f64);
        }
        now += latency;
        if done(control) {
            return Some(now);
        }
    }
    None
}

/// Its trial has found a queue, by this time.
fn passed() -> (Control, f64) {
    let mut control = on_trial();
    (0..100).rev().for_each(|left| control.end(2.9, 0, None, sample(1.9, 1.0, Served), left.into()));
    let now = run(&mut control, 2.9, (0.1, Served), |control| control.step().is_some());
    (control, now.unwrap())
}

#[test]
fn while_callers_leave_a_full_limit_lets_one_look_each_second() {
    let mut control = on_trial();
    let fullness = [(); 2].map(|()| control.start(2.0, 0, None).map(|_| control.is_full()));
    assert_eq!((fullness, control.open_delay()), ([Some(false), Some(true)], Some(0.0)));
    control.end(2.0, 0, None, sample(0.0, 2.0, Abandoned), 101.0);
    let slots = [2.5, 3.1].map(|now| {
        control.advance(now, BEHIND);
        control.slots()
    });
    assert_eq!((slots, control.open_delay()), ([2, 3], None));
}

#[test]
fn while_callers_stay_it_does_not() {
    let mut control = on_trial();
    control.note_wait(2.0, 5.0);
    (0..2).for_each(|_| _ = control.start(2.0, 0, None));
    control.advance(3.1, BEHIND);
    assert_eq!((control.slots(), control.is_full()), (2, true));
}

#[test]
fn a_route_that_is_released_leaves_the_others_their_leases() {
    let mut control = on_trial();
    control.join(2.0, 1, Some(profile(0.1, 20.0)), 0.0);
    assert!([0, 1, 1].into_iter().all(|route| control.start(2.0, route, None).is_some()));
    control.delegate(0);
    assert_eq!((control.slots(), control.is_full()), (3, true));
    assert_eq!(control.released, [(0, Finding::Delegated)]);
}

#[test]
fn it_is_disturbed_by_late_requests_only_after_its_trial() {
    let ((mut found, now), mut tried) = (passed(), on_trial());
    found.start(now, 0, None);
    tried.start(now, 0, None);
    let disturbed =
        [found.is_disturbed(now + 0.1), found.is_disturbed(now + 1.0), tried.is_disturbed(now + 1.0)];
    assert_eq!(disturbed, [false, true, false]);
}

#[test]
fn a_search_without_answers_is_given_up_and_a_queue_that_keeps_up_is_released() {
    let released = |is_behind| {
        let (mut control, now) = passed();
        control.advance(now, BEHIND);
        assert!(control.released.is_empty() && control.open_delay().is_some());
        control.advance(now + 10.0, Front { is_behind, ..BEHIND });
        control.released
    };
    assert_eq!(released(true), [(0, Finding::NoAnswer)]);
    assert_eq!(released(false), [(0, Finding::Level { base: 0.1, wait: 1.0 })]);
}

#[test]
fn a_confirmed_limit_is_steered_by_measured_waits_and_outlasts_a_silence() {
    let (mut control, now) = passed();
    assert!(!control.note_wait(now, 0.02));
    let now = run(&mut control, now, (0.125, Served), |control| control.note_wait(now, 0.025)).unwrap();
    control.advance(now + 10.0, BEHIND);
    assert_eq!((control.proof(), control.open_delay(), control.routes().len()), (Proof::Confirmed, None, 1));
}

#[test]
fn the_work_of_callers_who_leave_counts_toward_a_round() {
    let (mut control, now) = passed();
    assert!(
        run(&mut control, now, (0.1, Abandoned), |control| control.step() == Some(Step::Raise)).is_some()
    );
}

#[test]
fn requests_from_before_the_limit_do_not() {
    for outcome in [Served, Abandoned] {
        let (mut control, now) = passed();
        let limit = control.limit();
        for began in (0..1000).map(|number| now + 0.01 * f64::from(number)) {
            control.end(began + 0.1, 0, None, sample(began, 0.1, outcome), 0.0);
        }
        assert_eq!((control.step(), control.limit()), (Some(Step::Cut), limit));
    }
}
