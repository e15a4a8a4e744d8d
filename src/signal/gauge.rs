use super::Sampler;
use crate::types::setting::{not_zero, or_panic, positive};
use crate::util::{AtomicF64, clock};
use std::sync::Arc;
use std::time::Duration;

/// How long a value that you set is believed by default.
const MAX_AGE: Duration = Duration::from_secs(30);

/// A number measured against its capacity, such as a broker's queue depth or a pool's usage.
///
/// It is the source of pressure for [`GaugeLayer`](crate::GaugeLayer),
/// [`PriorityLayer`](crate::PriorityLayer) and [`FallbackLayer`](crate::FallbackLayer). Clones
/// share the value. One that is unknown or stale is no pressure.
///
/// ```
/// use tower_shed::Gauge;
///
/// let depth = Gauge::new(10_000.0);
/// depth.set(2_500.0);
/// assert_eq!(depth.pressure(), Some(0.25));
/// ```
#[derive(Clone, Debug)]
pub struct Gauge {
    pub(super) reading: Arc<Reading>,
    pub(super) capacity: f64,
    pub(super) max_age: f64,
    pub(super) _sampler: Option<Arc<dyn std::fmt::Debug + Send + Sync>>,
}

#[derive(Debug)]
pub(super) struct Reading {
    value: AtomicF64,
    at: AtomicF64,
}

impl Reading {
    pub(super) fn new() -> Arc<Self> {
        Arc::new(Self { value: AtomicF64::new(f64::NAN), at: AtomicF64::default() })
    }

    pub(super) fn set(&self, value: f64) {
        self.at.set(clock::now());
        self.value.set(value);
    }
}

impl Gauge {
    /// A gauge that you [`set`](Self::set).
    ///
    /// # Panics
    /// Unless `capacity` is finite and above 0.
    #[track_caller]
    pub fn new(capacity: f64) -> Self {
        let capacity = or_panic(positive("gauge capacity", capacity));
        Self { reading: Reading::new(), capacity, max_age: MAX_AGE.as_secs_f64(), _sampler: None }
    }

    /// A gauge that calls `read` at this interval on a thread of its own, so `read` may block.
    ///
    /// `None` means that the value is unknown. It goes stale after five intervals, or two seconds if
    /// that is longer. The thread ends when the last clone is dropped.
    ///
    /// # Panics
    /// Unless `capacity` is finite and above 0, and `every` is above zero.
    #[track_caller]
    pub fn polled(
        capacity: f64,
        every: Duration,
        mut read: impl FnMut() -> Option<f64> + Send + 'static,
    ) -> Self {
        let gauge = Self::new(capacity);
        let every = or_panic(not_zero("gauge interval", every));
        let reading = gauge.reading.clone();
        let sampler = Sampler::start("gauge", every, move || reading.set(read().unwrap_or(f64::NAN)));
        Self { max_age: (5.0 * every.as_secs_f64()).max(2.0), _sampler: Some(Arc::new(sampler)), ..gauge }
    }

    /// How long a value is believed. The default for a gauge that you set is 30 seconds.
    ///
    /// # Panics
    /// If it is zero.
    #[must_use]
    #[track_caller]
    pub fn max_age(mut self, age: Duration) -> Self {
        self.max_age = or_panic(not_zero("max_age", age)).as_secs_f64();
        self
    }

    /// Sets the value. NaN means that it is unknown.
    pub fn set(&self, value: f64) {
        self.reading.set(value);
    }

    /// The value over the capacity, unless it is unknown or stale.
    pub fn pressure(&self) -> Option<f64> {
        self.above(f64::NEG_INFINITY)
    }

    /// The pressure if it is above `threshold`. Only then is the clock read.
    pub(crate) fn above(&self, threshold: f64) -> Option<f64> {
        let pressure = self.reading.value.get() / self.capacity;
        (pressure > threshold && clock::now() - self.reading.at.get() <= self.max_age).then_some(pressure)
    }
}
