//! Keeps a named bottleneck moving while its pending waits are not ending. Times are in seconds.
//!
//! They may be slow or stuck for a reason of their own, such as a connection that hangs. So one more is
//! let in to *look*, after `max(GAPS * gap, min(the silence so far, LOOK_EVERY))`. If a look overtakes the
//! others after a long silence, they are stuck, and no longer count.

/// The longest time between two looks, unless so many usual gaps between two ends are longer.
pub(crate) const LOOK_EVERY: f64 = 1.0;
const GAPS: f64 = 4.0;

#[derive(Debug, Default)]
pub(super) struct Stall {
    /// When a wait last ended, or began with none pending.
    pub(super) progress_at: f64,
    /// When the last look was let in, and how many that made pending.
    look: Option<(f64, usize)>,
    /// How many are stuck, all of which began before this time.
    stuck: usize,
    stuck_before: f64,
}

impl Stall {
    pub(super) fn new(now: f64) -> Self {
        Self { progress_at: now, ..Self::default() }
    }

    /// Lets time pass while so many are `pending`, and others are held back.
    pub(super) fn endure(&mut self, now: f64, gap: f64, pending: usize) {
        let last = self.look.map_or(self.progress_at, |(at, _)| at.max(self.progress_at));
        if now - last >= (GAPS * gap).max(LOOK_EVERY.min(last - self.progress_at)) {
            self.look = Some((now, pending + 1));
        }
    }

    /// How many may be pending in all, if so many should count.
    pub(super) fn limit(&self, depth: usize) -> usize {
        (depth + self.stuck).max(self.look.map_or(0, |(_, pending)| pending))
    }

    /// A wait that `began` as the `depth`th has ended, and left so many `pending`. Gives its depth among those
    /// that count, unless it was stuck itself.
    pub(super) fn end(
        &mut self,
        now: f64,
        began: f64,
        depth: usize,
        pending: usize,
        is_served: bool,
    ) -> Option<usize> {
        if self.stuck > 0 && began < self.stuck_before {
            self.stuck -= 1;
            return None;
        }
        if is_served {
            if began - self.progress_at >= LOOK_EVERY {
                (self.stuck, self.stuck_before) = (pending.min(depth - 1), began);
            }
            (self.progress_at, self.look) = (now, None);
        }
        Some(depth.saturating_sub(self.stuck).max(1))
    }
}
