//! Every interleaving of the real counter and queue, compiled against loom's lock and atomics.
//!
//! Going over the limit fails [`Model::work`], a lost wake-up is a deadlock in [`Model::wait`], and
//! a lost slot or waiter fails the checks at the end of [`check`].

#![allow(dead_code, reason = "the models use only part of the included files")]

#[path = "../src/limit/class.rs"]
mod class;
#[path = "../src/types/cohort.rs"]
mod cohort;
#[path = "../src/limit/cohorts.rs"]
mod cohorts;
#[path = "../src/limit/fair.rs"]
mod fair;
#[path = "../src/law/mod.rs"]
mod law;
#[path = "../src/limit/line.rs"]
mod line;
#[path = "../src/limit/queue.rs"]
mod queue;
#[path = "../src/limit/rules.rs"]
mod rules;
#[path = "../src/limit/shares.rs"]
mod shares;
#[path = "../src/limit/slots.rs"]
mod slots;
#[path = "../src/limit/usage.rs"]
mod usage;
#[path = "../src/limit/waiter.rs"]
mod waiter;

use class::{Caller, Class};
use cohort::Cohort;
use law::{
    Mean, PATIENCE, Proof, RouteId,
    backlog::{Backlog, Front},
    patience::Patience,
    recent::Recent,
    ticks,
};
use loom::sync::{Mutex, MutexGuard, Notify, atomic::AtomicU64};
use loom::thread::JoinHandle;
use rules::{Rules, WaitChange};
use slots::{Progress, Slots, Steering};
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Wake, Waker};
use tower_shed::{DropPolicy, Priority, Reason};
use waiter::{Charge, Verdict};

const MAX_WAIT: u64 = 10;

loom::lazy_static! {
    static ref SECONDS: AtomicU64 = AtomicU64::new(0);
}

fn now() -> f64 {
    SECONDS.load(Relaxed) as f64
}

const TIER: Priority = Priority::Important;

struct Task(Notify);

impl Wake for Task {
    fn wake(self: Arc<Self>) {
        self.0.notify();
    }
}

struct Model {
    slots: Slots,
    rules: Rules,
    working: AtomicU64,
}

impl Model {
    fn spawn<T: 'static>(self: &Rc<Self>, thread: impl FnOnce(&Self) -> T + 'static) -> JoinHandle<T> {
        let model = self.clone();
        loom::thread::spawn(move || thread(&model))
    }

    /// Takes a free slot and starts to use it.
    fn occupy(&self) {
        assert!(self.slots.try_take(&self.rules, TIER, 1), "a free slot");
        self.working.fetch_add(1, Relaxed);
    }

    fn vacate(&self) {
        self.vacate_many(1);
    }

    fn vacate_many(&self, size: usize) {
        self.working.fetch_sub(size as u64, Relaxed);
        self.slots.release(size);
    }

    /// Uses a slot and returns it.
    fn work(&self, limit: u64) {
        self.work_on(1, limit);
    }

    fn work_on(&self, size: usize, limit: u64) {
        assert!(self.working.fetch_add(size as u64, Relaxed) + size as u64 <= limit, "over the limit");
        self.vacate_many(size);
    }

    fn join(&self) -> usize {
        self.join_as(TIER.into()).0
    }

    fn join_as(&self, class: Class) -> (usize, Charge) {
        self.slots.enqueue(self.rules, class).expect("only a self-sizing queue turns newcomers away")
    }

    /// There is no timer, so only a wake-up ends the wait.
    fn wait(&self, key: usize) -> Verdict {
        let task = Arc::new(Task(Notify::new()));
        loop {
            match self.slots.poll(key, &Waker::from(task.clone())) {
                Progress::Done(verdict) => return verdict,
                Progress::Until(_) => task.0.wait(),
            }
        }
    }

    /// A whole request, as `Acquire` makes it.
    fn request(&self, limit: u64) -> Verdict {
        self.request_many(1, limit)
    }

    fn request_many(&self, size: usize, limit: u64) -> Verdict {
        if !self.slots.try_take(&self.rules, TIER, size) {
            self.wait(self.join_as(sized(size)).0)?;
        }
        self.work_on(size, limit);
        Ok(())
    }

    /// A wait at a bottleneck, which may begin one beyond a limit of one while waits are short.
    fn wait_at_bottleneck(&self) -> Verdict {
        if !self.slots.try_take_beyond(1) {
            self.wait(self.join())?;
        }
        self.work(2);
        Ok(())
    }
}

fn sized(size: usize) -> Class {
    Class { size, ..TIER.into() }
}

fn from(caller: u64) -> Class {
    Class { caller: Caller::known(caller, 1.0), ..TIER.into() }
}

