//! The one scheduler: who waits, who is served next and who is refused. Plain data: the caller locks
//! and passes time, in seconds.
//!
//! The order is the tier, then the caller and its route that have lately used the least slot time, then
//! age. The oldest goes first unless the backlog is growing, or is beyond what its callers are known to wait. Then the
//! newest of the lowest cohort does, so that some tasks are whole and on time if this is an overload. A request is refused only when it cannot be served within its patience.

use super::class::{Class, RANKS};
use super::line::Line;
use super::shares::{FlowId, Shares};
use super::usage::{Origin, Totals};
use super::waiter::{Charge, Verdict, Waiter, flow_of};
use super::{Backlog, DropPolicy, Mean, PATIENCE, Patience, Proof, Reason, RouteId, Rules};
use std::collections::BTreeMap;
use std::task::Waker;

/// On slow routes the default patience is this many service times.
const SLOW_PATIENCE: f64 = 30.0;
/// While all can still be served, one who has used this share of its patience goes next.
const RESCUE: f64 = 0.8;
/// A waiter goes by its cohort while it can be answered within this share of its caller's patience.
const EARLY: f64 = 0.5;
/// A flow is over its share if one of its requests has used this share of a patience.
const OVER_SHARE: f64 = 0.25;
/// Or while it loses waiters more often than it runs empty, counted up to this many.
const LOSSES: u32 = 8;
/// Beyond patience, newcomers wait only this many seconds, or for this many slots to come free.
const BRIEF_WAIT: f64 = 0.04;
const BRIEF_SLOTS: f64 = 3.0;
/// At least this many do, so that a fresh one is always at hand.
const BRIEF_WAITERS: f64 = 16.0;
/// One with a cohort waits this many times as long, and however many do. Chance would otherwise decide among
/// many cohorts, and their tasks would lose a call each.
const COHORT_WAITS: f64 = 4.0;
/// A caller or route that has asked for less than its share is owed at most this many seconds of all slots.
const CREDIT: f64 = 0.25;
/// A caller that has this share of that left is not over its share, whatever it has lost.
const OWED: f64 = 0.25;
/// A measured cost is a mean over about this many requests.
const COSTS: f64 = 64.0;
/// This many waiters may be all the streams that a connection allows. The queue then looks level, and
/// grows in the client.
const MANY_STREAMS: usize = 100;
/// A cost was mistaken if it was this many times the present one.
const MISTAKEN: f64 = 4.0;
/// A request with a deadline is refused by its deadline's layer, which gets this long to do so.
const GRACE: f64 = 1.0;
/// A random waiter of one caller is looked for in so many draws from all.
const DRAWS: usize = 64;
/// Timers and floats round. A wait this close to its bound has reached it.
const ROUNDING: f64 = 1e-6;

#[derive(Debug)]
pub(super) struct Waiters {
    pub(super) proof: Proof,
    pub(super) backlog: Backlog,
    /// So many requests were queued inside the bottleneck when this queue began.
    pub(super) inherited: usize,
    /// To be woken once the lock is released.
    pub(super) woken: Vec<Waker>,
    line: Line<Waiter>,
    shares: Shares,
    patience: Patience,
    /// How long each route's requests have held their slots.
    held: BTreeMap<RouteId, Mean>,
    serial: u64,
    /// How many of the waiters are streams.
    streams: usize,
    pub(super) origin: Origin,
    /// The time that has last been passed in.
    now: f64,
}

impl Waiters {
    pub(super) fn new() -> Self {
        Self {
            proof: Proof::Confirmed,
            backlog: Backlog::default(),
            inherited: 0,
            woken: Vec::new(),
            line: Line::new(),
            shares: Shares::default(),
            patience: Patience::default(),
            held: BTreeMap::new(),
            serial: 0,
            streams: 0,
            origin: Origin::None,
            now: 0.0,
        }
    }

    pub(super) fn len(&self) -> usize {
        self.line.len()
    }

    /// The one that has waited longest, in any tier.
    fn oldest(&self) -> Option<usize> {
        let oldest = (0..RANKS).filter_map(|rank| self.line.lane(rank).oldest);
        oldest.min_by_key(|&key| self.line.get(key).serial)
    }

    pub(super) fn longest_wait(&self, now: f64) -> f64 {
        self.oldest().map_or(0.0, |key| now - self.line.get(key).since)
    }

    pub(super) fn totals(&self, now: f64) -> Totals {
        self.shares.totals(now)
    }

    /// Call this first, each time that the lock is taken.
    pub(super) fn advance(&mut self, now: f64) {
        self.now = now;
        self.backlog.advance(now, self.len() == 0);
        self.patience.endure(now, self.longest_wait(now));
    }

