use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// A number shared between threads. It orders no other memory.
#[derive(Debug, Default)]
pub(crate) struct AtomicF64(AtomicU64);

impl AtomicF64 {
    pub(crate) fn new(value: f64) -> Self {
        Self(AtomicU64::new(value.to_bits()))
    }

    #[inline]
    pub(crate) fn get(&self) -> f64 {
        f64::from_bits(self.0.load(Relaxed))
    }

    pub(crate) fn set(&self, value: f64) {
        self.0.store(value.to_bits(), Relaxed);
    }

    /// Replaces the value unless `change` declines, and says whether it did.
    pub(crate) fn update(&self, mut change: impl FnMut(f64) -> Option<f64>) -> bool {
        self.0.fetch_update(Relaxed, Relaxed, |bits| change(f64::from_bits(bits)).map(f64::to_bits)).is_ok()
    }
}