fn check(limit: usize, length: usize, scenario: fn(&Rc<Model>)) {
    let mut builder = loom::model::Builder::new();
    // `LOOM_MAX_PREEMPTIONS` searches deeper.
    builder.preemption_bound.get_or_insert(3);
    builder.check(move || {
        let slots = Slots::new(limit);
        let (max_wait, policy) = (MAX_WAIT as f64, DropPolicy::Oldest);
        let rules = Rules { length, max_wait, policy, fifo: true, ..Rules::NO_QUEUE };
        let model = Rc::new(Model { slots, rules, working: AtomicU64::new(0) });
        scenario(&model);
        assert_eq!(model.slots.in_flight(), 0, "a slot was lost");
        assert_eq!(model.slots.queued().0, 0, "a waiter was left behind");
        assert!(model.slots.try_take(&model.rules, TIER, 1), "the limit stayed closed");
    });
}

#[test]
fn admit_against_release_without_a_queue() {
    check(1, 0, |model| {
        model.occupy();
        let admit = |model: &Model| model.slots.try_take(&model.rules, TIER, 1).then(|| model.work(1));
        let others = [model.spawn(admit), model.spawn(admit)];
        model.vacate();
        others.into_iter().for_each(|other| _ = other.join().unwrap());
    });
}

#[test]
fn joining_the_queue_against_release() {
    check(1, 2, |model| {
        model.occupy();
        let other = model.spawn(|model| model.request(1));
        model.vacate();
        assert_eq!(other.join().unwrap(), Ok(()));
    });
}

#[test]
fn a_newcomer_against_the_hand_over_to_a_waiter() {
    check(1, 2, |model| {
        model.occupy();
        let key = model.join();
        let newcomer = model.spawn(|model| model.request(1));
        model.vacate();
        assert_eq!(model.wait(key), Ok(()));
        model.work(1);
        assert_eq!(newcomer.join().unwrap(), Ok(()));
    });
}

#[test]
fn grant_against_cancel() {
    check(1, 2, |model| {
        model.occupy();
        let (leaving, staying) = (model.join(), model.join());
        let others = [model.spawn(move |model| model.slots.cancel(leaving)), model.spawn(Model::vacate)];
        assert_eq!(model.wait(staying), Ok(()));
        model.work(1);
        others.into_iter().for_each(|other| other.join().unwrap());
    });
}

#[test]
fn evict_against_timeout() {
    check(1, 1, |model| {
        model.occupy();
        let oldest = model.join();
        let timer = model.spawn(move |model| {
            SECONDS.store(MAX_WAIT, Relaxed);
            model.wait(oldest)
        });
        let newcomer = model.join();
        assert!(matches!(timer.join().unwrap(), Err(Reason::QueueFull | Reason::QueueTimeout)));
        model.vacate();
        if model.wait(newcomer).is_ok() {
            model.work(1);
        }
    });
}

#[test]
fn grant_against_timeout() {
    check(1, 1, |model| {
        model.occupy();
        let key = model.join();
        let holder = model.spawn(Model::vacate);
        SECONDS.store(MAX_WAIT, Relaxed);
        match model.wait(key) {
            Ok(()) => model.work(1),
            Err(reason) => assert_eq!(reason, Reason::QueueTimeout),
        }
        holder.join().unwrap();
    });
}

#[test]
fn a_raised_limit_serves_the_waiter_without_a_release() {
    check(1, 1, |model| {
        model.occupy();
        let other = model.spawn(|model| model.request(2));
        model.slots.set_limit(2);
        assert_eq!(other.join().unwrap(), Ok(()));
        model.vacate();
    });
}

#[test]
fn a_lowered_limit_binds_a_waiter_whatever_is_released() {
    check(2, 1, |model| {
        model.occupy();
        model.occupy();
        let key = model.join();
        model.slots.set_limit(1);
        let holders = [model.spawn(Model::vacate), model.spawn(Model::vacate)];
        assert_eq!(model.wait(key), Ok(()));
        model.work(1);
        holders.into_iter().for_each(|holder| holder.join().unwrap());
    });
}

#[test]
fn lowering_the_limit_against_admit_and_release() {
    check(2, 1, |model| {
        model.occupy();
        let other = model.spawn(|model| model.request(2));
        model.slots.set_limit(1);
        model.vacate();
        assert_eq!(other.join().unwrap(), Ok(()));
    });
}

#[test]
fn the_end_of_a_trial_against_release() {
    check(1, 1, |model| {
        let on_trial = |until| Steering::new(1, 1.0, Proof::OnTrial { until, uncertainty: f64::INFINITY });
        model.slots.steer(on_trial(f64::INFINITY));
        model.occupy();
        let key = model.join();
        let holder = model.spawn(Model::vacate);
        model.slots.steer(on_trial(0.0));
        assert_eq!(model.wait(key), Ok(()));
        model.work(2);
        holder.join().unwrap();
    });
}

#[test]
fn sparing_a_waiter_against_release() {
    check(1, 1, |model| {
        model.occupy();
        let key = model.slots.enqueue(Rules::SELF_SIZING, TIER.into()).unwrap().0;
        let holder = model.spawn(Model::vacate);
        SECONDS.store(MAX_WAIT, Relaxed);
        assert_eq!(model.wait(key), Ok(()), "the backlog is within its patience");
        model.work(2);
        holder.join().unwrap();
    });
}