    /// Whether the backlog grows, is beyond patience, has lost requests that are not made up for, or
    /// may be growing out of sight.
    pub(super) fn is_behind(&self) -> bool {
        let is_beyond = |key| self.backlog.seconds() > self.patience(self.line.get(key));
        self.backlog.is_growing()
            || self.backlog.has_lost()
            || self.streams >= MANY_STREAMS
            || self.oldest().is_some_and(is_beyond)
    }

    /// A caller has left just after its turn came. Among many streams, it had spent its patience in the
    /// client, so it is a loss of the queue there.
    pub(super) fn abandon(&mut self, cost: f64) {
        if self.streams >= MANY_STREAMS {
            self.backlog.arrive(cost);
            self.backlog.leave(cost, true);
        }
    }

    /// A request has held its slots for so long.
    pub(super) fn learn(&mut self, Charge { flow, route, slots, guess, .. }: Charge, seconds: f64) {
        self.held.entry(route).or_default().add(seconds, 1.0 / COSTS);
        if flow.caller.is_told_apart() {
            self.shares.correct(flow, slots * seconds - guess).held.add(seconds, 1.0 / COSTS);
        }
    }

    /// How long a request like this is expected to hold its slots.
    pub(super) fn expected(&self, rules: &Rules, class: &Class) -> Option<f64> {
        self.own_time(rules, class).or(class.cost).or_else(|| self.held.get(&class.route)?.get())
    }

    /// How long those of its caller and route have.
    pub(super) fn own_time(&self, rules: &Rules, class: &Class) -> Option<f64> {
        self.shares.get(flow_of(rules, class))?.held.get()
    }

    fn patience(&self, waiter: &Waiter) -> f64 {
        waiter.known_patience(&self.patience).min(waiter.max_wait)
    }

    /// Gives the newcomer's key, unless it would only wait to be refused.
    pub(super) fn push(&mut self, rules: Rules, class: Class, now: f64) -> Option<(usize, Charge)> {
        let Class { route, size, deadline, .. } = class;
        let (flow, slots) = (flow_of(&rules, &class), rules.needs(size) as f64);
        self.shares.sweep(flow.rank);
        let seconds = self.expected(&rules, &class).unwrap_or(0.0);
        let cost = slots * seconds;
        let usual = match (rules.self_sizing, deadline) {
            (false, _) => rules.max_wait,
            (true, None) => rules.max_wait.max(SLOW_PATIENCE * seconds),
            (true, Some(deadline)) => deadline + GRACE,
        };
        self.serial += 1;
        self.origin.note(class.layer);
        let mut waiter = Waiter {
            rules,
            flow,
            cohort: class.cohort,
            serial: self.serial,
            cost,
            guess: cost,
            size,
            since: now,
            max_wait: usual.min(class.max_wait),
            deadline,
            brief: false,
            is_stream: class.is_stream,
            is_guessed: rules.self_sizing && deadline.is_none() && class.max_wait.is_infinite(),
            waker: None,
            verdict: None,
        };
        self.revalue(flow, seconds);
        self.shares.flow(flow).usage.ask(now, cost);
        self.backlog.arrive(cost);
        self.backlog.forget_unproven(self.patience(&waiter).max(PATIENCE));
        if self.is_beyond_patience(&waiter, now) {
            let wait = BRIEF_WAIT.max(BRIEF_SLOTS * self.backlog.gap());
            let room = BRIEF_WAITERS.max(wait * self.backlog.capacity / cost);
            let flow = self.shares.flow(waiter.flow);
            if rules.self_sizing && class.cohort.is_none() && flow.brief as f64 >= room {
                self.lose(waiter.flow, cost);
                return None;
            }
            flow.brief += 1;
            let wait = if class.cohort.is_some() { COHORT_WAITS * wait } else { wait };
            (waiter.brief, waiter.max_wait) = (true, waiter.max_wait.min(wait));
        }
        self.streams += usize::from(waiter.is_stream);
        let key = self.line.push(flow.rank, waiter);
        self.shares.push(flow, self.serial, key, CREDIT * self.backlog.capacity, now);
        class
            .cohort
            .into_iter()
            .for_each(|cohort| self.shares.flow(flow).cohorts.insert(cohort, self.serial, key));
        let is_wanted = class.cost.is_none() || class.caller.is_told_apart() || rules.measures_all;
        Some((key, Charge { flow, route, slots, guess: cost, is_wanted }))
    }

