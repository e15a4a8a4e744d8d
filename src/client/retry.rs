//! Sends a refused request again.

use super::answer::Answer;
use super::layer::Event;
use super::service::Call;
use crate::http::upload::{Copier, copier};
use crate::util::clock;
use http::request::Parts;
use http::{Request, Response};
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use tokio::time::{Sleep, sleep};
use tower_service::Service;

/// The pause before the `n`th retry is from half of `min(FIRST_PAUSE * 2^(n - 1), LONGEST_PAUSE)` to all of it, in
/// seconds. It is far below `Retry-After`, which no request could wait for, and another replica may have room.
const FIRST_PAUSE: f64 = 0.05;
const LONGEST_PAUSE: f64 = 1.0;

pub(super) struct Retry<S, B> {
    inner: S,
    head: Parts,
    body: Copier<B>,
    left: u32,
    pause: f64,
    timer: Option<Pin<Box<Sleep>>>,
}

impl<S: Service<Request<B>>, B: 'static> Retry<S, B> {
    /// Gives the request back, and nothing else if its body cannot be sent again.
    pub(super) fn new(inner: S, request: Request<B>, left: u32) -> (Request<B>, Option<Box<Self>>) {
        let (request, body) = copier(request);
        let (head, first) = request.into_parts();
        let retry =
            |body| Box::new(Self { inner, head: head.clone(), body, left, pause: FIRST_PAUSE, timer: None });
        let retry = body.map(retry);
        (Request::from_parts(head, first), retry)
    }

    /// Begins the pause before another attempt, if there is to be one after this response.
    pub(super) fn follows<R>(&mut self, call: &Call, answer: Answer, response: &Response<R>) -> bool {
        let pause = self.pause * (1.0 + fastrand::f64()) / 2.0;
        let follows = self.left > 0
            && answer.invites_retry(response, self.head.method.is_idempotent())
            && call.has_time_for(pause)
            && call.shared.destinations.spend_retry(call.target);
        if follows {
            (self.left, self.pause) = (self.left - 1, LONGEST_PAUSE.min(2.0 * self.pause));
            self.timer = Some(Box::pin(sleep(clock::duration(pause))));
        }
        follows
    }

    /// Sends it after the pause, unless the client has failed or it is no longer to be sent.
    pub(super) fn poll_send(&mut self, call: &Call, cx: &mut Context<'_>) -> Poll<Option<S::Future>> {
        if let Some(timer) = &mut self.timer {
            ready!(timer.as_mut().poll(cx));
            self.timer = None;
        }
        let body = ready!(self.inner.poll_ready(cx)).ok().and_then(|()| (self.body)());
        let mut request = body.map(|body| Request::from_parts(self.head.clone(), body));
        Poll::Ready(request.take_if(|request| call.prepare(request).is_ok()).map(|request| {
            call.shared.count(Event::Retried);
            self.inner.call(request)
        }))
    }
}
