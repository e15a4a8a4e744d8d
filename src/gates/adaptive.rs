use super::paths::Paths;
use crate::law::Outcome;
use crate::limit::WaitChange;
use crate::limit::adaptive::{Adaptive, Ticket};
use crate::refusal::grpc;
use crate::{Arrival, Decision, Ending, Gate, Hold, Permit, Setting, Snapshot};
use std::task::{Context, Poll};

/// The adaptive kind of [`ConcurrencyGate`](super::ConcurrencyGate).
#[derive(Clone, Debug, Default)]
pub(super) struct ByRoute {
    limit: Adaptive,
    pub(super) unlimited: Paths<()>,
}

impl ByRoute {
    /// Whether a limit is holding back requests like this one.
    pub(super) fn holds_back(&self, arrival: &mut Arrival<'_>) -> bool {
        self.limit.holds_back(arrival.route().id) && !self.is_unlimited(arrival)
    }

    #[inline]
    fn is_unlimited(&self, arrival: &Arrival<'_>) -> bool {
        self.unlimited
            .get(|| arrival.head().path())
            .is_some_and(|found| found.spelt.is_some() && !found.climbs)
    }
}

impl Gate for ByRoute {
    type Hold = Ticket;

    #[inline(always)]
    fn check(&self, arrival: &mut Arrival<'_>, ticket: &mut Ticket) -> Decision {
        let unlimited = self.is_unlimited(arrival);
        self.limit.advance(ticket, arrival, unlimited)
    }

    fn fork(&self) -> Self {
        Self { limit: self.limit.fork(), unlimited: self.unlimited.clone() }
    }

    fn report(&self, snapshot: &mut Snapshot) {
        self.limit.report(snapshot);
    }

    fn apply(&self, setting: Setting<'_>) -> bool {
        let Setting::Ceiling(ceiling) = setting else { return false };
        self.limit.set_ceiling(ceiling);
        true
    }
}

impl Hold for Ticket {
    fn poll_wait(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        self.poll_slot(cx)
    }

    fn change_wait(&mut self, change: WaitChange) {
        self.change_slot_wait(change);
    }

    fn fail(&mut self) {
        self.end(|| Outcome::Failed);
    }

    #[inline]
    fn finish(&mut self, ending: &mut Ending<'_>) -> Option<Permit> {
        self.end(|| outcome(ending));
        None
    }
}

fn outcome(ending: &Ending<'_>) -> Outcome {
    match (ending.status.as_u16(), grpc::error_code(ending.headers)) {
        _ if ending.is_refusal => Outcome::Failed,
        (500.., _) => Outcome::Failed,
        (_, Some(code)) if grpc::is_server_error(code) => Outcome::Failed,
        (400.., _) | (_, Some(_)) => Outcome::Rejected,
        _ => Outcome::Served,
    }
}
