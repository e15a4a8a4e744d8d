//! Every interleaving of the real ceiling and of a drain, over counts that are only relaxed.

#![allow(dead_code, reason = "the models use only part of the included files")]

#[path = "../src/limit/adaptive/ceiling.rs"]
mod ceiling;
#[path = "../src/util/census.rs"]
mod census;
#[path = "../src/observe/switches.rs"]
mod switches;

use ceiling::Ceiling;
use census::Census;
use loom::sync::Mutex;
use loom::sync::atomic::{AtomicBool, AtomicU8, AtomicUsize, fence};
use loom::thread::spawn;
use std::rc::Rc;
use std::sync::atomic::Ordering::{Relaxed, Release, SeqCst};
use switches::{DRAINING, Mode, Switches};
use tower_shed::Priority;

/// With this many, a ceiling of five gives each stripe a share of one.
const STRIPES: usize = 4;

fn fence_after_update() {
    fence(SeqCst);
}

/// The counts as one thread sees them, with the orderings that an `Arc` has.
#[derive(Clone, Default)]
struct Counts {
    all: Rc<[AtomicUsize; STRIPES]>,
    mine: usize,
}

struct Member(Counts);

impl Counts {
    fn on(&self, mine: usize) -> Self {
        Self { mine, ..self.clone() }
    }
}

impl Census for Counts {
    type Member = Member;

    fn add(&self) -> Member {
        self.all[self.mine].fetch_add(1, Relaxed);
        Member(self.clone())
    }

    fn sum(&self) -> usize {
        self.all.iter().map(|count| count.load(Relaxed)).sum()
    }

    fn on_stripe(Member(counts): &Member) -> usize {
        counts.all[counts.mine].load(Relaxed)
    }
}

impl Drop for Member {
    fn drop(&mut self) {
        self.0.all[self.0.mine].fetch_sub(1, Release);
    }
}

fn check(scenario: fn()) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound.get_or_insert(2);
    builder.check(scenario);
}

fn enter(ceiling: &Ceiling, counts: &Counts) -> Option<Member> {
    ceiling.enter(counts, Priority::Critical, || 0)
}

fn ceiling_of(limit: usize) -> Rc<Ceiling> {
    let ceiling = Ceiling::default();
    ceiling.set_limit(limit);
    Rc::new(ceiling)
}

#[test]
fn a_drain_sees_each_request_that_missed_it() {
    check(|| {
        let (switches, counts) = (Rc::new(Switches::default()), Counts::default());
        let (seen, stripe) = (switches.clone(), counts.on(1));
        let request = spawn(move || Some(stripe.join()).filter(|_| seen.get().mode() != Mode::Draining));
        switches.set(DRAINING, true);
        let is_drained = counts.count() == 0;
        assert!(!(is_drained & request.join().unwrap().is_some()), "a request ran after the drain");
    });
}

#[test]
fn exactly_one_of_two_takes_the_last_place() {
    check(|| {
        let (ceiling, counts) = (ceiling_of(1), Counts::default());
        let (shared, stripe) = (ceiling.clone(), counts.on(1));
        let other = spawn(move || enter(&shared, &stripe));
        let mine = enter(&ceiling, &counts);
        assert_ne!(mine.is_some(), other.join().unwrap().is_some());
    });
}

#[test]
fn settling_against_a_stripe_that_outgrows_its_share() {
    check(|| {
        let (ceiling, counts) = (ceiling_of(5), Counts::default());
        let (shared, stripe) = (ceiling.clone(), counts.on(1));
        let other = spawn(move || [(); 3].map(|()| enter(&shared, &stripe)));
        let mut members = vec![enter(&ceiling, &counts)];
        members.extend(other.join().unwrap());
        members.extend([2, 3].map(|stripe| enter(&ceiling, &counts.on(stripe))));
        assert_eq!(members.iter().flatten().count(), 5);
    });
}
