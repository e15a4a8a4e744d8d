//! A flow's waiters by cohort: tasks that have begun, then the lowest, and then the newest.

use super::Cohort;
use std::cmp::Reverse;
use std::collections::BTreeMap;

/// The keys of waiters, by their cohorts and their order of arrival.
#[derive(Debug, Default)]
pub(super) struct Cohorts(BTreeMap<(Cohort, Reverse<u64>), usize>);

impl Cohorts {
    pub(super) fn insert(&mut self, cohort: Cohort, serial: u64, key: usize) {
        self.0.insert((cohort, Reverse(serial)), key);
    }

    /// Once a call is served, its task has begun. The task's other calls are among those that wait in its cohort.
    pub(super) fn remove(&mut self, cohort: Cohort, serial: u64, is_served: bool) {
        let begun = cohort.begun_if(true);
        let had_begun = self.0.remove(&(begun, Reverse(serial))).is_some();
        if !had_begun && self.0.remove(&(cohort, Reverse(serial))).is_some() && is_served {
            let peers = (cohort, Reverse(u64::MAX))..=(cohort, Reverse(0));
            while let Some((&(_, serial), &key)) = self.0.range(peers.clone()).next() {
                self.0.remove(&(cohort, serial));
                self.0.insert((begun, serial), key);
            }
        }
    }

    /// The first that qualifies. Those before it lose their places for good.
    pub(super) fn first(&mut self, qualifies: impl Fn(usize) -> bool) -> Option<usize> {
        while !qualifies(*self.0.first_key_value()?.1) {
            self.0.pop_first();
        }
        self.0.values().next().copied()
    }
}
