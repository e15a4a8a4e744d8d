//! What the queue keeps for one request. Times are in seconds.

use super::class::{Class, rank};
use super::shares::FlowId;
use super::{Cohort, Patience, Reason, RouteId, Rules};
use std::task::Waker;

/// How a wait ended: with a slot, or refused.
pub(super) type Verdict = Result<(), Reason>;

/// What a request's caller is charged for it, until it has been measured.
#[derive(Clone, Copy, Debug)]
pub(super) struct Charge {
    pub(super) flow: FlowId,
    pub(super) route: RouteId,
    /// The slots that it holds, and its slot time.
    pub(super) slots: f64,
    pub(super) guess: f64,
    /// Whether the queue has any use for the measurement.
    pub(super) is_wanted: bool,
}

#[derive(Debug)]
pub(super) struct Waiter {
    pub(super) rules: Rules,
    pub(super) flow: FlowId,
    pub(super) cohort: Option<Cohort>,
    pub(super) serial: u64,
    /// Its slot time as the backlog has it, and as its caller is charged.
    pub(super) cost: f64,
    pub(super) guess: f64,
    pub(super) size: usize,
    pub(super) since: f64,
    /// The longest that it may wait, and the time that it had until its deadline.
    pub(super) max_wait: f64,
    pub(super) deadline: Option<f64>,
    pub(super) brief: bool,
    pub(super) is_stream: bool,
    /// Its longest wait is the default patience, which neither it nor the user chose.
    pub(super) is_guessed: bool,
    pub(super) waker: Option<Waker>,
    pub(super) verdict: Option<Verdict>,
}

impl Waiter {
    pub(super) fn slots(&self) -> f64 {
        self.rules.needs(self.size) as f64
    }

    /// How long it is expected to hold them.
    pub(super) fn seconds(&self) -> f64 {
        self.cost / self.slots()
    }

    /// When its caller will leave. Infinite if that is not known.
    pub(super) fn known_patience(&self, learnt: &Patience) -> f64 {
        self.deadline.unwrap_or(learnt.seconds())
    }
}

pub(super) fn flow_of(rules: &Rules, class: &Class) -> FlowId {
    FlowId { rank: rank(class.tier), caller: class.caller, route: if rules.fifo { 0 } else { class.route } }
}
