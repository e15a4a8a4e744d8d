//! Who waits, who is served next and who is refused. Plain data: the caller locks and passes time.

use super::backlog::{Backlog, Reading};
use super::line::Line;
use super::{DropPolicy, Rank, Reason};
use std::task::Waker;

/// A wait that callers do not notice, in seconds. Slow services get half their service time.
const TARGET: f64 = 0.06;
/// The time between looks at a long queue, in targets. Callers of slow services wait longer, and
/// their bursts take longer to pass.
const LOOK: (f64, f64) = (2.5, 6.0);
/// The allowed wait in a standing queue, in targets.
const STANDING_WAIT: f64 = 0.6;
/// A standing self-sizing queue keeps at least this many, so that a fresh one is always at hand.
const STANDING_LENGTH: f64 = 16.0;
/// A self-sizing queue's longest wait for slow services, in targets.
const SLOW_WAIT: f64 = 60.0;
/// Timers and floats round. A wait this close to its bound has reached it.
const ROUNDING: f64 = 1e-6;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Rules {
    pub(super) length: usize,
    pub(super) max_wait: f64,
    pub(super) policy: DropPolicy,
    pub(super) fifo: bool,
    /// Fits its length and its longest wait to the service, as nobody has chosen them.
    pub(super) self_sizing: bool,
}

impl Rules {
    pub(super) const SELF_SIZING: Self =
        Self { length: 10_000, max_wait: 5.0, policy: DropPolicy::Oldest, fifo: false, self_sizing: true };
}

/// The limit is only a guess so far, so a long queue is no reason to refuse.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Doubt {
    /// Whoever has waited this many seconds is admitted past the limit.
    pub(super) patience: f64,
    /// So is whoever a full queue would drop.
    pub(super) spills: bool,
    /// The guess is the likeliest cause of the queue, so growth counts only once the doubt has ended.
    pub(super) to_blame: bool,
}

/// How a wait ended: with a slot, or refused.
pub(super) type Verdict = Result<(), Reason>;

#[derive(Debug)]
struct Waiter {
    since: f64,
    waker: Option<Waker>,
    verdict: Option<Verdict>,
}

#[derive(Debug)]
pub(super) struct Waiters {
    pub(super) rules: Rules,
    pub(super) doubt: Option<Doubt>,
    pub(super) limit: usize,
    /// The longest that a slot should be held, if anyone knows.
    pub(super) service_time: f64,
    /// To be woken once the lock is released.
    pub(super) woken: Vec<Waker>,
    line: Line<Waiter>,
    backlogs: [Backlog; Rank::COUNT],
    /// The mean time between slots while someone waits for one, over the last `grants`.
    gap: f64,
    grants: u8,
    granted_at: f64,
    /// That grant left nobody waiting.
    caught_up: bool,
}

impl Waiters {
    pub(super) fn new(limit: usize) -> Self {
        Self {
            rules: Rules::SELF_SIZING,
            doubt: None,
            limit,
            service_time: f64::INFINITY,
            woken: Vec::new(),
            line: Line::new(),
            backlogs: Default::default(),
            gap: 0.0,
            grants: 0,
            granted_at: 0.0,
            caught_up: false,
        }
    }

    pub(super) fn len(&self) -> usize {
        self.line.len()
    }

    pub(super) fn best_rank(&self) -> Option<Rank> {
        self.line.ranks().next()
    }

    pub(super) fn longest_wait(&self, now: f64) -> f64 {
        self.line.ranks().map(|rank| self.wait(rank, now)).fold(0.0, f64::max)
    }

    fn wait(&self, rank: Rank, now: f64) -> f64 {
        self.line.lane(rank).oldest.map_or(0.0, |key| now - self.line.get(key).since)
    }

    fn target(&self) -> f64 {
        // By Little's law, the gap times the limit is how long a slot is held.
        let target = TARGET.max((self.gap * self.limit as f64).min(self.service_time) / 2.0);
        if self.rules.self_sizing { target } else { target.min(self.rules.max_wait / 4.0) }
    }

    /// A standing queue starves every rank below it too.
    fn stands(&self, rank: Rank) -> bool {
        self.backlogs[..=rank.index()].iter().any(Backlog::stands)
    }

    fn max_wait(&self) -> f64 {
        match self.doubt {
            Some(doubt) => doubt.patience,
            None if self.rules.self_sizing => self.rules.max_wait.max(SLOW_WAIT * self.target()),
            None => self.rules.max_wait,
        }
    }

    fn allowed_wait(&self, rank: Rank) -> f64 {
        match self.stands(rank) {
            true => (STANDING_WAIT * self.target())
                .max(2.0 * self.gap.min(self.service_time))
                .min(self.max_wait()),
            false => self.max_wait(),
        }
    }

