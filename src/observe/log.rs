//! Logs each spell of shedding: once for each reason as it appears, and once at the end.

use crate::types::Reason;
use crate::util::{AtomicF64, clock};
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};

/// A spell ends with the first admission after this many seconds without a refusal.
const QUIET: f64 = 5.0;

#[derive(Debug, Default)]
pub(super) struct Log {
    /// A bit for each reason seen in this spell.
    reasons: AtomicU32,
    refusals: AtomicU64,
    first_at: AtomicF64,
    last_at: AtomicF64,
}

impl Log {
    pub(super) fn refused(
        &self,
        layer: impl Fn() -> &'static str,
        index: usize,
        reason: Reason,
        route: &str,
        enforced: bool,
    ) {
        let now = clock::now();
        self.last_at.set(now);
        self.refusals.fetch_add(1, Relaxed);
        let seen = self.reasons.fetch_or(1 << index, Relaxed);
        if seen == 0 {
            self.first_at.set(now);
        }
        if seen & 1 << index == 0 {
            tracing::warn!(target: "tower_shed", layer = layer(), reason = reason.as_str(), route, observe_only = !enforced, "shedding started");
        }
    }

    pub(super) fn admitted(&self, layer: impl Fn() -> &'static str) {
        if self.reasons.load(Relaxed) != 0
            && clock::now() - self.last_at.get() > QUIET
            && self.reasons.swap(0, Relaxed) != 0
        {
            let (refused, seconds) =
                (self.refusals.swap(0, Relaxed), self.last_at.get() - self.first_at.get());
            tracing::info!(target: "tower_shed", layer = layer(), refused, seconds, "shedding stopped");
        }
    }
}
