//! The thread that publishes gauges and renews kept counters.

use super::KeptCounter;
use super::gauges::Gauges;
use crate::observe::Observer;
use crate::signal::{Sampler, Singleton};
use crate::util::{Stripes, alive, lock, opaque_debug};
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

const EVERY: Duration = Duration::from_secs(1);

type WeakLayer = Box<dyn Fn() -> Option<Stripes<Observer>> + Send>;

#[derive(Default)]
struct Watched {
    layers: Mutex<Vec<WeakLayer>>,
    counters: Mutex<Vec<Weak<KeptCounter>>>,
}

/// One thread for all layers and bottlenecks, from the first one's use until the last is dropped.
pub(in crate::observe) struct Publisher {
    watched: Arc<Watched>,
    _sampler: Sampler,
}

opaque_debug!(Publisher);

impl Publisher {
    pub(in crate::observe) fn get() -> Arc<Self> {
        static PUBLISHER: Singleton<Publisher> = Singleton::new();
        PUBLISHER.get(Self::start)
    }

    pub(super) fn watching(layer: &Stripes<Observer>) -> Arc<Self> {
        let publisher = Self::get();
        lock(&publisher.watched.layers).push(Box::new(layer.downgrade()));
        publisher
    }

    /// Renews the counter until it is dropped.
    pub(super) fn keep(&self, counter: KeptCounter) -> Arc<KeptCounter> {
        let counter = Arc::new(counter);
        lock(&self.watched.counters).push(Arc::downgrade(&counter));
        counter
    }

    fn start() -> Self {
        let watched = Arc::<Watched>::default();
        let (shared, mut gauges) = (watched.clone(), Gauges::default());
        let job = move || {
            alive(&shared.counters, Weak::upgrade).iter().for_each(|counter| counter.renew());
            gauges.publish(alive(&shared.layers, |upgrade| upgrade()).iter().map(Stripes::snapshot));
        };
        Self { watched, _sampler: Sampler::start("metrics", EVERY, job) }
    }
}
