//! The destinations that have lately refused a call. While there is none, no lock is taken.

use super::kinds::Kinds;
use super::target::Target;
use crate::law::throttle::Throttle;
use crate::types::Cohort;
use crate::util::{clock, lock};
use foldhash::HashMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// Beyond so many, a destination is neither throttled nor retried.
const MOST_DESTINATIONS: usize = 4096;
/// A destination is forgotten after this many seconds without a refusal, which is looked at this often.
const FORGOTTEN: f64 = 10.0;
const SWEEP_EVERY: f64 = 1.0;
/// The budget: each call earns this share of a retry, and so many can be saved.
const RETRY_SHARE: f64 = 0.1;
const SAVED_RETRIES: f64 = 10.0;

#[derive(Debug, Default)]
pub(super) struct Destinations {
    is_in_use: AtomicBool,
    table: Mutex<Table>,
}

#[derive(Debug, Default)]
struct Table {
    all: HashMap<u64, Destination>,
    swept_at: f64,
}

#[derive(Debug)]
struct Destination {
    /// With the kinds of call that have lately been refused. Only those are throttled, so a route
    /// that is overloaded does not take the destination's other routes with it.
    spell: Option<(Throttle, Kinds)>,
    refused_at: f64,
    retries: f64,
}

impl Destination {
    fn new(now: f64) -> Self {
        Self { spell: None, refused_at: now, retries: SAVED_RETRIES }
    }

    fn earn(&mut self) {
        self.retries = SAVED_RETRIES.min(self.retries + RETRY_SHARE);
    }

    /// If this kind of call is being throttled.
    fn throttle(&mut self, target: Target, now: f64) -> Option<&mut Throttle> {
        self.spell.take_if(|(throttle, _)| throttle.is_over(now));
        self.spell.as_mut().filter(|(_, kinds)| kinds.has(target.kind)).map(|(throttle, _)| throttle)
    }
}

impl Destinations {
    fn with<T>(&self, change: impl FnOnce(&mut HashMap<u64, Destination>, f64) -> T) -> T {
        let (table, now) = (&mut *lock(&self.table), clock::now());
        if (now - table.swept_at).abs() >= SWEEP_EVERY {
            table.all.retain(|_, destination| now - destination.refused_at < FORGOTTEN);
            table.swept_at = now;
        }
        let result = change(&mut table.all, now);
        self.is_in_use.store(!table.all.is_empty(), Relaxed);
        result
    }

    #[inline]
    fn with_known<T>(&self, target: Target, change: impl FnOnce(&mut Destination, f64) -> T) -> Option<T> {
        self.is_in_use
            .load(Relaxed)
            .then(|| self.with(|all, now| Some(change(all.get_mut(&target.destination)?, now))))?
    }

    pub(super) fn len(&self) -> usize {
        self.with(|all, _| all.len())
    }

    /// Whether to send a call.
    #[inline]
    pub(super) fn sends(&self, target: Target, cohort: Cohort) -> bool {
        let sends = |destination: &mut Destination, now| {
            destination.throttle(target, now).is_none_or(|throttle| throttle.sends(now, cohort.rank()))
        };
        self.with_known(target, sends).unwrap_or(true)
    }

    /// Takes a retry from the budget, if it has one. It costs what its own answer will earn, too.
    pub(super) fn spend_retry(&self, target: Target) -> bool {
        let spend = |destination: &mut Destination, _| {
            (destination.retries >= 1.0).then(|| destination.retries -= 1.0 + RETRY_SHARE)
        };
        self.with_known(target, spend).flatten().is_some()
    }

    #[inline]
    pub(super) fn accepted(&self, target: Target) {
        self.with_known(target, |destination, now| {
            destination.earn();
            destination.throttle(target, now).into_iter().for_each(|throttle| throttle.accept(now));
        });
    }

    pub(super) fn refused(&self, target: Target) {
        self.with(|all, now| {
            if all.len() < MOST_DESTINATIONS || all.contains_key(&target.destination) {
                let destination = all.entry(target.destination).or_insert_with(|| Destination::new(now));
                let (throttle, kinds) =
                    destination.spell.get_or_insert_with(|| (Throttle::new(now), Kinds::default()));
                throttle.refuse(now);
                kinds.add(target.kind, now);
                destination.refused_at = now;
                destination.earn();
            }
        });
    }
}
