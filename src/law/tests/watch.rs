use super::*;
use crate::law::Finding;
use crate::law::watch::{ALARM, Watch};
use Outcome::{Abandoned, Failed, Served, Withdrawn};

/// A watch, and its time. Its base is 10 ms, so a request is overdue after 30.
struct Route(Watch, f64);

impl Route {
    fn warm(may_idle: bool) -> Self {
        let mut route = Self(Watch::new(may_idle), 0.0);
        route.ask(100, 0.01, Served);
        route
    }

    /// Times so many requests, one after another.
    fn ask(&mut self, count: usize, latency: f64, outcome: Outcome) {
        for _ in 0..count {
            let began = self.hang(1, latency);
            self.0.end(self.1, sample(began, latency, outcome), 0, false);
        }
    }

    /// Begins so many at once, and lets time pass. Gives when they began.
    fn hang(&mut self, count: usize, time: f64) -> f64 {
        let began = self.1;
        (0..count).for_each(|_| _ = self.0.begin(began, 1, 1.0));
        self.1 += time;
        self.0.judge(self.1);
        began
    }

    fn release(&mut self, finding: Finding) {
        self.0.release(self.1, finding);
    }
}

#[test]
fn a_busy_route_is_slow_only_once_as_many_are_overdue_as_are_young() {
    let mut route = Route::warm(false);
    route.hang(0, 0.05);
    assert!(route.0.is_quiet() && !route.0.is_slow());
    route.hang(3, 0.05);
    assert!(route.0.is_slow());
    route.hang(4, 0.001);
    assert!(!route.0.is_quiet() && !route.0.is_slow());
}

#[test]
fn only_a_prompt_answer_cancels_suspicion() {
    let left = |latency| {
        let mut route = Route::warm(false);
        route.hang(3, 0.05);
        route.ask(1, latency, Served);
        route.hang(0, 0.05);
        route.0.suspicion()
    };
    assert_eq!([0.01, 0.025].map(left), [0.0, 3.0]);
}

#[test]
fn a_quick_error_is_not_overdue_later() {
    let mut route = Route::warm(false);
    route.ask(5, 0.001, Failed);
    route.hang(0, 0.05);
    assert_eq!(route.0.suspicion(), 0.0);
}

#[test]
fn streams_that_stay_are_overdue_only_once_several_have_ended_late() {
    let mut streams = Route::warm(true);
    streams.hang(20, 0.05);
    assert_eq!(streams.0.suspicion(), 0.0);
    streams.ask(3, 0.1, Served);
    streams.hang(20, 1.0);
    assert_eq!(streams.0.suspicion(), 20.0);
}

#[test]
fn with_no_latency_to_judge_by_a_late_loss_is_overdue() {
    let suspicion = |(may_idle, latency, outcome)| {
        let mut route = Route::warm(may_idle);
        route.release(Finding::NoAnswer);
        route.ask(1, latency, outcome);
        route.0.suspicion()
    };
    let cases =
        [(false, 1.0, Abandoned), (false, 0.01, Abandoned), (false, 1.0, Withdrawn), (true, 1.0, Abandoned)];
    assert_eq!(cases.map(suspicion), [1.0, 0.0, 0.0, 0.0]);

    let mut judged = Route::warm(false);
    judged.ask(1, 1.0, Abandoned);
    assert_eq!(judged.0.suspicion(), 1.0, "otherwise it has been counted already");
}

#[test]
fn the_variance_is_that_of_a_log_normal_with_the_same_two_means() {
    let mut route = Route(Watch::new(false), 0.0);
    (0..200).for_each(|_| _ = [0.002, 0.008].map(|latency| route.ask(1, latency, Served)));
    let variance = route.0.profile(route.1).unwrap().variance;
    assert!((variance - (25.0 / 16.0 - 1.0)).abs() < 0.05, "{variance}");
}

#[test]
fn a_prompt_answer_shows_that_a_route_is_not_in_an_older_queue() {
    let route = Route::warm(false);
    assert_eq!([0.5, 1.5].map(|time| route.0.was_prompt_since(time)), [true, false]);
    assert_eq!([0.5, 1.5].map(|onset| route.0.may_share(onset, onset + 0.1)), [false, true]);
}

#[test]
fn only_a_false_alarm_doubles_the_evidence_that_is_needed() {
    let suspicion = |(overdue, finding)| {
        let mut route = Route::warm(false);
        route.hang(overdue, 0.05);
        route.release(finding);
        route.hang(8, 0.05);
        route.0.suspicion()
    };
    let cases = [(8, Finding::Overtaken), (1, Finding::Overtaken), (8, Finding::Delegated)];
    assert_eq!(cases.map(suspicion), [ALARM / 2.0, ALARM, ALARM]);
}

#[test]
fn a_busy_route_is_explained_by_a_false_alarm_until_it_gets_slower_still() {
    let is_explained = |(is_released, answers, overdue, young)| {
        let mut route = Route::warm(false);
        if is_released {
            route.release(Finding::NoQueue);
        }
        route.ask(answers, 0.1, Served);
        route.hang(overdue, 0.5);
        route.hang(young, 0.001);
        route.0.is_explained()
    };
    assert!(is_explained((true, 5, 0, 3)));
    assert_eq!(
        [(false, 0, 0, 3), (true, 0, 0, 3), (true, 5, 2, 3), (true, 5, 0, 1)].map(is_explained),
        [false; 4]
    );
}

#[test]
fn overdue_answers_that_met_no_other_queue_end_a_delegation() {
    let delegates = |is_delegated| {
        let Route(mut watch, now) = Route::warm(false);
        assert!(watch.delegates(now, 0.01));
        (0..8).for_each(|_| _ = watch.end(now + 0.1, sample(now, 0.1, Served), 0, is_delegated));
        watch.delegates(now + 0.1, 0.01)
    };
    assert_eq!([false, true].map(delegates), [false, true]);
}

#[test]
fn those_from_before_it_do_not() {
    let mut route = Route::warm(false);
    route.ask(8, 0.1, Served);
    assert!(route.0.delegates(route.1, 0.01));
}
