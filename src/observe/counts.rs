//! What happened to requests, by route, tier and reason.

use super::refusing::Refusing;
use crate::law::RouteId;
use crate::types::{Counts, PerRoute, Priority, Reason, Snapshot};
use crate::util::{Paged, Pages};
use std::collections::BTreeMap;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// Distinct reasons that one layer tells apart. Any more are counted under the last.
const REASONS: usize = 32;

type ByTier = [AtomicU64; 3];

#[derive(Debug, Default)]
pub(super) struct RouteCounts {
    degraded: ByTier,
    overloaded: ByTier,
    would_hold: ByTier,
    pub(super) refusing: Refusing,
    /// By whether the refusal was made, then by reason.
    refused: OnceLock<Box<[[ByTier; REASONS]; 2]>>,
    #[cfg(feature = "metrics")]
    pub(super) counters: [super::metrics::Kept; 3],
    /// By whether the refusal was made, then by reason and tier.
    #[cfg(feature = "metrics")]
    pub(super) refusal_counters: [OnceLock<Box<[[super::metrics::Kept; 3]; REASONS]>>; 2],
}

#[derive(Debug)]
struct Entry {
    id: RouteId,
    admitted: Paged<ByTier>,
    rest: Box<RouteCounts>,
}

#[derive(Debug, Default)]
pub(super) struct Tally {
    routes: PerRoute<Entry>,
    admitted: Pages<ByTier>,
    reasons: [OnceLock<Reason>; REASONS],
}

impl Tally {
    #[inline]
    fn entry(&self, id: RouteId) -> &Entry {
        let new = || Entry { id, admitted: self.admitted.at(id.into()), rest: Box::default() };
        self.routes.get_or_init(id.into(), new)
    }

    #[inline]
    pub(super) fn route(&self, id: RouteId) -> &RouteCounts {
        &self.entry(id).rest
    }

    #[inline]
    pub(super) fn admit(&self, id: RouteId, tier: Priority) {
        self.entry(id).admitted.mine()[tier as usize].fetch_add(1, Relaxed);
    }

    /// A small number for a reason, given out in order of first use.
    pub(super) fn index(&self, reason: Reason) -> usize {
        self.reasons.iter().position(|cell| *cell.get_or_init(|| reason) == reason).unwrap_or(REASONS - 1)
    }

    #[cfg(feature = "sysinfo")]
    pub(super) fn admitted(&self) -> u64 {
        let sum = |tiers: &ByTier| tiers.iter().map(|count| count.load(Relaxed)).sum();
        self.routes.iter().map(|entry| entry.admitted.sum(sum)).sum()
    }

    pub(super) fn report(&self, now: f64, snapshot: &mut Snapshot) {
        for entry @ Entry { id, rest: route, .. } in self.routes.iter() {
            let (own, (rate, bits)) = (snapshot.by_route.entry(*id).or_default(), route.refusing.read(now));
            let reasons = self.reasons.iter().map_while(OnceLock::get).enumerate();
            own.refusal_reasons =
                reasons.filter(|(index, _)| bits & 1 << index != 0).map(|(_, it)| it.as_str()).collect();
            own.refused_rate = rate;
            for tier in Priority::TIERS {
                let counts = self.read(entry, tier as usize);
                snapshot.total.add(&counts);
                snapshot.tiers.entry(tier.as_str()).or_default().add(&counts);
                own.counts.add(&counts);
            }
        }
    }

    fn read(&self, Entry { admitted, rest: route, .. }: &Entry, tier: usize) -> Counts {
        let by_reason = |enforced: bool| {
            let counts = route.refused.get().into_iter().flat_map(|both| &both[usize::from(enforced)]);
            let named = self.reasons.iter().map_while(OnceLock::get).zip(counts);
            // Two reasons can have one name.
            let mut sums = BTreeMap::new();
            named.for_each(|(reason, tiers)| {
                *sums.entry(reason.as_str()).or_default() += tiers[tier].load(Relaxed)
            });
            sums.retain(|_, sum| *sum > 0);
            sums
        };
        Counts {
            admitted: admitted.sum(|tiers| tiers[tier].load(Relaxed)),
            degraded: route.degraded[tier].load(Relaxed),
            overloaded: route.overloaded[tier].load(Relaxed),
            refused: by_reason(true),
            would_refuse: by_reason(false),
            would_hold: route.would_hold[tier].load(Relaxed),
        }
    }
}

impl RouteCounts {
    pub(super) fn degrade(&self, tier: Priority) {
        self.degraded[tier as usize].fetch_add(1, Relaxed);
    }

    pub(super) fn overload(&self, tier: Priority) {
        self.overloaded[tier as usize].fetch_add(1, Relaxed);
    }

    pub(super) fn would_hold(&self, tier: Priority) {
        self.would_hold[tier as usize].fetch_add(1, Relaxed);
    }

    pub(super) fn refuse(&self, tier: Priority, reason: usize, enforced: bool) {
        self.refused.get_or_init(Box::default)[usize::from(enforced)][reason][tier as usize]
            .fetch_add(1, Relaxed);
    }
}
