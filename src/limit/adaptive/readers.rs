//! The readers of the streams that hold a limit's slots.
//!
//! A server does not poll the body of a client that has stopped reading, so the body cannot give up its
//! slot by itself. Each shows when its reader will count as slow, and the limit looks now and then.

use crate::law::control::Lease;
use crate::util::AtomicF64;
use std::sync::{Arc, Weak};

/// Seconds between two looks.
const LOOK_EVERY: f64 = 0.02;

#[derive(Debug, Default)]
pub(super) struct Readers {
    all: Vec<(Lease, Weak<AtomicF64>)>,
    looked_at: Option<f64>,
}

impl Readers {
    pub(super) fn add(&mut self, lease: Lease, slow_at: &Arc<AtomicF64>) {
        self.all.push((lease, Arc::downgrade(slow_at)));
    }

    /// Hands over the leases of those that have become slow, and forgets them and those that have ended.
    pub(super) fn take_slow(&mut self, now: f64, mut expire: impl FnMut(Lease)) {
        if self.looked_at.is_none_or(|at| now - at >= LOOK_EVERY) {
            self.looked_at = Some(now);
            self.all.retain(|(lease, slow_at)| {
                let is_slow = slow_at.upgrade().map(|slow_at| now > slow_at.get());
                if is_slow == Some(true) {
                    expire(*lease);
                }
                is_slow == Some(false)
            });
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::law::control::Control;
    use crate::law::watch::Watch;
    use crate::law::{Outcome, Sample};

    #[test]
    fn a_lease_is_handed_over_once_when_its_reader_turns_slow() {
        let (mut watch, mut control, mut readers) = (Watch::default(), Control::new(1.0), Readers::default());
        watch.end(
            1.0,
            Sample { began: 0.0, latency: 1.0, stride: 1, outcome: Outcome::Served, frames: 0 },
            0,
            false,
        );
        control.join(1.0, 0, watch.profile(1.0), 0.0);
        let (lease, slow_at) = (control.start(1.0, 0, None).unwrap(), Arc::new(AtomicF64::new(2.0)));
        readers.add(lease, &slow_at);
        let taken = [1.5, 2.5, 3.5].map(|now| {
            let mut taken = None;
            readers.take_slow(now, |lease| taken = Some(lease));
            taken
        });
        assert_eq!(taken, [None, Some(lease), None]);
    }
}