    /// When a waiter that is still in line must look again by itself, if not yet.
    pub(super) fn due(&self, key: usize, now: f64) -> Option<f64> {
        Some(self.line.get(key).since + self.max_wait()).filter(|due| now < due - ROUNDING)
    }

    /// Brings the backlogs up to date, and refuses those who have waited too long.
    pub(super) fn review(&mut self, now: f64) {
        let (target, firm, full) = (self.target(), self.doubt.is_none(), self.len() >= self.rules.length);
        let excused = self.doubt.is_some_and(|doubt| doubt.to_blame);
        let look = (LOOK.0 * target).max(LOOK.1 * (target - TARGET));
        for rank in Rank::all() {
            if !self.rules.fifo {
                let (len, wait) = (self.line.lane(rank).keys.len(), self.wait(rank, now));
                self.backlogs[rank.index()].observe(Reading {
                    now,
                    len,
                    full,
                    wait,
                    target,
                    look,
                    firm,
                    excused,
                });
            }
            while let Some(oldest) = self.line.lane(rank).oldest
                && firm
                && self.wait(rank, now) >= self.allowed_wait(rank) - ROUNDING
            {
                self.settle(oldest, Err(Reason::QueueTimeout), now);
            }
        }
    }

    /// Whether a newcomer would only wait to be refused.
    pub(super) fn turns_away(&mut self, rank: Rank, now: f64) -> bool {
        let hopeless = self.rules.self_sizing
            && self.stands(rank)
            && self.line.lane(rank).keys.len() as f64
                >= STANDING_LENGTH.max(self.allowed_wait(rank) / self.gap);
        if hopeless {
            self.backlogs[rank.index()].lose(now);
        }
        hopeless
    }

    pub(super) fn push(&mut self, rank: Rank, now: f64) -> usize {
        if std::mem::take(&mut self.caught_up) {
            let rested = (now - self.granted_at) / self.gap;
            self.backlogs.iter_mut().for_each(|backlog| backlog.rest(rested));
        }
        if self.len() == 0 {
            self.granted_at = now;
        }
        self.line.push(rank, Waiter { since: now, waker: None, verdict: None })
    }

    /// Who must go now that `newcomer` has joined, if the queue is over its length.
    pub(super) fn victim(&self, newcomer: usize) -> Option<usize> {
        if self.len() <= self.rules.length {
            return None;
        }
        let lane = self.line.lane(self.line.ranks().next_back()?);
        match self.rules.policy {
            DropPolicy::Newest => lane.newest,
            DropPolicy::Random => fastrand::choice(&lane.keys).copied(),
            DropPolicy::LowestPriority if lane.newest == Some(newcomer) => lane.newest,
            _ => lane.oldest,
        }
    }

    /// Gives a slot, which the caller has taken, to the next waiter of this rank.
    pub(super) fn grant(&mut self, rank: Rank, now: f64) {
        let lane = self.line.lane(rank);
        let newest_first = self.stands(rank) || self.backlogs[rank.index()].newest_first();
        if let Some(key) = if newest_first { lane.newest } else { lane.oldest } {
            self.settle(key, Ok(()), now);
        }
        self.grants = (self.grants + 1).min(64);
        self.gap += (now - self.granted_at - self.gap) / f64::from(self.grants);
        (self.granted_at, self.caught_up) = (now, self.len() == 0);
    }

    /// Ends the wait of one who is still in line.
    pub(super) fn settle(&mut self, key: usize, verdict: Verdict, now: f64) {
        let Some(rank) = self.line.unlink(key) else { return };
        let waiter = self.line.get_mut(key);
        waiter.verdict = Some(verdict);
        self.woken.extend(waiter.waker.take());
        match verdict {
            Err(_) => self.backlogs[rank.index()].lose(now),
            Ok(()) if self.line.lane(rank).oldest.is_none() => self.backlogs[rank.index()].run_empty(),
            Ok(()) => self.backlogs[rank.index()].serve(),
        }
    }

    /// Hands over the verdict and forgets the waiter, or notes whom to wake for it.
    pub(super) fn collect(&mut self, key: usize, waker: &Waker) -> Option<Verdict> {
        let waiter = self.line.get_mut(key);
        if waiter.verdict.is_none() {
            waiter.waker = Some(waker.clone());
            return None;
        }
        self.line.remove(key).verdict
    }

    /// Forgets a waiter whose caller has gone, and gives any verdict that it had not collected.
    pub(super) fn leave(&mut self, key: usize, now: f64) -> Option<Verdict> {
        // One who leaves at once says nothing about the queue.
        if let Some(rank) = self.line.unlink(key)
            && now - self.line.get(key).since > self.target()
        {
            self.backlogs[rank.index()].lose(now);
        }
        self.line.remove(key).verdict
    }
}
