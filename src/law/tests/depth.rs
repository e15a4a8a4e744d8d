use super::*;
use crate::law::depth::{Depth, Wait};
use crate::law::stall::Stall;

/// A bottleneck with a backlog in front of it.
struct Flooded {
    depth: Depth,
    now: f64,
    /// With the time at which each ends.
    pending: Vec<(Wait, f64)>,
}

impl Flooded {
    fn new() -> Self {
        Self { depth: Depth::new(0.0), now: 0.0, pending: Vec::new() }
    }

    /// Serves so many waits, each of which takes the next of `bases`, and ends at least `gap` after the one before
    /// if there is a queue. Gives the mean number pending, and the rate.
    fn serve(&mut self, count: usize, bases: &[f64], gap: Option<f64>) -> (f64, f64) {
        let (began, mut bases, mut sum) = (self.now, bases.iter().cycle(), 0);
        for _ in 0..count {
            while self.pending.len() < self.depth.limit() {
                let last = self.pending.last().map_or(self.now, |&(_, ends)| ends);
                let ends = (self.now + bases.next().unwrap()).max(gap.map_or(0.0, |gap| last + gap));
                self.pending
                    .push((Wait { began: self.now, depth: self.pending.len() + 1, was_held: true }, ends));
            }
            sum += self.pending.len();
            let first =
                (0..self.pending.len()).min_by(|&a, &b| self.pending[a].1.total_cmp(&self.pending[b].1));
            let (head, (wait, ends)) = (self.pending[0].0.began, self.pending.remove(first.unwrap()));
            self.now = ends;
            self.depth.advance(ends, head, BEHIND);
            self.depth.end(ends, wait, self.pending.len(), true);
        }
        (sum as f64 / count as f64, count as f64 / (self.now - began))
    }

    fn is_confirmed(&self) -> bool {
        self.depth.trial_until().is_none()
    }
}

#[test]
fn a_pool_is_kept_busy_by_about_one_pending_wait() {
    let mut pool = Flooded::new();
    pool.serve(120, &[0.0], Some(0.02));
    let (pending, rate) = pool.serve(500, &[0.0], Some(0.02));
    assert!(pending < 1.3 && pool.is_confirmed(), "{pending}");
    assert_near(rate, 50.0);
}

#[test]
fn one_whose_waits_are_long_without_a_queue_is_kept_busy_too() {
    let mut pool = Flooded::new();
    pool.serve(620, &[0.1], Some(0.005));
    let (pending, rate) = pool.serve(2000, &[0.1], Some(0.005));
    assert!(pending < 65.0 && rate > 190.0 && pool.is_confirmed(), "{pending} {rate}");
}

#[test]
fn waits_that_meet_no_queue_are_never_confirmed_and_the_depth_multiplies() {
    for (bases, least) in [(&[0.1][..], 400.0), (&[0.02, 0.3, 0.1], 2000.0)] {
        let mut free = Flooded::new();
        free.serve(120, bases, None);
        let (pending, _) = free.serve(500, bases, None);
        assert!(pending > least && !free.is_confirmed(), "{bases:?}: {pending}");
    }
}

#[test]
fn a_long_queue_that_turns_into_slow_waits_is_soon_let_through() {
    for queued in (100..3000).step_by(20) {
        let mut pool = Flooded::new();
        pool.serve(queued, &[0.0], Some(0.02));
        let turned_at = pool.now;
        while pool.pending.len() < 50 {
            pool.serve(1, &[0.5], None);
        }
        assert!(pool.now - turned_at < 10.0, "after {queued}: {}", pool.now - turned_at);
    }
}

#[test]
fn a_queue_is_confirmed_until_nobody_is_held_back_or_behind() {
    let mut pool = Flooded::new();
    assert!(!pool.is_confirmed());
    pool.serve(500, &[0.0], Some(0.02));
    let confirmed = [(true, true), (false, false), (true, false)].map(|(is_empty, is_behind)| {
        pool.depth.advance(pool.now, pool.now, Front { is_empty, is_behind, wait: 0.0 });
        pool.is_confirmed()
    });
    assert_eq!(confirmed, [true, true, false]);
}

#[test]
fn the_rate_is_measured_and_a_long_silence_bounds_it() {
    let mut pool = Flooded::new();
    assert_near(pool.depth.rate(0.5), 2.0);
    pool.serve(2000, &[0.0], Some(0.02));
    assert_near(pool.depth.rate(pool.now + 1.0), 50.0);
    assert_near(pool.depth.rate(pool.now + 10.0), 0.1);
}

#[test]
fn waits_that_a_look_has_overtaken_stop_counting_until_they_end() {
    let mut stall = Stall::new(0.0);
    stall.endure(1.0, 0.0, 3);
    assert_eq!((stall.limit(2), stall.end(1.1, 1.0, 4, 3, true), stall.limit(2)), (4, Some(1), 5));
    assert_eq!((stall.end(1.3, 1.2, 4, 3, true), stall.limit(2)), (Some(1), 5));
    assert_eq!((stall.end(2.0, 0.0, 1, 2, true), stall.limit(2)), (None, 4));
}
