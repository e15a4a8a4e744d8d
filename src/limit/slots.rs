//! The in-flight counter, and its hand-over to the wait queue.
//!
//! One word holds the number in flight and a flag that says whether anyone waits. Taking and
//! returning a slot touch only that word. The queue is behind a lock, and the flag joins the two:
//!
//! - A waiter raises the flag and then looks for a free slot, both under the lock.
//! - A release lowers the count and reads the flag in one operation. So either it sees the flag and
//!   serves the queue, or it came first and the waiter sees the free slot. No wake-up is lost.
//! - A slot is counted when it is granted, under the lock, and belongs to the waiter from then on.
//!   One who leaves without collecting it finds the verdict there and returns the slot.

use super::class::{Class, rank};
use super::queue::Waiters;
use super::waiter::{Charge, Verdict};
use super::{AtomicU64, Front, Mutex, MutexGuard, Priority, Proof, Reason, RouteId, Rules, WaitChange, now};
use std::sync::PoisonError;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use std::task::Waker;

const WAITING: u64 = 1 << 63;

/// The counter changes with every request, so nothing else shares its cache lines.
#[derive(Debug)]
#[repr(align(128))]
struct Word(AtomicU64);

#[derive(Debug)]
pub(super) struct Slots {
    word: Word,
    /// Written under the lock.
    limit: AtomicU64,
    locked: Mutex<Locked>,
}

#[derive(Debug)]
struct Locked {
    waiters: Waiters,
    /// Mirrors the flag, to spare the contended word a write.
    flagged: bool,
    /// The last that was carried out.
    steering: Option<Steering>,
}

/// What a waiter finds when it looks.
#[derive(Debug, PartialEq)]
pub(super) enum Progress {
    /// The key is spent.
    Done(Verdict),
    /// The waker will be woken. Look again at this time at the latest.
    Until(f64),
}

/// What a control law has decided.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Steering {
    pub(super) limit: usize,
    /// The slot time that is served in a second.
    pub(super) capacity: f64,
    pub(super) proof: Proof,
    /// How many requests were in flight when the limit began.
    pub(super) inherited: usize,
}

impl Steering {
    /// Lets everyone in.
    pub(super) const OPEN: Self =
        Self::new(usize::MAX, 1.0, Proof::OnTrial { until: f64::NEG_INFINITY, uncertainty: f64::INFINITY });

    pub(super) const fn new(limit: usize, capacity: f64, proof: Proof) -> Self {
        Self { limit, capacity, proof, inherited: 0 }
    }
}

/// Wakes its waiters when it is dropped. A waker may run anything, such as the drop of another
/// waiter, so no lock may be held then.
#[derive(Debug, Default)]
pub(super) struct Woken(Vec<Waker>);

impl Woken {
    pub(super) fn add(&mut self, mut more: Self) {
        self.0.append(&mut more.0);
    }
}

impl Drop for Woken {
    fn drop(&mut self) {
        self.0.drain(..).for_each(Waker::wake);
    }
}

impl Slots {
    pub(super) fn new(limit: usize) -> Self {
        let slots = Self {
            word: Word(AtomicU64::new(0)),
            limit: AtomicU64::new(0),
            locked: Mutex::new(Locked { waiters: Waiters::new(), flagged: false, steering: None }),
        };
        slots.set_limit(limit);
        slots
    }

    pub(super) fn in_flight(&self) -> usize {
        (self.word.0.load(Acquire) & !WAITING) as usize
    }

    pub(super) fn limit(&self) -> usize {
        self.limit.load(Relaxed) as usize
    }

    pub(super) fn has_waiters(&self) -> bool {
        self.word.0.load(Relaxed) & WAITING != 0
    }

    pub(super) fn front(&self) -> Front {
        let waiters = &mut self.lock().waiters;
        waiters.advance(now());
        Front {
            is_empty: waiters.len() == 0,
            is_behind: waiters.is_behind(),
            wait: waiters.backlog.seconds(),
        }
    }

    /// The queue's length and its longest wait.
    pub(super) fn queued(&self) -> (usize, f64) {
        let waiters = &self.lock().waiters;
        (waiters.len(), waiters.longest_wait(now()))
    }

    /// Takes `size` slots if they are free and nobody waits. The flag makes the word exceed any cap.
    #[inline]
    pub(super) fn try_take(&self, rules: &Rules, tier: Priority, size: usize) -> bool {
        self.take_if_below(rules, rank(tier), size, u64::MAX)
    }

    /// Takes one, if nobody waits and fewer than so many are taken beyond the limit.
    #[inline]
    pub(super) fn try_take_beyond(&self, extra: usize) -> bool {
        self.take_if(1, |word| word < (self.limit.load(Relaxed) + extra as u64).min(WAITING))
    }

    pub(super) fn take_anyway(&self, size: usize) {
        self.word.0.fetch_add(size as u64, AcqRel);
    }

    #[inline]
    fn take_if_below(&self, rules: &Rules, rank: usize, size: usize, mask: u64) -> bool {
        let cap = rules.cap(self.limit.load(Relaxed), rank);
        self.take_if(size, |word| rules.needs(size) <= cap.saturating_sub(word & mask))
    }

    #[inline]
    fn take_if(&self, size: usize, fits: impl Fn(u64) -> bool) -> bool {
        self.word.0.fetch_update(AcqRel, Acquire, |word| fits(word).then(|| word + size as u64)).is_ok()
    }

    #[inline]
    pub(super) fn release(&self, size: usize) {
        if self.word.0.fetch_sub(size as u64, AcqRel) & WAITING != 0 {
            self.hand_over();
        }
    }

    #[cold]
    fn hand_over(&self) {
        self.with_queue(|_, _| ());
    }

