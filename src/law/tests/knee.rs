use super::*;
use crate::law::Usual;
use crate::law::knee::Knee;
use std::collections::VecDeque;

/// A knee in front of a pool that serves in order, and without chance.
struct Pool {
    knee: Knee,
    slots: usize,
    cost: f64,
    /// The most that callers keep in flight.
    demand: usize,
    measures_waits: bool,
    now: f64,
    in_flight: VecDeque<f64>,
}

/// Half of what the pools below can serve, and all of it.
const SURGE: Usual = Usual { rate: 200.0, variance: 0.0 };
const NO_SURGE: Usual = Usual { rate: 400.0, variance: 0.0 };

impl Pool {
    /// The knee begins from this rate and base.
    fn new(slots: usize, cost: f64, (rate, base): (f64, f64), usual: Usual) -> Self {
        let mut knee = Knee::default();
        knee.meter.set(0, rate, base);
        knee.begin(0.0, usual);
        Self { knee, slots, cost, demand: usize::MAX, measures_waits: false, now: 0.0, in_flight: [].into() }
    }

    /// It serves 400 a second, as its knee knows. So the limit is 40 and a quarter more.
    fn known(usual: Usual) -> Self {
        Self::new(40, 0.1, (400.0, 0.1), usual)
    }

    fn confirmed() -> Self {
        let mut pool = Self::known(SURGE);
        pool.limits(2.0);
        assert!(pool.knee.is_confirmed);
        pool
    }

    fn answer(&mut self) {
        while self.in_flight.len() < self.knee.limit().min(self.demand) {
            self.in_flight.push_back(self.now);
            self.knee.meter.count(self.now, 0, 1.0);
        }
        self.now += self.cost / self.in_flight.len().min(self.slots) as f64;
        let began = self.in_flight.pop_front().unwrap();
        self.knee.ran_empty |= self.demand < self.knee.limit();
        if self.measures_waits {
            self.knee.note_wait(self.now - began - self.cost);
        }
        self.knee.meter.count(self.now, 0, -1.0);
        self.knee.answer(self.now, 0, began, 1.0);
    }

    /// The limits of the next so many seconds.
    fn limits(&mut self, seconds: f64) -> Vec<usize> {
        let (end, mut limits) = (self.now + seconds, Vec::new());
        while self.now < end {
            limits.push(self.knee.limit());
            self.answer();
        }
        limits.dedup();
        limits
    }
}

#[test]
fn a_raise_that_buys_nothing_confirms_the_capacity_which_is_then_checked_from_both_sides() {
    let mut pool = Pool::known(SURGE);
    assert_eq!((pool.limits(1.0), pool.knee.is_confirmed), (vec![50, 85], false));
    assert_eq!((pool.limits(3.5), pool.knee.is_confirmed), (vec![85, 50], true));
    assert_eq!((pool.limits(6.0), pool.knee.is_confirmed), (vec![50, 30, 50, 85, 50], true));
    assert_near(pool.knee.meter.capacity, 40.0);
}

#[test]
fn few_and_varied_answers_need_more_raises() {
    let small = |rate| Pool::new(4, 0.1, (40.0, 0.1), Usual { rate, variance: 4.0 });
    let (mut surge, mut no_surge) = (small(10.0), small(40.0));
    assert_eq!((surge.limits(2.0), surge.knee.is_confirmed), (vec![5, 9, 5], true));
    assert_eq!(
        (surge.limits(3.0), surge.limits(25.0)),
        (vec![5], vec![5, 9, 5]),
        "scant evidence is checked early"
    );
    assert_eq!((no_surge.limits(4.0), no_surge.knee.is_confirmed), (vec![5, 9, 5, 9, 5], false));
    no_surge.limits(30.0);
    assert!(no_surge.knee.is_confirmed);
}

