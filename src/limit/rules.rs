//! The terms on which a request asks for a slot. Several holders of one limit may each have their own.

use super::{DropPolicy, PATIENCE};

/// The greatest size that waits under a limit of 0. Waiters can all be let in, and must fit the counter.
const MOST_WHILE_PAUSED: u64 = 1 << 40;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Rules {
    /// How many may wait, or 0 if there is no queue.
    pub(super) length: usize,
    pub(super) max_wait: f64,
    pub(super) policy: DropPolicy,
    pub(super) fifo: bool,
    /// Fits its length and its longest wait to the service, as nobody has chosen them.
    pub(super) self_sizing: bool,
    /// The share of the limit that only critical requests may use.
    pub(super) reserve: f64,
    /// A request's size is its expected time, and not a number of slots that it holds throughout. It
    /// may then start whenever one slot is free.
    pub(super) size_is_time: bool,
    /// Each request that waits has its slot time measured, even if it has brought a guess.
    pub(super) measures_all: bool,
}

impl Rules {
    pub(super) const SELF_SIZING: Self = Self {
        length: 100_000,
        max_wait: PATIENCE,
        policy: DropPolicy::Oldest,
        fifo: false,
        self_sizing: true,
        reserve: 0.0,
        size_is_time: false,
        measures_all: false,
    };
    pub(super) const NO_QUEUE: Self = Self { length: 0, self_sizing: false, ..Self::SELF_SIZING };

    /// How far a request of this rank may fill the limit.
    #[inline]
    pub(super) fn cap(&self, limit: u64, rank: usize) -> u64 {
        let important = match rank == 0 || self.reserve == 0.0 {
            true => limit,
            false => limit - ((limit as f64 * self.reserve).round() as u64).min(limit.saturating_sub(1)),
        };
        // A queue puts optional requests last. Without one, they go first by stopping short.
        if rank > 1 && self.length == 0 { important - important / 10 } else { important }
    }

    /// How many slots must be free for a request of this size, which it then holds for its whole time.
    pub(super) fn needs(&self, size: usize) -> u64 {
        if self.size_is_time { 1 } else { size as u64 }
    }

    /// Whether a request could not start even if nothing else ran. A limit of 0 is only a pause.
    pub(super) fn is_too_large(&self, limit: u64, rank: usize, size: usize) -> bool {
        self.needs(size) > if limit == 0 { MOST_WHILE_PAUSED } else { self.cap(limit, rank) }
    }
}

/// What is to become of a request that waits, for a reason that its queue cannot see.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum WaitChange {
    /// The layer no longer enforces, so it starts at once.
    Admit,
    /// The layer drains, so it waits for its turn however long that takes.
    Extend,
    /// There is no room for its body.
    Evict,
}