    pub(super) fn is_too_large(&self, rules: &Rules, rank: usize, size: usize) -> bool {
        rules.is_too_large(self.limit.load(Relaxed), rank, size)
    }

    /// A request has held its slots for so long.
    pub(super) fn learn(&self, charge: Charge, seconds: f64) {
        self.lock().waiters.learn(charge, seconds);
    }

    pub(super) fn read<T>(&self, read: impl FnOnce(&Waiters) -> T) -> T {
        read(&self.lock().waiters)
    }

    /// The caller of a request with a slot has left.
    pub(super) fn abandon(&self, cost: f64) {
        self.lock().waiters.abandon(cost);
    }

    /// Joins the queue and gives a key, to be spent on `poll` or `cancel`.
    pub(super) fn enqueue(&self, rules: Rules, class: Class) -> Result<(usize, Charge), Reason> {
        let join = |locked: &mut Locked, now| {
            let (key, charge) = locked.waiters.push(rules, class, now).ok_or(Reason::QueueFull)?;
            // A slot may have come free since the caller looked, and then nobody need be dropped.
            self.serve(locked, now);
            if let Some(victim) = locked.waiters.victim(key) {
                self.expel(&mut locked.waiters, victim, Reason::QueueFull);
            }
            Ok((key, charge))
        };
        self.with_queue(join).0
    }

    pub(super) fn poll(&self, key: usize, waker: &Waker) -> Progress {
        let look = |Locked { waiters, .. }: &mut Locked, now| loop {
            if let Some(verdict) = waiters.collect(key, waker) {
                break Progress::Done(verdict);
            }
            match waiters.due(key, now) {
                Some(due) => break Progress::Until(due),
                None => self.expel(waiters, key, Reason::QueueTimeout),
            }
        };
        self.with_queue(look).0
    }

    pub(super) fn change_wait(&self, key: usize, change: WaitChange) {
        self.with_queue(|Locked { waiters, .. }, _| match change {
            WaitChange::Extend => waiters.extend(key),
            WaitChange::Evict if !waiters.admits_evicted(key) => {
                _ = waiters.settle(key, Err(Reason::QueueFull))
            }
            WaitChange::Admit | WaitChange::Evict => self.admit(waiters, key),
        });
    }

    pub(super) fn cancel(&self, key: usize) {
        if let (Some(size), _) = self.with_queue(|locked, now| locked.waiters.leave(key, now)) {
            self.release(size);
        }
    }

    /// Lets the waiters of a route in, past the limit.
    pub(super) fn exempt(&self, route: RouteId) -> Woken {
        let admit = |Locked { waiters, .. }: &mut Locked, _| {
            waiters.of_route(route).into_iter().for_each(|key| self.admit(waiters, key));
        };
        self.with_queue(admit).1
    }

    pub(super) fn set_limit(&self, limit: usize) {
        self.steer(Steering::new(limit, limit as f64, Proof::Confirmed));
    }

    pub(super) fn steer(&self, steering @ Steering { limit, capacity, proof, inherited }: Steering) -> Woken {
        let mut locked = self.lock();
        if locked.steering.replace(steering) == Some(steering) {
            return Woken::default();
        }
        let steer = |Locked { waiters, .. }: &mut Locked, _| {
            self.limit.store((limit as u64).min(WAITING - 1), Relaxed);
            (waiters.backlog.capacity, waiters.inherited) = (capacity, inherited);
            // A waiter's timer is set for the end of the trial, and its own wait may now end sooner.
            if std::mem::replace(&mut waiters.proof, proof) != Proof::Confirmed && proof == Proof::Confirmed {
                waiters.wake_all();
            }
        };
        self.change_queue(locked, steer).1
    }

    /// Gives a waiter its slot, whether or not one is free.
    fn admit(&self, waiters: &mut Waiters, key: usize) {
        self.take_anyway(waiters.settle(key, Ok(())));
    }

    fn expel(&self, waiters: &mut Waiters, key: usize, reason: Reason) {
        if waiters.admits_past_limit(key, reason) {
            self.admit(waiters, key);
        } else {
            waiters.settle(key, Err(reason));
        }
    }

    /// Grants what is free, and leaves the flag true to the queue.
    fn serve(&self, locked: &mut Locked, now: f64) {
        self.flag(locked);
        while let Some((key, rank, size, rules)) = locked.waiters.next(now) {
            if locked.waiters.due(key, now).is_none() {
                self.expel(&mut locked.waiters, key, Reason::QueueTimeout);
            } else if self.take_if_below(&rules, rank, size, !WAITING) {
                locked.waiters.settle(key, Ok(()));
            } else if self.is_too_large(&rules, rank, size) {
                // The limit has been lowered, and it would hold up everyone behind it.
                locked.waiters.settle(key, Err(Reason::TooLarge));
            } else {
                break;
            }
        }
        self.flag(locked);
    }

    fn flag(&self, locked: &mut Locked) {
        if locked.flagged != (locked.waiters.len() > 0) {
            locked.flagged = !locked.flagged;
            self.word.0.fetch_xor(WAITING, AcqRel);
        }
    }

    fn lock(&self) -> MutexGuard<'_, Locked> {
        self.locked.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn with_queue<T>(&self, change: impl FnOnce(&mut Locked, f64) -> T) -> (T, Woken) {
        self.change_queue(self.lock(), change)
    }

    fn change_queue<T>(
        &self,
        mut locked: MutexGuard<'_, Locked>,
        change: impl FnOnce(&mut Locked, f64) -> T,
    ) -> (T, Woken) {
        let now = now();
        locked.waiters.advance(now);
        let result = change(&mut locked, now);
        self.serve(&mut locked, now);
        (result, Woken(std::mem::take(&mut locked.waiters.woken)))
    }
}
