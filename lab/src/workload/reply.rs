//! What follows a response's head.

use super::Time;

#[derive(Clone, Copy, Debug, Default)]
pub enum Reply {
    /// The work is done first, and the body comes with the head.
    #[default]
    Whole,
    /// A body of this many chunks. The request is served when that has ended.
    Chunks(usize, Pace),
    /// An event stream that does no work after its head, at which the request counts as served.
    Events {
        lasts: Time,
        /// The time between its events, which may be infinite.
        heartbeat: f64,
        /// The server ends it. Otherwise its client leaves.
        ends: bool,
    },
}

/// When the work for a body's chunks is done.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Pace {
    /// Before the head, as for a download.
    Ready,
    /// After the head, on one slot that is held from the first chunk to the last, as for a model's answer.
    Held,
    /// After the head, and each chunk goes to the resource for its part, as for the pages of an export.
    Paged,
    /// As `Paged`, and the task yields between chunks.
    Yielding,
}

impl Pace {
    pub(crate) const ALL: [Self; 4] = [Self::Ready, Self::Held, Self::Paged, Self::Yielding];
}

impl Reply {
    /// Whether the request's cost is spent while its body is polled.
    pub fn works_in_body(self) -> bool {
        matches!(self, Self::Chunks(_, pace) if pace != Pace::Ready)
    }

    pub(crate) fn chunks(self) -> usize {
        if let Self::Chunks(count, _) = self { count } else { 0 }
    }

    /// How long it stays open after its request was served.
    pub(super) fn lingers(self) -> Time {
        if let Self::Events { lasts, .. } = self { lasts } else { Time::NONE }
    }
}
