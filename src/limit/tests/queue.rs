use crate::limit::queue::{Doubt, Waiters};
use crate::limit::slots::{Progress, Slots};
use crate::limit::{Rank, Rules};
use crate::{Priority, Reason};
use std::task::Waker;
use std::time::Duration;

fn rank() -> Rank {
    Priority::Important.into()
}

/// A self-sizing queue, and its time.
struct Flooded {
    waiters: Waiters,
    now: f64,
    gap: f64,
}

impl Flooded {
    /// Offers four times what the slots serve, each held for `service`, until newcomers are turned away.
    fn new(slots: usize, service: f64) -> Self {
        let mut queue = Self::empty(slots, service);
        while !queue.step(4) {
            assert!(queue.now < 200.0, "it never stood");
        }
        queue
    }

    fn empty(slots: usize, service: f64) -> Self {
        Self { waiters: Waiters::new(slots), now: 100.0, gap: service / slots as f64 }
    }

    /// Serves one, while this many arrive. Says whether any was turned away.
    fn step(&mut self, arrivals: usize) -> bool {
        let mut turned_away = false;
        for _ in 0..arrivals {
            match self.waiters.turns_away(rank(), self.now) {
                true => turned_away = true,
                false => _ = self.waiters.push(rank(), self.now),
            }
        }
        self.now += self.gap;
        self.waiters.review(self.now);
        self.waiters.grant(rank(), self.now);
        turned_away
    }

    /// The greatest length and wait that a flood then reaches.
    fn bounds(&mut self) -> (usize, f64) {
        (0..2000).for_each(|_| _ = self.step(4));
        (0..2000).fold((0, 0.0), |(len, wait), _| {
            self.step(4);
            (len.max(self.waiters.len() + 1), self.waiters.longest_wait(self.now).max(wait))
        })
    }
}

#[test]
fn a_standing_queue_holds_what_it_can_serve_promptly() {
    // Slots, the time that each is held, the onset, and then the length and the wait.
    for (slots, service, onset, len, wait) in [(20, 0.01, 0.51, 72, 0.036), (400, 2.0, 18.0, 120, 0.6)] {
        let mut queue = Flooded::new(slots, service);
        assert!((queue.now - 100.0) / onset > 0.95 && (queue.now - 100.0) / onset < 1.1, "{}", queue.now);
        let (longest, oldest) = queue.bounds();
        assert!(longest.abs_diff(len) <= 2 && (0.95..=1.0).contains(&(oldest / wait)), "{longest} {oldest}");
    }
    let (_, wait) = Flooded::empty(1, 0.05).bounds();
    assert!((0.04..0.11).contains(&wait), "a waiter lasts for two slots: {wait}");
}

#[test]
fn it_stops_standing_after_a_rest_as_long_as_two_dozen_requests() {
    for (rest, stands) in [(20.0, true), (28.0, false)] {
        let mut queue = Flooded::new(20, 0.01);
        while queue.waiters.len() > 0 {
            queue.step(0);
        }
        queue.now += rest * queue.gap;
        assert_eq!(queue.step(200), stands, "{rest}");
    }
}

#[test]
fn the_longest_wait_is_five_seconds_or_thirty_service_times() {
    for (service, known, longest) in
        [(0.01, f64::INFINITY, 5.0), (2.0, f64::INFINITY, 60.0), (2.0, 1.0, 30.0)]
    {
        let mut waiters = Waiters::new(4);
        waiters.service_time = known;
        let key = waiters.push(rank(), 100.0);
        waiters.push(rank(), 100.0);
        waiters.grant(rank(), 100.0 + service / 4.0);
        assert_eq!(waiters.collect(key, Waker::noop()), Some(Ok(())));
        let key = waiters.push(rank(), 101.0);
        assert!(waiters.due(key, 102.0).is_some_and(|due| (due - 101.0 - longest).abs() < 1e-6));
        assert_eq!(waiters.due(key, 101.0 + longest - 1e-7), None);
    }
}

#[tokio::test(start_paused = true)]
async fn a_limit_in_doubt_admits_those_who_wait_too_long_and_if_it_spills_those_who_do_not_fit() {
    for (spills, dropped) in [(false, Err(Reason::QueueFull)), (true, Ok(()))] {
        let slots = Slots::new(1);
        slots.set_rules(Rules { length: 1, ..Rules::SELF_SIZING });
        slots.set_guess(1, Some(Doubt { patience: 1.0, spills, to_blame: false }));
        assert!(slots.try_take(rank()) && !slots.has_waiters());
        let [first, second] = [(); 2].map(|()| slots.enqueue(rank()).unwrap());
        assert_eq!(slots.poll(first, Waker::noop()), Progress::Done(dropped));
        assert!(slots.has_waiters() && matches!(slots.poll(second, Waker::noop()), Progress::Until(_)));
        tokio::time::advance(Duration::from_secs(1)).await;
        assert_eq!(slots.poll(second, Waker::noop()), Progress::Done(Ok(())));
        assert_eq!((slots.spilled(), slots.in_flight()), (1 + u64::from(spills), 2 + usize::from(spills)));
    }
}

#[test]
fn a_reserve_leaves_the_other_tiers_one_slot() {
    let slots = Slots::new(3);
    slots.set_reserve(1.0);
    assert_eq!([(); 2].map(|()| slots.try_take(rank())), [true, false]);
}

#[cfg(feature = "sysinfo")]
#[test]
fn a_debt_from_a_low_rate_does_not_outlast_it() {
    let bucket = crate::limit::Bucket::default();
    assert!(bucket.take(0.0, 0.01, 1.0) && !bucket.take(1.0, 100.0, 1.0));
    bucket.fill_by(1.0);
    assert!(bucket.take(1.0, 100.0, 1.0));
}
