//! A request that waits: for its gate, and then for the inner service.

use super::core::{Core, RequestState};
use super::{Gate, Hold};
use crate::http::upload::{self, ReadAhead};
use crate::http::{Arrived, Deadline, Head, UploadListener};
use crate::limit::WaitChange;
use crate::observe::{Flags, Mode};
use crate::types::{Decision, Reason};
use crate::util::Local;
use http::Request;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;
use tokio::sync::futures::OwnedNotified;
use tokio::time::{Instant, Sleep, sleep};
use tower_service::Service;

/// A gate that says `Wait` this often in one poll has nothing to wait on, and is asked again only
/// after a pause.
const MOST_ASKS: u32 = 8;
const PAUSE: Duration = Duration::from_millis(5);

pub(super) struct Parked<S, G: Gate, B> {
    pub(super) core: Local<Core<G>>,
    pub(super) inner: S,
    pub(super) request: Request<B>,
    pub(super) state: RequestState<G::Hold>,
    pub(super) upload: Upload,
    pub(super) wait: Wait<G>,
    /// The gate has admitted it, and it waits only for the inner service.
    admitted: bool,
    pause: Option<Pin<Box<Sleep>>>,
    switched: Option<Pin<Box<OwnedNotified>>>,
}

/// Goes into the layer's histogram, however it ends.
pub(super) struct Wait<G> {
    core: Local<Core<G>>,
    pub(super) since: Instant,
}

impl<G> Drop for Wait<G> {
    fn drop(&mut self) {
        self.core.observer.waits.add(self.since.elapsed());
    }
}

/// The body of a parked request.
pub(super) struct Upload {
    ahead: ReadAhead,
    /// Whom to tell when it has all come.
    listener: Option<UploadListener>,
}

impl Upload {
    /// Looks for the end of the body if that matters, and says whether it has now been found.
    fn finds_end<B: 'static>(&mut self, request: &mut Request<B>, cx: &mut Context<'_>) -> bool {
        let listener = self.listener.take_if(|_| self.ahead.has_arrived(request, cx));
        listener.map(|listener| listener()).is_some()
    }

    /// Makes the request whole again, for the inner service.
    pub(super) fn hand_over<B: 'static>(self, request: Request<B>) -> Request<B> {
        let mut request = self.ahead.restore(request);
        self.listener.map(|listener| upload::report_end(&mut request, listener));
        request
    }
}

/// How a wait ended.
pub(super) enum Waited<E> {
    Start,
    Refuse(Reason),
    Fail(E),
}

impl<S: Service<Request<B>>, G: Gate, B: 'static> Parked<S, G, B> {
    pub(super) fn new(
        core: &Local<Core<G>>,
        inner: S,
        mut request: Request<B>,
        mut state: RequestState<G::Hold>,
        admitted: bool,
    ) -> Box<Self> {
        request.extensions_mut().get_or_insert_with(Arrived::now);
        let upload = Upload { ahead: ReadAhead::new(state.tier), listener: state.hold.upload_listener() };
        Box::new(Self {
            core: core.clone(),
            inner,
            request,
            state,
            upload,
            wait: Wait { core: core.clone(), since: Instant::now() },
            admitted,
            pause: None,
            switched: None,
        })
    }

    pub(super) fn poll(&mut self, cx: &mut Context<'_>) -> Poll<Waited<S::Error>> {
        if self.upload.listener.is_some() && upload::is_cheap_to_wrap(&self.request) {
            self.upload.finds_end(&mut self.request, cx);
        }
        let mut asks = 0;
        while !self.is_refused_as_expired(cx) {
            if self.admitted {
                return self.poll_inner(cx);
            }
            let flags = self.core.observer.flags();
            match ready!(self.poll_decision(flags, cx)) {
                Decision::Admit => self.admitted = true,
                Decision::Refuse(reason) => return Poll::Ready(Waited::Refuse(reason)),
                Decision::Wait if asks < MOST_ASKS => asks += 1,
                Decision::Wait if flags.is_enforcing() => self.pause = Some(Box::pin(sleep(PAUSE))),
                Decision::Wait => self.admitted = true,
            }
        }
        Poll::Ready(Waited::Refuse(Reason::DeadlineExceeded))
    }

    fn is_refused_as_expired(&mut self, cx: &mut Context<'_>) -> bool {
        let Self { core, request, state, .. } = self;
        // A deadline layer further out polls us when its timer fires, so none is needed here.
        let expired = state.hold.poll_expired(cx).is_ready() || Deadline::binds(&Head::of(request));
        expired && state.in_flight.is_some() && core.enforces(Reason::DeadlineExceeded, request, state)
    }

    fn poll_inner(&mut self, cx: &mut Context<'_>) -> Poll<Waited<S::Error>> {
        let Self { core, inner, request, state, upload, .. } = self;
        match core.poll_inner(inner, cx) {
            Poll::Ready(ready) => Poll::Ready(ready.map_or_else(Waited::Fail, |()| Waited::Start)),
            Poll::Pending if core.observer.flags().is_enforcing() && core.refuses_unready(request, state) => {
                Poll::Ready(Waited::Refuse(Reason::NotReady))
            }
            Poll::Pending => {
                // This queue is not ours, so a body without room just stays unread.
                upload.ahead.clear_window(request, cx);
                Poll::Pending
            }
        }
    }

    /// Waits until the gate can be asked again, and asks it.
    fn poll_decision(&mut self, flags: Flags, cx: &mut Context<'_>) -> Poll<Decision> {
        if !flags.is_enforcing() {
            return Poll::Ready(self.end_wait(WaitChange::Admit, cx).unwrap_or(Decision::Admit));
        }
        if flags.mode() == Mode::Draining {
            self.state.hold.change_wait(WaitChange::Extend);
        }
        self.pause.take_if(|pause| pause.as_mut().poll(cx).is_ready());
        if self.pause.is_none() && self.state.hold.poll_wait(cx).is_ready() {
            return Poll::Ready(self.ask());
        }
        if self.upload.finds_end(&mut self.request, cx) {
            return Poll::Ready(Decision::Wait);
        }
        if !self.upload.ahead.clear_window(&mut self.request, cx) {
            return Poll::Ready(match self.end_wait(WaitChange::Evict, cx) {
                Some(decision) if decision != Decision::Wait || self.pause.is_none() => decision,
                _ if self.core.enforces(Reason::QueueFull, &self.request, &self.state) => {
                    Decision::Refuse(Reason::QueueFull)
                }
                _ => Decision::Admit,
            });
        }
        let switched = self.switched.get_or_insert_with(|| Box::pin(self.core.observer.switched()));
        if switched.as_mut().poll(cx).is_pending() && self.core.observer.flags() == flags {
            return Poll::Pending;
        }
        self.switched = None;
        Poll::Ready(Decision::Wait)
    }

    /// Gives nothing if the gate, being a user's own, goes on waiting.
    fn end_wait(&mut self, change: WaitChange, cx: &mut Context<'_>) -> Option<Decision> {
        self.state.hold.change_wait(change);
        self.state.hold.poll_wait(cx).is_ready().then(|| self.ask())
    }

    fn ask(&mut self) -> Decision {
        self.core.decide(&self.request, &mut self.state, true)
    }
}
