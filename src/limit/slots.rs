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

use super::queue::{Doubt, Verdict, Waiters};
use super::{AtomicU64, Mutex, MutexGuard, Rank, Reason, Rules, now};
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
    /// How far each tier may fill the limit. Written under the lock.
    caps: [AtomicU64; 3],
    /// The queue's length, or 0 if there is none.
    room: AtomicU64,
    /// How many have been let in past a limit that was in doubt.
    spilled: AtomicU64,
    locked: Mutex<Locked>,
}

#[derive(Debug)]
struct Locked {
    waiters: Waiters,
    /// The share of the limit that only critical requests may use.
    reserve: f64,
    /// Mirrors the flag, to spare the contended word a write.
    flagged: bool,
}

/// What a waiter finds when it looks.
#[derive(Debug, PartialEq)]
pub(super) enum Progress {
    /// The ticket is spent.
    Done(Verdict),
    /// The waker will be woken. Look again at this time at the latest.
    Until(f64),
}

impl Slots {
    pub(super) fn new(limit: usize) -> Self {
        let slots = Self {
            word: Word(AtomicU64::new(0)),
            caps: std::array::from_fn(|_| AtomicU64::new(0)),
            room: AtomicU64::new(0),
            spilled: AtomicU64::new(0),
            locked: Mutex::new(Locked { waiters: Waiters::new(limit), reserve: 0.0, flagged: false }),
        };
        slots.set_limit(limit);
        slots
    }

    #[inline]
    pub(super) fn in_flight(&self) -> usize {
        (self.word.0.load(Acquire) & !WAITING) as usize
    }

    pub(super) fn limit(&self) -> usize {
        self.caps[0].load(Relaxed) as usize
    }

    #[inline]
    pub(super) fn room(&self) -> usize {
        self.room.load(Relaxed) as usize
    }

    pub(super) fn has_waiters(&self) -> bool {
        self.word.0.load(Relaxed) & WAITING != 0
    }

    pub(super) fn spilled(&self) -> u64 {
        self.spilled.load(Relaxed)
    }

    /// The queue's length and its longest wait.
    pub(super) fn queued(&self) -> (usize, f64) {
        let waiters = &self.lock().waiters;
        (waiters.len(), waiters.longest_wait(now()))
    }

    /// Takes a slot if one is free and nobody waits. The flag makes the word exceed any cap.
    #[inline]
    pub(super) fn try_take(&self, rank: Rank) -> bool {
        self.take_if_below(rank, u64::MAX)
    }

    #[inline]
    fn take_if_below(&self, rank: Rank, mask: u64) -> bool {
        let cap = self.caps[rank.tier()].load(Relaxed);
        self.word.0.fetch_update(AcqRel, Acquire, |word| (word & mask < cap).then(|| word + 1)).is_ok()
    }

    #[inline]
    pub(super) fn release(&self) {
        if self.word.0.fetch_sub(1, AcqRel) & WAITING != 0 {
            self.hand_over();
        }
    }

    #[cold]
    fn hand_over(&self) {
        self.with_queue(|_, _| ());
    }

    /// Joins the queue and gives a ticket, to be spent on `poll` or `cancel`.
    pub(super) fn enqueue(&self, rank: Rank) -> Result<usize, Reason> {
        self.with_queue(|locked, now| {
            if locked.waiters.turns_away(rank, now) {
                return Err(Reason::QueueFull);
            }
            let ticket = locked.waiters.push(rank, now);
            // A slot may have come free since the caller looked, and then nobody need be dropped.
            self.serve(locked, now);
            if let Some(victim) = locked.waiters.victim(ticket) {
                self.expel(&mut locked.waiters, victim, Reason::QueueFull, now);
            }
            Ok(ticket)
        })
    }

    pub(super) fn poll(&self, ticket: usize, waker: &Waker) -> Progress {
        self.with_queue(|Locked { waiters, .. }, now| {
            loop {
                if let Some(verdict) = waiters.collect(ticket, waker) {
                    break Progress::Done(verdict);
                }
                match waiters.due(ticket, now) {
                    Some(due) => break Progress::Until(due),
                    None => self.expel(waiters, ticket, Reason::QueueTimeout, now),
                }
            }
        })
    }

    pub(super) fn cancel(&self, ticket: usize) {
        if self.with_queue(|locked, now| locked.waiters.leave(ticket, now)) == Some(Ok(())) {
            self.release();
        }
    }

    pub(super) fn set_limit(&self, limit: usize) {
        self.configure(|locked| locked.waiters.limit = limit);
    }

    pub(super) fn set_reserve(&self, share: f64) {
        self.configure(|locked| locked.reserve = share);
    }

    pub(super) fn set_rules(&self, rules: Rules) {
        self.room.store(rules.length as u64, Relaxed);
        self.configure(|locked| locked.waiters.rules = rules);
    }

    /// Sets a limit that may be a guess.
    pub(super) fn set_guess(&self, limit: usize, doubt: Option<Doubt>) {
        self.configure(|locked| (locked.waiters.limit, locked.waiters.doubt) = (limit, doubt));
    }

    /// Says how long a slot should be held, for a queue that would otherwise learn it from a hang.
    pub(super) fn set_service_time(&self, seconds: f64) {
        self.configure(|locked| locked.waiters.service_time = seconds);
    }

    fn configure(&self, change: impl FnOnce(&mut Locked)) {
        self.with_queue(|locked, _| {
            change(locked);
            let critical = (locked.waiters.limit as u64).min(WAITING - 1);
            let reserved = (critical as f64 * locked.reserve).round() as u64;
            let important = critical - reserved.min(critical.saturating_sub(1));
            // A queue puts optional requests last. Without one, they go first by stopping short.
            let optional = if self.room() == 0 { important - important / 10 } else { important };
            for (cap, value) in self.caps.iter().zip([critical, important, optional]) {
                cap.store(value, Relaxed);
            }
        });
    }

    fn expel(&self, waiters: &mut Waiters, ticket: usize, reason: Reason, now: f64) {
        if waiters.doubt.is_some_and(|doubt| doubt.spills || reason == Reason::QueueTimeout) {
            self.word.0.fetch_add(1, AcqRel);
            self.spilled.fetch_add(1, Relaxed);
            waiters.settle(ticket, Ok(()), now);
        } else {
            waiters.settle(ticket, Err(reason), now);
        }
    }

    /// Refuses the overdue, grants what is free, and leaves the flag true to the queue.
    fn serve(&self, locked: &mut Locked, now: f64) {
        self.flag(locked);
        if locked.flagged {
            locked.waiters.review(now);
            while let Some(rank) = locked.waiters.best_rank()
                && self.take_if_below(rank, !WAITING)
            {
                locked.waiters.grant(rank, now);
            }
            self.flag(locked);
        }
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

    fn with_queue<T>(&self, change: impl FnOnce(&mut Locked, f64) -> T) -> T {
        let mut locked = self.lock();
        let now = now();
        let result = change(&mut locked, now);
        self.serve(&mut locked, now);
        // A waker may run anything, such as the drop of another waiter, which takes this lock.
        let woken = std::mem::take(&mut locked.waiters.woken);
        drop(locked);
        woken.into_iter().for_each(Waker::wake);
        result
    }
}
