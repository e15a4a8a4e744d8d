//! How large and how fast a backend is.

use crate::workload::{Resource, Stream, Time};
use fastrand::Rng;

/// The ranges that sizes are drawn from. Timers tick once a millisecond, which bounds the cost.
const COST: Time = Time::Between(0.004, 0.1);
const CAPACITY: Time = Time::Between(100.0, 1000.0);
const FEWEST_SLOTS: usize = 2;
const SPARE_PLACES: usize = 20;
/// Virtual time is cheap, so drawn runs are longer, and their figures steadier.
const DRAWN_STRETCH: f64 = 4.0;

#[derive(Clone, Copy, Debug)]
pub struct Size {
    pub slots: usize,
    /// The mean time for which a call holds one.
    pub cost: f64,
    /// Multiplies the lengths of time that a scenario is free to choose.
    pub stretch: f64,
}

impl Size {
    /// The one size that is played on sockets.
    pub const SOCKETS: Self = Self { slots: 10, cost: 0.02, stretch: 1.0 };

    pub fn draw(seed: u64) -> Self {
        let rng = &mut Rng::with_seed(seed).fork();
        let cost = COST.draw(rng);
        let slots = ((CAPACITY.draw(rng) * cost).round() as usize).max(FEWEST_SLOTS);
        Self { slots, cost, stretch: DRAWN_STRETCH }
    }

    /// In calls a second.
    pub fn capacity(self) -> f64 {
        self.slots as f64 / self.cost
    }

    pub(super) fn pool(self) -> Resource {
        Resource::pool(self.slots)
    }

    /// A fixed limit that a calm load does not reach.
    pub(super) fn roomy_limit(self) -> usize {
        self.slots + SPARE_PLACES
    }

    /// Single calls, at this multiple of its capacity.
    pub(super) fn load(self, load: f64) -> Stream {
        Stream::new(load * self.capacity(), self.cost)
    }
}