#[test]
fn a_new_capacity_is_doubted_and_then_found() {
    for (slots, limits) in [(20, &[50, 85, 27][..]), (50, &[50, 85, 62]), (80, &[50, 85, 145, 105])] {
        let mut pool = Pool { slots, ..Pool::confirmed() };
        assert_eq!((pool.limits(0.3), pool.knee.is_confirmed), (vec![50, 85], false), "{slots}");
        assert_eq!((&*pool.limits(2.0), pool.knee.is_confirmed), (&limits[1..], true), "{slots}");
    }
}

#[test]
fn neither_a_small_fall_nor_a_lack_of_demand_erodes_the_limit() {
    let mut smaller = Pool { slots: 35, ..Pool::confirmed() };
    assert!(smaller.limits(2.5) == [50] && smaller.knee.meter.capacity < 36.0);
    assert_eq!(Pool { demand: 10, ..Pool::confirmed() }.limits(9.0), [50]);
}

#[test]
fn a_dependency_that_is_only_slower_is_raised_until_it_keeps_up() {
    let mut pool = Pool { cost: 0.4, slots: 1000, ..Pool::confirmed() };
    assert_eq!((pool.limits(7.0), pool.knee.is_confirmed), (vec![50, 85, 25, 100, 170, 289], false));
    assert_near(pool.knee.meter.base, 0.4);
}

#[test]
fn a_cut_that_makes_requests_quicker_than_their_base_is_repeated() {
    let mut pool = Pool { cost: 0.04, ..Pool::confirmed() };
    assert_eq!(pool.limits(2.6), [50, 85, 145, 85, 43, 32, 60]);
    assert!(pool.knee.meter.base < 0.045);
}

#[test]
fn quicker_requests_correct_the_base_even_without_demand() {
    let mut pool = Pool { demand: 5, cost: 0.02, ..Pool::confirmed() };
    pool.limits(1.0);
    assert!(pool.knee.meter.base < 0.021 && pool.knee.limit() < 20);
}

#[test]
fn a_base_that_is_too_low_is_corrected() {
    let mut pool = Pool::new(40, 0.1, (400.0, 0.03), SURGE);
    assert_eq!(pool.limits(2.0), [20, 50, 85, 50]);
    assert_near(pool.knee.meter.base, 0.1);

    let mut lock = Pool::new(1, 0.1, (10.0, 0.02), Usual { rate: 5.0, variance: 0.0 });
    assert_eq!(lock.limits(6.0), [2, 4, 2]);
    assert_near(lock.knee.meter.capacity, 1.0);
}

#[test]
fn a_measured_wait_gives_the_base_and_the_capacity_in_one_round() {
    let mut pool = Pool { measures_waits: true, ..Pool::new(40, 0.1, (400.0, 0.2), NO_SURGE) };
    assert_eq!((pool.limits(3.0), pool.knee.is_confirmed), (vec![100, 51], true));
    assert_near(pool.knee.meter.base, 0.1);
}

#[test]
fn a_base_that_is_only_a_little_low_is_left_to_chance() {
    let mut lock = Pool::new(1, 0.1, (10.0, 0.09), Usual { rate: 5.0, variance: 0.0 });
    assert_eq!(lock.limits(3.0), [2, 4]);
    assert_near(lock.knee.meter.base, 0.09);
}

#[test]
fn a_gain_that_may_be_chance_raises_the_base_only_in_a_search() {
    // The pool has more slots from its next raise on.
    let base_after_gain = |mut pool: Pool, slots| {
        let before = pool.knee.limit();
        while pool.knee.limit() <= before {
            pool.answer();
        }
        let raised = pool.knee.limit();
        pool.slots = slots;
        while pool.knee.limit() == raised {
            pool.answer();
        }
        pool.knee.meter.base
    };
    assert!(base_after_gain(Pool::known(SURGE), 48) > 0.12);
    assert_near(base_after_gain(Pool::confirmed(), 48), 0.1);

    let small = |rate| Pool::new(4, 0.1, (40.0, 0.1), Usual { rate, variance: 4.0 });
    assert!(base_after_gain(small(40.0), 6) > 0.115, "without a surge, the dependency has probably changed");
    assert_near(base_after_gain(small(10.0), 6), 0.1);
}
