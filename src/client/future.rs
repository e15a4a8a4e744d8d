use super::answer::{Answer, is_error};
use super::retry::Retry;
use super::service::Call;
use crate::http::task_headers;
use crate::middleware::{ShedBody, current};
use http::{Request, Response};
use pin_project_lite::pin_project;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use tower_service::Service;

pin_project! {
    /// The future of [`ShedClient`](crate::ShedClient).
    pub struct ClientFuture<S, B, ResBody>
    where
        S: Service<Request<B>>,
    {
        #[pin]
        attempt: Option<S::Future>,
        call: Option<Call>,
        retry: Option<Box<Retry<S, B>>>,
        // It is the answer, unless another attempt is made.
        refusal: Option<Box<Response<ShedBody<ResBody>>>>,
    }
}

impl<S: Service<Request<B>>, B, ResBody> ClientFuture<S, B, ResBody> {
    pub(super) fn sent(attempt: S::Future, call: Call, retry: Option<Box<Retry<S, B>>>) -> Self {
        Self { attempt: Some(attempt), call: Some(call), retry, refusal: None }
    }

    pub(super) fn refused(refusal: Response<ShedBody<ResBody>>) -> Self {
        Self { attempt: None, call: None, retry: None, refusal: Some(Box::new(refusal)) }
    }
}

impl<S, B, ResBody> Future for ClientFuture<S, B, ResBody>
where
    S: Service<Request<B>, Response = Response<ResBody>>,
    B: 'static,
{
    type Output = Result<Response<ShedBody<ResBody>>, S::Error>;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let mut this = self.project();
        while let Some(call) = this.call {
            if let Some(attempt) = this.attempt.as_mut().as_pin_mut() {
                let response = ready!(attempt.poll(cx))
                    .inspect_err(|_| call.shared.destinations.accepted(call.target))?
                    .map(ShedBody::new);
                let is_error = is_error(&response);
                if is_error && task_headers::forbids_retry(response.headers()) {
                    current::note(|notes| notes.forbids_retry = true);
                }
                let answer = if is_error { Answer::of_error(&response) } else { Answer::Accepted };
                if answer != Answer::Accepted || task_headers::was_queued(response.headers()) {
                    call.note_queued();
                }
                if answer == Answer::Accepted {
                    call.shared.destinations.accepted(call.target);
                    if !response.status().is_server_error() {
                        current::note(|notes| notes.begun.add(call.target.mark()));
                    }
                    return Poll::Ready(Ok(response));
                }
                call.shared.destinations.refused(call.target);
                this.attempt.set(None);
                let follows = this.retry.as_mut().is_some_and(|retry| retry.follows(call, answer, &response));
                *this.refusal = Some(Box::new(response));
                if !follows {
                    break;
                }
            }
            let Some(retry) = this.retry else { break };
            let Some(attempt) = ready!(retry.poll_send(call, cx)) else { break };
            this.attempt.set(Some(attempt));
            *this.refusal = None;
        }
        let refusal = *this.refusal.take().expect("ClientFuture polled after completion");
        if this.retry.is_some() {
            current::note(|notes| notes.forbids_retry = true);
        }
        Poll::Ready(Ok(refusal))
    }
}

impl<S: Service<Request<B>>, B, ResBody> std::fmt::Debug for ClientFuture<S, B, ResBody> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("ClientFuture").finish_non_exhaustive()
    }
}
