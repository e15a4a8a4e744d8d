//! Waits that are measured inside a bottleneck, for the limits at the door.

use std::fmt::Debug;
use std::sync::Arc;

/// Times a wait of its own now and then. Times are in seconds.
pub(crate) trait WaitTimer: Debug + Send + Sync {
    /// Begins another if one is due, which is sooner while there is a limit.
    fn renew(self: Arc<Self>, now: f64, is_limited: bool);

    fn wait(&self, now: f64) -> f64;

    /// A limit is being steered by its wait.
    fn note_saturated(&self);
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Timers(pub(crate) Vec<Arc<dyn WaitTimer>>);

impl Timers {
    pub(super) fn renew(&self, now: f64, is_limited: bool) {
        self.0.iter().for_each(|timer| timer.clone().renew(now, is_limited));
    }

    /// The one with the longest wait, and that wait.
    pub(super) fn longest(&self, now: f64) -> Option<(&dyn WaitTimer, f64)> {
        self.0.iter().map(|timer| (&**timer, timer.wait(now))).max_by(|a, b| a.1.total_cmp(&b.1))
    }
}
