//! Remembers in a fixed amount of memory which callers are known, by the hashes of their keys.
//!
//! A key is *known* once a request with it has been admitted. All other keys share one share, so a
//! flood with a fresh key for each request is one caller.
//!
//! The memory is a table of fingerprints. A key enters one of its bucket's first few ways, and moves
//! to one of the others when it is admitted again. So keys that are used once push out only each other.

use super::Caller;
use std::sync::Arc;
use std::sync::atomic::{AtomicU16, Ordering::Relaxed};

/// Together these take 512 KiB, so that they stay in a core's cache.
const BUCKETS: usize = 1 << 15;
const WAYS: usize = 8;
/// The ways for keys that have been admitted once.
const FIRST_WAYS: usize = 2;
/// A weight is taken to be at least this, and at most its inverse.
const LEAST_WEIGHT: f64 = 1e-6;

#[derive(Debug, Default)]
#[repr(align(16))]
struct Bucket([AtomicU16; WAYS]);

#[derive(Clone, Debug)]
pub(crate) struct Known(Arc<[Bucket]>);

impl Default for Known {
    fn default() -> Self {
        Self((0..BUCKETS).map(|_| Bucket::default()).collect())
    }
}

impl Known {
    /// A key's bucket, and its fingerprint there. An empty way holds 0.
    #[inline]
    fn place(&self, hash: u64) -> (&[AtomicU16; WAYS], u16) {
        (&self.0[hash as usize % BUCKETS].0, ((hash >> 48) as u16).max(1))
    }

    /// Whose share a request with this key counts against.
    pub(crate) fn caller(&self, hash: u64, weight: impl FnOnce() -> f64) -> Caller {
        let (ways, print) = self.place(hash);
        if !holds(ways, print) {
            return Caller::STRANGERS;
        }
        let weight = Some(weight()).filter(|weight| !weight.is_nan()).unwrap_or(1.0);
        Caller::known(hash, weight.clamp(LEAST_WEIGHT, LEAST_WEIGHT.recip()))
    }

    /// A request with this key is admitted. Threads that race here lose a key at worst.
    #[inline]
    pub(crate) fn admit(&self, hash: u64) {
        let (ways, print) = self.place(hash);
        let (first, regular) = ways.split_at(FIRST_WAYS);
        if !holds(regular, print) {
            enter(first, regular, print);
        }
    }
}

/// It looks at every way, since which one holds a key cannot be predicted.
#[inline]
fn holds(ways: &[AtomicU16], print: u16) -> bool {
    ways.iter().fold(false, |found, way| found | (way.load(Relaxed) == print))
}

#[inline(never)]
fn enter(first: &[AtomicU16], regular: &[AtomicU16], print: u16) {
    let before = first.iter().find(|way| way.load(Relaxed) == print);
    let ways = if before.is_some() { regular } else { first };
    let empty = ways.iter().find(|way| way.load(Relaxed) == 0);
    empty.unwrap_or_else(|| &ways[fastrand::usize(..ways.len())]).store(print, Relaxed);
    before.inspect(|way| way.store(0, Relaxed));
}
