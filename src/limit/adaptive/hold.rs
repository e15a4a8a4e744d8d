//! One request under the adaptive limit, until its response head.

use super::Shared;
use super::route::Route;
use super::stay::{Progress, Stay};
use crate::law::{Outcome, RouteId};
use crate::limit::{Acquire, Candidate, WaitChange};
use crate::types::Decision;
use crate::util::Local;
use std::task::{Context, Poll};

/// The hold of [`AdaptiveGate`](crate::gates::AdaptiveGate). If it is dropped before the response,
/// the caller has left.
#[derive(Debug, Default)]
pub struct AdaptiveHold {
    /// Set while it is admitted, and counted under the ceiling.
    pub(super) shared: Option<Local<Shared>>,
    head: Stay,
    /// Where it is the route's bodies that are limited. After the head it is too late to refuse.
    body: Option<Box<Stay>>,
}

impl AdaptiveHold {
    #[inline]
    fn acquire(&mut self) -> Option<&mut Acquire> {
        self.body.as_deref_mut().unwrap_or(&mut self.head).acquire()
    }

    /// Asks for a slot, if a limit covers the route, or else its bodies.
    #[inline(never)]
    pub(super) fn ask(&mut self, shared: &Shared, route: &Route, request: &mut impl Candidate) -> Decision {
        if let Some(decision) = self.acquire().and_then(|acquire| acquire.decision()) {
            return decision;
        }
        let for_head = shared.limits.may_cover(route).then(|| self.head.ask(shared, route, request));
        let for_body = || {
            let bodies = shared.known_bodies_of(route.id).filter(|bodies| shared.limits.may_cover(bodies))?;
            let mut body = Stay::default();
            let decision = body.ask(shared, bodies, request);
            self.body = body.acquire().is_some().then(|| Box::new(body));
            decision
        };
        for_head.flatten().or_else(for_body).unwrap_or(Decision::Admit)
    }

    pub(crate) fn poll_slot(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        self.acquire().map_or(Poll::Ready(()), |acquire| acquire.poll_wait(cx))
    }

    pub(crate) fn change_slot_wait(&mut self, change: WaitChange) {
        self.acquire().into_iter().for_each(|acquire| acquire.change_wait(change));
    }

    /// Counts an admitted request on its route.
    #[inline(always)]
    pub(super) fn begin(&mut self, shared: &Shared, route: &Route, request: &mut impl Candidate) {
        self.head.begin(shared, route, request.is_observed_only(), || request.now());
        if let Some(body) = &mut self.body {
            body.begin(shared, shared.bodies_of(route.id), false, || request.now());
        }
    }

    /// Whether a limit has let it in.
    #[inline]
    pub(crate) fn is_limited(&self) -> bool {
        self.head.place().is_some()
    }

    /// The response's body may do work. Gives its route, and its stay if that has begun.
    #[inline]
    pub(crate) fn take_body(&mut self) -> (Option<RouteId>, Option<Box<Stay>>) {
        (self.head.route(), self.body.take())
    }

    /// The request is over, without a response.
    pub(crate) fn end(&mut self, outcome: Outcome) {
        self.respond(None, || outcome);
    }

    /// The request is over, and has spent so many seconds in calls that another service queued.
    #[inline(always)]
    pub(crate) fn respond(&mut self, downstream: Option<f64>, outcome: impl FnOnce() -> Outcome) {
        if let Some(shared) = self.shared.take() {
            self.head.end(&shared, Progress { downstream, ..Progress::default() }, outcome);
            self.body
                .iter_mut()
                .for_each(|body| body.end(&shared, Progress::default(), || Outcome::Withdrawn));
        }
    }

    #[cold]
    fn abandon(&mut self) {
        self.end(Outcome::Abandoned);
    }
}

impl Drop for AdaptiveHold {
    #[inline]
    fn drop(&mut self) {
        if self.shared.is_some() {
            self.abandon();
        }
    }
}
