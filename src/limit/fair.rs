//! Start-time fair queueing among the holders of some keys.
//!
//! Each has a tag: the slot time that it has been given. The lowest tag goes next. What one has not
//! asked for is kept for it only up to a credit, so that it is recent use that counts:
//!
//! `tag = max(tag, latest tag served - credit) + cost`

use std::collections::{BTreeMap, BTreeSet};

/// Tags are ordered by so many parts of a slot-second. Where slots are bytes, they soon outgrow 64 bits.
const TICKS: f64 = 1e9;

/// After this many seconds in which nobody has had to wait, no debt is left.
const FORGIVEN: f64 = 10.0;

#[derive(Debug, Default)]
struct Share<V> {
    value: V,
    tag: f64,
    waiting: usize,
    /// The serial number of the request with which it began to wait. It decides between equal tags.
    since: u64,
}

#[derive(Debug, Default)]
pub(super) struct Fair<K, V> {
    shares: BTreeMap<K, Share<V>>,
    /// Those that have waiters, best first.
    order: BTreeSet<(i128, u64, K)>,
    served: f64,
    /// The highest tag, and when anyone last joined.
    highest: f64,
    joined_at: f64,
}

impl<K: Copy + Ord, V: Default> Fair<K, V> {
    pub(super) fn len(&self) -> usize {
        self.shares.len()
    }

    pub(super) fn get(&self, key: K) -> Option<&V> {
        self.shares.get(&key).map(|share| &share.value)
    }

    pub(super) fn entry(&mut self, key: K) -> &mut V {
        &mut self.shares.entry(key).or_default().value
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = (K, &V)> {
        self.shares.iter().map(|(&key, share)| (key, &share.value))
    }

    /// Those that have waiters, best first.
    pub(super) fn waiting(&self) -> impl Iterator<Item = &V> {
        self.order.iter().map(|(.., key)| &self.shares[key].value)
    }

    /// Whether it has been given less than the others have.
    pub(super) fn is_owed(&self, key: K, least: f64) -> bool {
        self.shares.get(&key).is_none_or(|share| share.tag + least < self.served)
    }

    /// One more of its requests waits.
    pub(super) fn join(&mut self, key: K, serial: u64, credit: f64, now: f64) -> &mut V {
        if now - std::mem::replace(&mut self.joined_at, now) > FORGIVEN && self.order.is_empty() {
            self.served = self.highest;
        }
        let least = self.served - credit;
        self.change(key, |share| {
            share.since = if share.waiting == 0 { serial } else { share.since };
            (share.tag, share.waiting) = (share.tag.max(least), share.waiting + 1);
        })
    }

    /// One fewer does. If that one is served, its `cost` is charged.
    pub(super) fn leave(&mut self, key: K, cost: Option<f64>) -> &mut V {
        if cost.is_some() && self.order.first().is_some_and(|first| first.2 == key) {
            self.served = self.served.max(self.shares[&key].tag);
        }
        self.change(key, |share| {
            (share.tag, share.waiting) = (share.tag + cost.unwrap_or(0.0), share.waiting - 1)
        })
    }

    /// What it was given has turned out to cost this much more.
    pub(super) fn correct(&mut self, key: K, cost: f64) -> &mut V {
        self.change(key, |share| share.tag += cost)
    }

    /// Forgets those that have no waiters, except for so many that have used the most.
    pub(super) fn forget_idle(&mut self, kept: usize) {
        let idle = self.shares.iter().filter(|(_, share)| share.waiting == 0);
        let mut idle: Vec<_> = idle.map(|(&key, share)| (-share.tag, share.since, key)).collect();
        idle.sort_unstable_by(|a, b| a.0.total_cmp(&b.0).then(b.1.cmp(&a.1)));
        idle.iter().skip(kept).for_each(|(.., key)| _ = self.shares.remove(key));
    }

    fn change(&mut self, key: K, change: impl FnOnce(&mut Share<V>)) -> &mut V {
        let share = self.shares.entry(key).or_default();
        let place =
            |share: &Share<V>| (share.waiting > 0).then_some(((share.tag * TICKS) as i128, share.since, key));
        let before = place(share);
        change(share);
        self.highest = self.highest.max(share.tag);
        if before != place(share) {
            before.map(|before| self.order.remove(&before));
            self.order.extend(place(share));
        }
        &mut share.value
    }
}
