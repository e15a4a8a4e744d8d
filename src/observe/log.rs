//! Logs each spell of shedding: once for each reason as it appears, and once at the end.

use super::switches::DRAINING;
use super::{ConnectionEvent, Observer};
use crate::law::RouteId;
use crate::types::Reason;
use crate::util::{AtomicF64, Stripes, clock};
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};

/// A spell ends with the first admission after this many seconds without a refusal.
const QUIET: f64 = 5.0;

#[derive(Debug, Default)]
pub(super) struct Spell {
    /// A bit for each reason seen in this spell.
    reasons: AtomicU32,
    refusals: AtomicU64,
    first_at: AtomicF64,
    last_at: AtomicF64,
}

impl Spell {
    /// Prolongs the spell, and says whether the reason with this index is new to it.
    fn begins(&self, index: usize) -> bool {
        let now = clock::now();
        self.last_at.set(now);
        let seen = self.reasons.fetch_or(1 << index, Relaxed);
        if seen == 0 {
            self.first_at.set(now);
        }
        seen & 1 << index == 0
    }

    /// Notes an admission. If that ends the spell, gives its refusals and its seconds.
    #[inline]
    fn ends(&self) -> Option<(u64, f64)> {
        let ends = self.reasons.load(Relaxed) != 0
            && clock::now() - self.last_at.get() > QUIET
            && self.reasons.swap(0, Relaxed) != 0;
        ends.then(|| (self.refusals.swap(0, Relaxed), self.last_at.get() - self.first_at.get()))
    }

    pub(super) fn refused(
        &self,
        layer: &Stripes<Observer>,
        index: usize,
        reason: Reason,
        route: RouteId,
        enforced: bool,
    ) {
        self.refusals.fetch_add(1, Relaxed);
        if self.begins(index) {
            tracing::warn!(target: "tower_shed", layer = layer.name(), reason = reason.as_str(), route = layer.routes.name(route), observe_only = !enforced, why = layer.explanation(), "shedding started");
        }
    }

    pub(super) fn admitted(&self, layer: impl Fn() -> &'static str) {
        if let Some((refused, seconds)) = self.ends() {
            tracing::info!(target: "tower_shed", layer = layer(), refused, seconds, "shedding stopped");
        }
    }

    pub(super) fn connection(&self, layer: &Stripes<Observer>, event: ConnectionEvent) {
        let reason = match event {
            ConnectionEvent::Accepted => {
                if let Some((closed, seconds)) = self.ends() {
                    tracing::info!(target: "tower_shed", layer = layer.name(), closed, seconds, "connections recovered");
                }
                return;
            }
            ConnectionEvent::Evicted if layer.flags().any(DRAINING) => return,
            ConnectionEvent::Refused => "too_many_handshakes",
            ConnectionEvent::Evicted => "too_many_open",
            ConnectionEvent::AcceptFailed => "out_of_descriptors",
        };
        self.refusals.fetch_add((event != ConnectionEvent::AcceptFailed).into(), Relaxed);
        if self.begins(event as usize) {
            tracing::warn!(target: "tower_shed", layer = layer.name(), reason, why = layer.explanation(), "shedding connections");
        }
    }

    pub(super) fn bottleneck_refused(&self, bottleneck: &'static str, reason: Reason) {
        self.refusals.fetch_add(1, Relaxed);
        if self.begins(0) {
            tracing::warn!(target: "tower_shed", bottleneck, reason = reason.as_str(), "bottleneck saturated");
        }
    }

    pub(super) fn bottleneck_saturated(&self, bottleneck: &'static str) {
        if self.begins(0) {
            tracing::warn!(target: "tower_shed", bottleneck, "bottleneck saturated");
        }
    }

    pub(super) fn bottleneck_served(&self, bottleneck: &'static str) {
        if let Some((refused, seconds)) = self.ends() {
            tracing::info!(target: "tower_shed", bottleneck, refused, seconds, "bottleneck recovered");
        }
    }
}
