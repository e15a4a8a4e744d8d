use super::Rules;
use crate::types::setting::{at_least_one, not_zero, or_panic};
use std::time::Duration;

/// Which request a full [`Queue`] refuses.
///
/// The choice is made within the lowest tier present, the newcomer included, so no policy drops a
/// request to make room for a less important one. Under [`fair_by`](crate::GateLayer::fair_by) it is
/// made among those of the caller with the most waiters.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum DropPolicy {
    /// The one that has waited longest, whose caller is the likeliest to have given up.
    #[default]
    Oldest,
    /// The one that arrived last.
    Newest,
    /// Any one, with equal chances.
    Random,
    /// The oldest of a tier below the newcomer's. With no such tier, the newcomer.
    LowestPriority,
}

/// A bounded wait for a slot of a fixed limit.
///
/// Higher tiers are served first, and within a tier the caller and route that have lately used the least
/// slot time. The newest go first while the queue grows. Once it holds more than can be served within the
/// allowed wait, that wait shrinks, so that those served are on time.
///
/// ```
/// use std::time::Duration;
/// use tower_shed::{ConcurrencyLayer, DropPolicy, Queue};
///
/// let queue = Queue::new(500).max_wait(Duration::from_millis(250)).drop_policy(DropPolicy::Newest);
/// let layer = ConcurrencyLayer::new(100).queue(queue);
/// ```
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Queue(pub(super) Rules);

impl Queue {
    /// A queue for at most `length` requests, each waiting at most a second.
    ///
    /// # Panics
    /// If `length` is 0.
    #[track_caller]
    pub fn new(length: usize) -> Self {
        Self(Rules {
            length: or_panic(at_least_one("queue length", length)),
            max_wait: 1.0,
            self_sizing: false,
            ..Rules::SELF_SIZING
        })
    }

    /// The longest that a request waits before it is refused with `queue_timeout`.
    ///
    /// # Panics
    /// If it is zero.
    #[track_caller]
    pub fn max_wait(mut self, wait: Duration) -> Self {
        self.0.max_wait = or_panic(not_zero("max_wait", wait)).as_secs_f64();
        self
    }

    /// Which request is refused with `queue_full`.
    pub fn drop_policy(mut self, policy: DropPolicy) -> Self {
        self.0.policy = policy;
        self
    }

    /// Always serves a tier, or each caller under `fair_by`, in order of arrival, and never shortens the allowed wait.
    pub fn fifo(mut self) -> Self {
        self.0.fifo = true;
        self
    }

    #[cfg(feature = "serde")]
    pub(crate) fn resized(self, length: usize) -> Self {
        Self(Rules { length, ..self.0 })
    }
}