    /// If a flow's waiters joined at a far higher cost than its present one, that was mistaken, and
    /// must not make the backlog seem long.
    fn revalue(&mut self, flow: FlowId, seconds: f64) {
        let keys = self.shares.flow(flow).line.values();
        if keys.clone().next().is_some_and(|&oldest| self.line.get(oldest).seconds() > MISTAKEN * seconds) {
            for &key in keys {
                let cost = self.line.get(key).slots() * seconds;
                self.backlog.revalue(cost - std::mem::replace(&mut self.line.get_mut(key).cost, cost));
            }
        }
    }

    /// Whether the backlog is beyond a newcomer's patience and still grows, and its flow is over its
    /// fair share.
    fn is_beyond_patience(&mut self, newcomer: &Waiter, now: f64) -> bool {
        let patience = self.patience(newcomer);
        let flow = self.shares.flow(newcomer.flow);
        let waited = flow.line.first_key_value().map_or(0.0, |(_, &key)| now - self.line.get(key).since);
        (flow.losses > 0 || waited > OVER_SHARE * patience)
            && self.backlog.is_growing()
            && self.backlog.seconds() > self.proof.uncertainty() * patience
            && !newcomer.rules.fifo
            && !self.shares.is_owed(newcomer.flow, OWED * CREDIT * self.backlog.capacity)
    }

    fn lose(&mut self, flow: FlowId, cost: f64) {
        self.backlog.leave(cost, true);
        let flow = self.shares.flow(flow);
        flow.usage.lose(self.now);
        flow.losses = LOSSES.min(flow.losses + 1);
    }

    /// Whether one who can wait no longer is let in beyond the limit, and not refused. A trial refuses
    /// nobody, unless its queue is full and callers are leaving. Nor is anyone refused for a wait that
    /// our order made too long, when first come, first served would not have.
    pub(super) fn admits_past_limit(&self, key: usize, reason: Reason) -> bool {
        let waiter = self.line.get(key);
        let is_on_trial = matches!(self.proof, Proof::OnTrial { .. });
        match reason {
            Reason::QueueFull => is_on_trial && !self.backlog.has_lost(),
            _ if waiter.brief => self.proof.uncertainty().is_infinite() && is_on_trial,
            _ => is_on_trial || waiter.is_guessed && self.backlog.seconds() <= self.patience(waiter),
        }
    }

    /// Whether one whose body has no room is let in beyond the limit. It is if the limit is of our
    /// own choosing, and nothing yet shows an overload.
    pub(super) fn admits_evicted(&self, key: usize) -> bool {
        self.line.get(key).rules.self_sizing && !self.backlog.has_lost()
    }

    pub(super) fn extend(&mut self, key: usize) {
        self.line.get_mut(key).max_wait = f64::INFINITY;
    }

    /// When a waiter that is still in line must look again by itself, if not yet.
    pub(super) fn due(&self, key: usize, now: f64) -> Option<f64> {
        let waiter = self.line.get(key);
        let own = waiter.since + waiter.max_wait;
        let due = match self.proof {
            Proof::Confirmed => own,
            Proof::OnTrial { uncertainty, .. } if waiter.brief && uncertainty.is_finite() => own,
            Proof::OnTrial { until, .. } => until,
            Proof::Unmeasured { hangs_at } => {
                own.max(hangs_at + if waiter.is_guessed { PATIENCE } else { 0.0 })
            }
        };
        Some(due).filter(|due| now < due - ROUNDING)
    }

    /// Who is to be served next, with its rank, its size and its rules.
    pub(super) fn next(&mut self, now: f64) -> Option<(usize, usize, usize, Rules)> {
        let rank = self.line.ranks().next()?;
        let (oldest, line) = (self.line.lane(rank).oldest?, &self.shares.next(rank)?.line);
        let (first, last) = (*line.first_key_value()?.1, *line.last_key_value()?.1);
        // Its caller must also stay for the answer.
        let patience = self.patience(self.line.get(oldest)) - self.line.get(oldest).seconds();
        let can_serve_all = self.backlog.seconds() <= patience;
        // Even in a level queue, the oldest would then be started just as their callers leave.
        let is_hopeless = !can_serve_all && self.line.get(first).known_patience(&self.patience).is_finite();
        // A closed loop's backlog only moves here from inside the bottleneck. Newest first would starve some of it.
        let is_mounting =
            self.backlog.is_growing() && (self.len() > self.inherited || self.backlog.has_lost());
        let key = if can_serve_all && now - self.line.get(oldest).since > RESCUE * patience {
            oldest
        } else if (is_mounting || is_hopeless) && !self.line.get(first).rules.fifo
            || self.line.get(last).brief
        {
            self.line.get(last).cohort.and_then(|_| self.lowest_cohort(last, now)).unwrap_or(last)
        } else {
            first
        };
        Some((key, rank, self.line.get(key).size, self.line.get(key).rules))
    }

