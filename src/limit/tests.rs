//! Rules of the queue that no public setting can bring about one at a time.

use super::fair::Fair;
use super::queue::Waiters;
use super::slots::{Steering, Woken};
use super::waits::Waits;
use super::{Caller, Class, Limiter, Priority, Proof, Reason, Rules};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::task::{Wake, Waker};

const COST: f64 = 0.125;
const TRIAL_ENDS: f64 = 100.0;

fn on_trial(uncertainty: f64) -> Proof {
    Proof::OnTrial { until: TRIAL_ENDS, uncertainty }
}

/// It serves one a second.
fn queue(proof: Proof) -> Waiters {
    let mut waiters = Waiters::new();
    (waiters.proof, waiters.backlog.capacity) = (proof, COST);
    waiters
}

fn join(waiters: &mut Waiters, rules: Rules, now: f64) -> usize {
    waiters.advance(now);
    waiters.push(rules, Class { cost: Some(COST), ..Priority::Important.into() }, now).unwrap().0
}

#[test]
fn on_trial_a_wait_is_brief_only_if_no_likely_capacity_would_serve_it() {
    let mut waiters = queue(on_trial(2.0));
    let early = [(); 20].map(|()| join(&mut waiters, Rules::SELF_SIZING, 0.0));
    let late = join(&mut waiters, Rules::SELF_SIZING, 2.0);
    assert_eq!([early[19], late].map(|key| waiters.due(key, 2.0)), [Some(TRIAL_ENDS), Some(5.0)]);
    waiters.proof = on_trial(f64::INFINITY);
    assert_eq!(waiters.due(late, 2.0), Some(TRIAL_ENDS));
}

#[test]
fn one_that_has_no_room_is_let_in_only_past_a_limit_of_ours_that_has_lost_nobody() {
    let mut waiters = queue(on_trial(2.0));
    let fixed = Rules { self_sizing: false, ..Rules::SELF_SIZING };
    let [ours, theirs, lost] = [Rules::SELF_SIZING, fixed, fixed].map(|rules| join(&mut waiters, rules, 0.0));
    assert_eq!([ours, theirs].map(|key| waiters.admits_evicted(key)), [true, false]);
    assert!(waiters.admits_past_limit(ours, Reason::QueueFull));
    waiters.settle(lost, Err(Reason::QueueTimeout));
    assert!(!waiters.admits_evicted(ours) && !waiters.admits_past_limit(ours, Reason::QueueFull));
}

#[derive(Default)]
struct Wakes(AtomicUsize);

impl Wake for Wakes {
    fn wake(self: Arc<Self>) {
        self.0.fetch_add(1, Relaxed);
    }
}

/// A limiter on trial whose one slot is taken, with a waiter of this class. Gives its key.
fn waiting(class: Class, wakes: &Arc<Wakes>) -> (Limiter, usize) {
    let limiter = Limiter::self_sizing(1);
    limiter.0.steer(Steering::new(1, 1.0, Proof::OnTrial { until: f64::INFINITY, uncertainty: 2.0 }));
    limiter.0.take_anyway(1);
    let (key, charge) = limiter.0.enqueue(limiter.1, class).unwrap();
    limiter.0.learn(charge, 3.0);
    limiter.0.poll(key, &Waker::from(wakes.clone()));
    (limiter, key)
}

#[tokio::test(start_paused = true)]
async fn the_end_of_a_trial_wakes_the_waiters_once_the_laws_lock_is_gone() {
    let (wakes, mut woken) = (Arc::default(), Woken::default());
    let (limiter, _) = waiting(Priority::Important.into(), &wakes);
    woken.add(limiter.0.steer(Steering::new(1, 1.0, Proof::Confirmed)));
    assert_eq!(wakes.0.load(Relaxed), 0);
    drop(woken);
    assert_eq!((wakes.0.load(Relaxed), limiter.in_flight()), (1, 1));
}

#[tokio::test(start_paused = true)]
async fn a_released_routes_waiters_and_evicted_ones_go_past_the_limit() {
    let (limiter, _) = waiting(Class { route: 7, ..Priority::Important.into() }, &Arc::default());
    let in_flight = [6, 7].map(|route| (limiter.0.exempt(route), limiter.in_flight()).1);
    assert_eq!(in_flight, [1, 2]);

    let (limiter, key) = waiting(Priority::Important.into(), &Arc::default());
    limiter.0.change_wait(key, super::WaitChange::Evict);
    assert_eq!(limiter.in_flight(), 2);
}

#[tokio::test(start_paused = true)]
async fn a_callers_own_time_is_known_only_where_callers_are_told_apart() {
    let own_time = |caller| {
        let class = Class { caller, ..Priority::Important.into() };
        waiting(class, &Arc::default()).0.own_time(&class)
    };
    assert_eq!([Caller::known(7, 1.0), Caller::ANYONE].map(own_time), [Some(3.0), None]);
}

#[test]
fn of_idle_callers_the_heaviest_are_remembered() {
    let mut callers = Fair::<u8, ()>::default();
    [(0, 1.0), (1, 3.0), (2, 2.0)].into_iter().for_each(|(key, cost)| _ = callers.correct(key, cost));
    callers.forget_idle(1);
    assert_eq!([0, 1, 2].map(|key| callers.get(key).is_some()), [false, true, false]);
}

#[tokio::test(start_paused = true)]
async fn a_bottleneck_is_slow_after_a_long_wait_or_while_others_are_held_back() {
    let waits = Waits::default();
    for (millis, is_slow) in [(20, true), (1, false)] {
        let pending = waits.try_enter().unwrap();
        tokio::time::advance(std::time::Duration::from_millis(millis)).await;
        pending.served();
        assert_eq!(waits.is_slow(), is_slow);
    }
    let mut pending: Vec<_> = std::iter::from_fn(|| waits.try_enter()).collect();
    waits.limiter.0.enqueue(waits.limiter.1, Priority::Important.into()).unwrap();
    pending.remove(0).served();
    assert!(waits.is_slow());
}
