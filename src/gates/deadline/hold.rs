//! Keeps one request's time, and cancels it when that is up.

use super::least;
use crate::http::{BodyDeadline, Deadline, Dialect, UploadListener, overran};
use crate::limit::Permit;
use crate::middleware::{Arrival, Ending, Hold};
use crate::util::lock;
use bytes::Bytes;
use http::{Extensions, Response};
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, ready};
use std::time::Duration;
use tokio::sync::oneshot;
use tokio::time::{Instant, Sleep, sleep_until};

/// What a layer has found to limit a request's time.
#[derive(Debug)]
pub(super) struct Terms {
    pub(super) deadline: Option<Deadline>,
    pub(super) provisional: Option<Provisional>,
    /// The time allowed from the end of the request's body.
    pub(super) after_upload: Option<Duration>,
    pub(super) covers_body: bool,
}

/// A deadline that comes from a default budget, which a layer further in may replace.
#[derive(Clone, Debug)]
pub(super) struct Provisional {
    /// The default of each layer so far that has one, outermost first.
    defaults: Vec<Arc<Mutex<Instant>>>,
    /// What binds whatever the default: the caller's deadline, and the greatest budgets.
    pub(super) bound: Option<Instant>,
}

impl Provisional {
    /// For a layer inside `outer`. If it has its `own` default, the outer ones last at least as long.
    pub(super) fn nest(outer: Option<&Self>, own: Option<Instant>, bound: Option<Instant>) -> Option<Self> {
        let mut defaults = outer.map_or(Vec::new(), |outer| outer.defaults.clone());
        if let Some(own) = own {
            defaults.iter().map(|outer| lock(outer)).for_each(|mut outer| *outer = own.max(*outer));
            defaults.push(Arc::new(own.into()));
        }
        (!defaults.is_empty()).then_some(Self { defaults, bound })
    }

    fn at(&self) -> Option<Instant> {
        least(self.defaults.last().map(|default| *lock(default)), self.bound)
    }
}

/// The hold of [`DeadlineGate`](super::DeadlineGate).
#[derive(Debug, Default)]
pub struct DeadlineHold(Option<Box<Stamped>>);

#[derive(Debug)]
struct Stamped {
    terms: Terms,
    dialect: Dialect,
    upload_end: Option<oneshot::Receiver<Instant>>,
    timer: Option<Pin<Box<Sleep>>>,
}

impl DeadlineHold {
    pub(super) fn new(terms: Terms, dialect: impl FnOnce() -> Dialect) -> Self {
        let is_limited = terms.deadline.is_some() || terms.after_upload.is_some();
        let stamped = || Stamped { terms, dialect: dialect(), upload_end: None, timer: None };
        Self(is_limited.then(stamped).map(Box::new))
    }

    pub(in crate::gates) fn deadline(&self) -> Option<Deadline> {
        self.0.as_ref()?.terms.deadline
    }

    /// A future can be polled long after `call`. Waiting for that poll is the only way to be sure
    /// that expired work does not start.
    pub(in crate::gates) fn waits_for_first_poll(&self, arrival: &Arrival<'_>) -> bool {
        self.0.is_some() && !arrival.has_waited() && !arrival.is_observed_only()
    }

    /// Tells the handler and the layers further in.
    pub(super) fn hand_over(&self, extensions: &mut Extensions) {
        if let Some(stamped) = &self.0 {
            stamped.terms.deadline.map(|deadline| extensions.insert(deadline));
            stamped.terms.provisional.clone().map(|provisional| extensions.insert(provisional));
        }
    }
}

impl Terms {
    /// The request's body has ended, so the time allowed after it becomes a deadline like any other.
    fn end_upload(&mut self, end: Instant) {
        let Some(due) = self.after_upload.take().map(|time| end + time) else { return };
        let deadline = self.deadline.get_or_insert(Deadline { at: due, enforced: true, body: None });
        deadline.at = deadline.at.min(due);
        deadline.body = least(deadline.body, self.covers_body.then_some(due));
        self.provisional
            .iter_mut()
            .for_each(|provisional| provisional.bound = least(provisional.bound, Some(due)));
    }
}

impl Stamped {
    fn poll_expired(&mut self, cx: &mut Context<'_>) -> Poll<Response<Bytes>> {
        if let Some(Poll::Ready(end)) = self.upload_end.as_mut().map(|end| Pin::new(end).poll(cx)) {
            self.upload_end = None;
            end.into_iter().for_each(|end| self.terms.end_upload(end));
        }
        let enforced = self.terms.deadline.filter(|deadline| deadline.enforced).map(|deadline| deadline.at);
        let Some(at) = self.terms.provisional.as_ref().map_or(enforced, Provisional::at) else {
            return Poll::Pending;
        };
        // Timers fire late on a busy runtime, and the clock does not.
        if Instant::now() < at {
            let timer = self.timer.get_or_insert_with(|| Box::pin(sleep_until(at)));
            if timer.deadline() != at {
                timer.as_mut().reset(at);
            }
            ready!(timer.as_mut().poll(cx));
        }
        Poll::Ready(overran(self.dialect.clone()))
    }
}

impl Hold for DeadlineHold {
    fn upload_listener(&mut self) -> Option<UploadListener> {
        let stamped = self.0.as_mut().filter(|stamped| stamped.terms.after_upload.is_some())?;
        let (sender, receiver) = oneshot::channel();
        stamped.upload_end = Some(receiver);
        Some(Box::new(|| _ = sender.send(Instant::now())))
    }

    fn poll_expired(&mut self, cx: &mut Context<'_>) -> Poll<Response<Bytes>> {
        self.0.as_mut().map_or(Poll::Pending, |stamped| stamped.poll_expired(cx))
    }

    #[inline]
    fn finish(&mut self, ending: &mut Ending<'_>) -> Option<Permit> {
        let terms = &mut self.0.as_mut().filter(|stamped| stamped.terms.covers_body)?.terms;
        terms.end_upload(Instant::now());
        ending.body_deadline = terms.deadline?.body.map(BodyDeadline);
        None
    }
}
