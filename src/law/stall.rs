//! Keeps a named bottleneck moving while its pending waits are not ending. Times are in seconds.
//!
//! They may be slow or stuck for a reason of their own, such as a connection that hangs. So one more is
//! let in to *look*, after `max(GAPS * gap, min(the silence so far, LOOK_EVERY))`. If a look overtakes the
//! others, they are stuck, and no longer count.

/// The longest time between two looks, unless so many usual gaps between two ends are longer.
pub(crate) const LOOK_EVERY: f64 = 1.0;
const GAPS: f64 = 4.0;
/// No gap is taken to be shorter than this.
const LEAST_GAP: f64 = 0.01;

#[derive(Debug, Default)]
pub(crate) struct Stall {
    /// When a wait last ended, or began with none pending.
    pub(super) progress_at: f64,
    look: Option<Look>,
    /// How many are stuck, all of which began before this time.
    stuck: usize,
    stuck_before: f64,
}

/// When the first and the last look of this silence were let in, and how many that made pending.
#[derive(Clone, Copy, Debug)]
struct Look {
    first: f64,
    last: f64,
    pending: usize,
}

impl Stall {
    pub(crate) fn new(now: f64) -> Self {
        Self { progress_at: now, ..Self::default() }
    }

    /// A wait has begun with none pending, or later than all that are.
    pub(crate) fn note_progress(&mut self, at: f64) {
        if at > self.progress_at {
            (self.progress_at, self.look) = (at, None);
        }
    }

    /// Lets time pass while so many are `pending`, and others are held back. Gives the time until the next look.
    pub(crate) fn endure(&mut self, now: f64, gap: f64, pending: usize) -> f64 {
        let next = |it: &Self| {
            let last = it.look.map_or(it.progress_at, |look| look.last);
            last + (GAPS * gap.max(LEAST_GAP)).max(LOOK_EVERY.min(last - it.progress_at))
        };
        if now >= next(self) {
            self.look = Some(Look {
                first: self.look.map_or(now, |look| look.first),
                last: now,
                pending: pending + 1,
            });
        }
        next(self) - now
    }

    /// How many may be pending in all, if so many should count.
    pub(crate) fn limit(&self, depth: usize) -> usize {
        (depth + self.stuck).max(self.look.map_or(0, |look| look.pending))
    }

    /// A wait that `began` as the `depth`th has ended, and left so many `pending`. Gives its depth among those
    /// that count, unless it was stuck itself.
    pub(crate) fn end(
        &mut self,
        now: f64,
        began: f64,
        depth: usize,
        pending: usize,
        is_served: bool,
    ) -> Option<usize> {
        if self.stuck > 0 && began < self.stuck_before {
            self.stuck = (self.stuck - 1).min(pending);
            return None;
        }
        self.stuck = self.stuck.min(pending);
        if is_served {
            if self.look.is_some_and(|look| began >= look.first) {
                (self.stuck, self.stuck_before) = (pending.min(depth - 1), began);
            }
            (self.progress_at, self.look) = (now, None);
        }
        Some(depth.saturating_sub(self.stuck).max(1))
    }
}