    /// The first by cohort in a waiter's flow, of those that have time left.
    fn lowest_cohort(&mut self, peer: usize, now: f64) -> Option<usize> {
        let has_time = |key| {
            let waiter = self.line.get(key);
            now - waiter.since + waiter.seconds() < EARLY * waiter.known_patience(&self.patience)
        };
        self.shares.flow(self.line.get(peer).flow).cohorts.first(has_time)
    }

    /// Who must go now that `newcomer` has joined, if the queue is over its length. It is one of the
    /// lowest tier, from the caller that has the most waiters there.
    pub(super) fn victim(&self, newcomer: usize) -> Option<usize> {
        let rules = self.line.get(newcomer).rules;
        if self.len() <= rules.length {
            return None;
        }
        let rank = self.line.ranks().next_back()?;
        let (lane, longest) = (self.line.lane(rank), self.shares.longest(rank).filter(|it| it.0.len() > 1));
        let (oldest, newest) = longest.map_or((lane.oldest, lane.newest), |(line, _)| {
            (line.values().next().copied(), line.values().next_back().copied())
        });
        let may_go = |key: &usize| longest.is_none_or(|(_, id)| self.line.get(*key).flow.caller.id == id);
        let victim = match rules.policy {
            DropPolicy::Newest => newest,
            DropPolicy::Random => {
                (0..DRAWS).filter_map(|_| fastrand::choice(&lane.keys).copied()).find(may_go).or(newest)
            }
            DropPolicy::LowestPriority if lane.newest == Some(newcomer) => newest,
            _ => oldest,
        };
        // One that joined through a longer queue still has room.
        victim.filter(|&key| self.len() > self.line.get(key).rules.length).or(Some(newcomer))
    }

    pub(super) fn of_route(&self, route: RouteId) -> Vec<usize> {
        self.shares.of_route(route).collect()
    }

    /// Has each waiter look again at when it is due.
    pub(super) fn wake_all(&mut self) {
        for key in (0..RANKS).flat_map(|rank| self.line.lane(rank).keys.clone()).collect::<Vec<_>>() {
            self.woken.extend(self.line.get_mut(key).waker.take());
        }
    }

    /// Takes a waiter out of line, if it is still there, and gives its flow and its cost.
    fn unlink(&mut self, key: usize, served: bool) -> Option<(FlowId, f64)> {
        self.line.unlink(key)?;
        let Waiter { flow, cohort, serial, cost, guess, brief, is_stream, .. } = *self.line.get(key);
        self.streams -= usize::from(is_stream);
        let rest = self.shares.remove(flow, serial, served.then_some((cost, guess)));
        rest.brief -= usize::from(brief);
        cohort.into_iter().for_each(|cohort| rest.cohorts.remove(cohort, serial, served));
        Some((flow, cost))
    }

    /// Ends the wait of one who is still in line, and gives its size. The caller counts its slot.
    pub(super) fn settle(&mut self, key: usize, verdict: Verdict) -> usize {
        let Some((id, cost)) = self.unlink(key, verdict.is_ok()) else { return 0 };
        if verdict.is_ok() {
            self.backlog.serve(cost);
            let flow = self.shares.flow(id);
            flow.usage.serve(self.now, cost);
            flow.losses = flow.losses.saturating_sub(flow.line.is_empty().into());
        } else {
            self.lose(id, cost);
        }
        let waiter = self.line.get_mut(key);
        waiter.verdict = Some(verdict);
        self.woken.extend(waiter.waker.take());
        waiter.size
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

    /// Forgets a waiter whose caller has gone. Gives the size of a slot that it had not collected.
    pub(super) fn leave(&mut self, key: usize, now: f64) -> Option<usize> {
        let Waiter { since, deadline, .. } = *self.line.get(key);
        let (is_oldest, longest) = (self.oldest() == Some(key), self.longest_wait(now));
        if let Some((flow, cost)) = self.unlink(key, false) {
            if is_oldest && deadline.is_none() {
                self.patience.give_up(now, now - since);
            }
            // One who leaves much sooner than others stay says nothing about the queue.
            match now - since >= (longest / 2.0).max(BRIEF_WAIT) {
                true => self.lose(flow, cost),
                false => self.backlog.leave(cost, false),
            }
        }
        let waiter = self.line.remove(key);
        waiter.verdict?.ok().map(|()| waiter.size)
    }
}