#[test]
fn a_full_queue_on_trial_refuses_only_once_callers_are_leaving() {
    check(1, 1, |model| {
        model.slots.steer(Steering::new(
            1,
            1.0,
            Proof::OnTrial { until: f64::INFINITY, uncertainty: f64::INFINITY },
        ));
        let (first, charge) = model.slots.enqueue(model.rules, TIER.into()).unwrap();
        model.slots.learn(charge, 1.0);
        model.slots.cancel(first);
        model.occupy();
        let (spared, leaving) = (model.join(), model.join());
        assert_eq!(model.wait(spared), Ok(()));
        let holder = model.spawn(|model| model.work(2));
        SECONDS.store(1, Relaxed);
        model.slots.cancel(leaving);
        let (refused, served) = (model.join(), model.join());
        assert_eq!(model.wait(refused), Err(Reason::QueueFull));
        holder.join().unwrap();
        model.vacate();
        assert_eq!(model.wait(served), Ok(()));
        model.work(1);
    });
}

#[test]
fn ending_a_wait_against_release() {
    check(1, 2, |model| {
        model.occupy();
        let (admitted, evicted) = (model.join(), model.join());
        let holder = model.spawn(Model::vacate);
        model.slots.change_wait(admitted, WaitChange::Admit);
        model.slots.change_wait(evicted, WaitChange::Evict);
        assert_eq!((model.wait(admitted), model.wait(evicted)), (Ok(()), Err(Reason::QueueFull)));
        model.work(2);
        holder.join().unwrap();
    });
}

#[test]
fn exempting_a_route_against_cancel() {
    check(1, 2, |model| {
        model.occupy();
        let (leaving, staying) = (model.join(), model.join());
        let leaver = model.spawn(move |model| model.slots.cancel(leaving));
        model.slots.exempt(0);
        assert_eq!(model.wait(staying), Ok(()));
        model.work(2);
        leaver.join().unwrap();
        model.vacate();
    });
}

#[test]
fn requests_of_two_sizes_against_release() {
    check(3, 2, |model| {
        model.occupy();
        let large = model.spawn(|model| model.request_many(3, 3));
        model.vacate();
        assert_eq!((model.request_many(2, 3), large.join().unwrap()), (Ok(()), Ok(())));
    });
}

#[test]
fn a_large_waiters_grant_against_its_cancel() {
    check(3, 2, |model| {
        model.occupy();
        let (leaving, staying) = (model.join_as(sized(3)).0, model.join_as(sized(2)).0);
        let others = [model.spawn(move |model| model.slots.cancel(leaving)), model.spawn(Model::vacate)];
        assert_eq!(model.wait(staying), Ok(()));
        model.work_on(2, 3);
        others.into_iter().for_each(|other| other.join().unwrap());
    });
}

#[test]
fn a_large_request_against_a_limit_lowered_below_it() {
    check(3, 2, |model| {
        model.occupy();
        let large = model.spawn(|model| model.request_many(3, 3));
        model.slots.set_limit(2);
        assert_eq!((model.request(2), large.join().unwrap()), (Ok(()), Err(Reason::TooLarge)));
        model.vacate();
    });
}

#[test]
fn a_callers_bill_against_release_and_cancel() {
    check(1, 3, |model| {
        let (paid, charge) = model.join_as(from(7));
        assert_eq!(model.wait(paid), Ok(()));
        let [leaving, owing, other] = [7, 7, 8].map(|caller| model.join_as(from(caller)).0);
        let leaver = model.spawn(move |model| model.slots.cancel(leaving));
        let holder = model.spawn(move |model| {
            model.slots.learn(charge, 1.0);
            model.work(1);
        });
        // In any other order this would wait for ever.
        for key in [other, owing] {
            assert_eq!(model.wait(key), Ok(()));
            model.work(1);
        }
        [leaver, holder].into_iter().for_each(|thread| thread.join().unwrap());
    });
}

#[test]
fn dropping_from_the_longest_line_against_cancel() {
    check(1, 2, |model| {
        model.occupy();
        let [oldest, leaving] = [7, 7].map(|caller| model.join_as(from(caller)).0);
        let leaver = model.spawn(move |model| model.slots.cancel(leaving));
        let quiet = model.join_as(from(8)).0;
        leaver.join().unwrap();
        model.slots.cancel(oldest);
        model.vacate();
        assert_eq!(model.wait(quiet), Ok(()));
        model.work(1);
    });
}

#[test]
fn taking_beyond_the_limit_against_release() {
    check(1, 2, |model| {
        model.occupy();
        let others = [(); 2].map(|()| model.spawn(Model::wait_at_bottleneck));
        model.vacate();
        others.into_iter().for_each(|other| assert_eq!(other.join().unwrap(), Ok(())));
    });
}

#[test]
fn taking_beyond_the_limit_against_cancel_and_release() {
    check(1, 2, |model| {
        model.occupy();
        let leaving = model.join();
        assert!(!model.slots.try_take_beyond(1), "it overtook a waiter");
        let others = [model.spawn(move |model| model.slots.cancel(leaving)), model.spawn(Model::vacate)];
        assert_eq!(model.wait_at_bottleneck(), Ok(()));
        others.into_iter().for_each(|other| other.join().unwrap());
    });
}
