//! A counter that requests add to without looking it up.
//!
//! An exporter with an idle timeout evicts a counter that has not been written to, and does not
//! tell those who hold it: what they add from then on is lost. So the publisher renews each kept
//! counter once a second. The write prevents eviction under any longer timeout, and the fresh
//! look-up brings the counter back from one that happened all the same.

use super::recorders::{Add, Label, RECORDERS, Recorder, VERSIONS};
use crate::util::opaque_debug;
use arc_swap::ArcSwap;

pub(in crate::observe) struct KeptCounter {
    name: &'static str,
    labels: Vec<Label>,
    /// The recorders that the first request saw.
    addresses: [usize; VERSIONS],
    counters: ArcSwap<[Add; VERSIONS]>,
}

impl KeptCounter {
    pub(super) fn new(name: &'static str, labels: Vec<Label>) -> Self {
        let counters = ArcSwap::from_pointee(look_up(name, &labels));
        Self { name, labels, addresses: RECORDERS.map(Recorder::address), counters }
    }

    pub(super) fn increment(&self) {
        self.add(1);
    }

    pub(super) fn renew(&self) {
        // A recorder that was set for one thread, as tests do, cannot be reached from this one.
        if self.addresses == RECORDERS.map(Recorder::address) {
            self.counters.store(look_up(self.name, &self.labels).into());
        }
        self.add(0);
    }

    fn add(&self, count: u64) {
        self.counters.load().iter().for_each(|add| add(count));
    }
}

fn look_up(name: &'static str, labels: &[Label]) -> [Add; VERSIONS] {
    RECORDERS.map(|recorder| recorder.counter(name, labels))
}

opaque_debug!(KeptCounter);
