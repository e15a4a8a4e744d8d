//! Tells callers apart by their requests.

use super::Head;
use crate::limit::Known;
use foldhash::quality::RandomState;
use http::HeaderName;
use std::hash::{BuildHasher, Hash};
use std::sync::Arc;

type Key = dyn Fn(&Head<'_>) -> u64 + Send + Sync;
pub(crate) type Weight = dyn Fn(&Head<'_>) -> f64 + Send + Sync;

#[derive(Clone)]
pub(crate) struct Callers {
    /// Gives a hash whose seed is secret. The key itself is never kept.
    key: Arc<Key>,
    pub(crate) known: Known,
}

impl Callers {
    pub(crate) fn by<K: Hash>(key: impl Fn(&Head<'_>) -> K + Send + Sync + 'static) -> Self {
        let seed = RandomState::default();
        Self::by_hash(move |head| seed.hash_one(key(head)))
    }

    /// By the header's first item that is not empty, so that repeating it or padding it changes nothing.
    pub(crate) fn by_header(name: HeaderName) -> Self {
        let seed = RandomState::default();
        Self::by_hash(move |head| {
            let value = head.headers.get(&name).map(|value| value.as_bytes());
            let is_clean = |value: &&[u8]| !value.is_empty() && !value.contains(&b',');
            let value = value.map(<[u8]>::trim_ascii).filter(is_clean);
            seed.hash_one(value.or_else(|| head.items(&name).find(|item| !item.is_empty())))
        })
    }

    fn by_hash(key: impl Fn(&Head<'_>) -> u64 + Send + Sync + 'static) -> Self {
        Self { key: Arc::new(key), known: Known::default() }
    }

    #[inline]
    pub(crate) fn hash(&self, head: &Head<'_>) -> u64 {
        (self.key)(head)
    }
}
