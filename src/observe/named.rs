//! What is known of the named bottlenecks. They belong to the process, and not to one layer.

use crate::limit::Limiter;
use crate::types::{BottleneckSnapshot, Reason, Resource, Saturation};
use crate::util::{PerThread, alive, lock, opaque_debug};
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

static ALL: Mutex<Vec<Weak<Named>>> = Mutex::new(Vec::new());

/// How many are pending, how many are queued, and the longest wait.
pub(crate) type Queues = (usize, usize, Duration);

/// One bottleneck's counts.
pub(crate) struct Named {
    pub(crate) name: &'static str,
    read: Box<dyn Fn() -> Queues + Send + Sync>,
    /// Its queue, if it has one.
    limiter: Option<Limiter>,
    served: PerThread<AtomicU64>,
    refused: AtomicU64,
    #[cfg(feature = "tracing")]
    log: super::log::Spell,
    #[cfg(feature = "metrics")]
    _publisher: Arc<super::metrics::Publisher>,
}

opaque_debug!(Named);

impl Named {
    /// For one whose slots and queue are a limiter's.
    pub(crate) fn of(name: &'static str, limiter: Limiter) -> Arc<Self> {
        Self::register(name, Some(limiter.clone()), move || {
            let (queued, wait) = limiter.queued();
            (limiter.in_flight(), queued, wait)
        })
    }

    /// It is reported until it is dropped.
    pub(crate) fn register(
        name: &'static str,
        limiter: Option<Limiter>,
        read: impl Fn() -> Queues + Send + Sync + 'static,
    ) -> Arc<Self> {
        let named = Arc::new(Self {
            name,
            read: Box::new(read),
            limiter,
            served: PerThread::default(),
            refused: AtomicU64::new(0),
            #[cfg(feature = "tracing")]
            log: Default::default(),
            #[cfg(feature = "metrics")]
            _publisher: super::metrics::Publisher::get(),
        });
        let all = &mut *lock(&ALL);
        if all.len() == all.capacity() {
            all.retain(|named| named.strong_count() > 0);
        }
        all.push(Arc::downgrade(&named));
        named
    }

    #[inline]
    pub(crate) fn served(&self) {
        self.served.mine().fetch_add(1, Relaxed);
        #[cfg(feature = "tracing")]
        self.log.bottleneck_served(self.name);
    }

    /// A limit at the door holds requests back for its sake.
    pub(crate) fn saturated(&self) {
        #[cfg(feature = "tracing")]
        self.log.bottleneck_saturated(self.name);
    }

    pub(crate) fn refused(&self, _reason: Reason) {
        self.refused.fetch_add(1, Relaxed);
        #[cfg(feature = "metrics")]
        super::metrics::bottleneck_refused(self.name);
        #[cfg(feature = "tracing")]
        self.log.bottleneck_refused(self.name, _reason);
    }
}

pub(super) fn saturations() -> impl Iterator<Item = Saturation> {
    alive(&ALL, Weak::upgrade)
        .into_iter()
        .filter_map(|named| named.limiter.as_ref()?.saturation(Resource::Bottleneck(named.name)))
}

/// Those with one name are added up.
pub(super) fn snapshots() -> BTreeMap<&'static str, BottleneckSnapshot> {
    let mut snapshots = BTreeMap::<_, BottleneckSnapshot>::new();
    for named in alive(&ALL, Weak::upgrade) {
        let (snapshot, (pending, queued, wait)) = (snapshots.entry(named.name).or_default(), (named.read)());
        snapshot.pending += pending;
        snapshot.queued += queued;
        snapshot.queue_wait = snapshot.queue_wait.max(wait);
        snapshot.served += named.served.sum(|count| count.load(Relaxed));
        snapshot.refused += named.refused.load(Relaxed);
    }
    snapshots
}
