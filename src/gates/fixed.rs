use crate::limit::{Claim, WaitChange};
use crate::{Arrival, Decision, Ending, Gate, Hold, Limiter, Permit, Reason, Setting, Snapshot};
use http::Extensions;
use std::task::{Context, Poll};

/// The fixed kind of [`ConcurrencyGate`](super::ConcurrencyGate).
#[derive(Clone, Debug)]
pub(super) struct Fixed {
    pub(super) limiter: Limiter,
    pub(super) release_at_head: bool,
    pub(super) share_slot: bool,
}

#[derive(Debug, Default)]
pub(super) struct FixedHold {
    claim: Claim,
    until_body_ends: bool,
}

impl Fixed {
    /// Requests past the limit run without a slot, so the counter moves as it would in earnest.
    #[cold]
    fn observe(&self, arrival: &mut Arrival<'_>, claim: &mut Claim) -> Decision {
        if let Some(permit) = self.limiter.try_acquire_as(arrival.tier(), 1) {
            *claim = Claim::Held(permit);
            return Decision::Admit;
        }
        match self.limiter.room() {
            0 => Decision::Refuse(Reason::ConcurrencyLimit),
            room if arrival.observer().locals() > self.limiter.limit().saturating_add(room) => {
                Decision::Refuse(Reason::QueueFull)
            }
            _ => {
                arrival.would_hold = true;
                Decision::Admit
            }
        }
    }
}

#[inline(never)]
fn share(claim: &mut Claim, extensions: &mut Extensions) {
    let mut permit = claim.take();
    extensions.insert(Permit::share(&mut permit));
    *claim = permit.map_or(Claim::None, Claim::Held);
}

impl Gate for Fixed {
    type Hold = FixedHold;

    #[inline(always)]
    fn check(&self, arrival: &mut Arrival<'_>, hold: &mut FixedHold) -> Decision {
        if arrival.is_observed_only() {
            return self.observe(arrival, &mut hold.claim);
        }
        hold.claim.advance(&self.limiter, (arrival.tier(), 1), || arrival.class())
    }

    #[inline]
    fn prepare(&self, hold: &mut FixedHold, extensions: &mut Extensions) {
        if self.share_slot {
            share(&mut hold.claim, extensions);
        }
        hold.until_body_ends = !self.release_at_head;
    }

    fn report(&self, snapshot: &mut Snapshot) {
        snapshot.limit = Some(self.limiter.limit());
        snapshot.in_flight = self.limiter.in_flight();
        self.limiter.report_queue(snapshot);
    }

    fn apply(&self, setting: Setting<'_>) -> bool {
        let Setting::Limit(limit) = setting else { return false };
        self.limiter.set_limit(limit);
        true
    }
}

impl Hold for FixedHold {
    fn poll_wait(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        self.claim.poll_wait(cx)
    }

    fn change_wait(&mut self, change: WaitChange) {
        self.claim.change_wait(change);
    }

    #[inline]
    fn finish(&mut self, _: &mut Ending<'_>) -> Option<Permit> {
        if self.until_body_ends { self.claim.take() } else { None }
    }
}
