//! Counting oneself in, and then reading a flag, against setting the flag and then counting.
//!
//! One of the two sides must see the other. The counts are relaxed, so each side has a fence.

use super::{fence, fence_after_update};
use std::sync::atomic::Ordering::SeqCst;

/// A relaxed count on several stripes.
pub(crate) trait Census {
    /// Counts until it is dropped.
    type Member;

    fn add(&self) -> Self::Member;

    fn sum(&self) -> usize;

    /// The count on a member's stripe, itself included.
    fn on_stripe(member: &Self::Member) -> usize;

    /// Whoever sets a flag and then counts sees this member, or else this thread will see the flag.
    #[inline]
    fn join(&self) -> Self::Member {
        let member = self.add();
        fence_after_update();
        member
    }

    fn count(&self) -> usize {
        fence(SeqCst);
        self.sum()
    }
}
