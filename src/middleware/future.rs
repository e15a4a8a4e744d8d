use super::body::{Held, Rest};
use super::core::{Core, RequestState, run};
use super::parked::{Parked, Waited};
use super::work::BodyWork;
use super::{Ending, Gate, Hold, ShedBody};
use crate::http::{BodyDeadline, Dialect, Head, grpc, mark_degraded, remove_reason, task_headers, upload};
use crate::law::LEAST_MARGIN;
use crate::observe::Observer;
use crate::types::Reason;
use crate::util::Local;
use http::header::{CONNECTION, HeaderValue};
use http::{Request, Response, StatusCode};
use pin_project_lite::pin_project;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use tower_service::Service;

pin_project! {
    /// The future of [`Shed`](crate::Shed). Dropping it gives back all that the request holds.
    pub struct ResponseFuture<S, G, B>
    where
        S: Service<Request<B>>,
        G: Gate,
    {
        #[pin]
        pub(super) phase: Phase<S::Future, S::Error, S, G, B>,
    }
}

pin_project! {
    #[project = PhaseProj]
    #[project_replace = PhaseOwned]
    pub(super) enum Phase<F, E, S, G: Gate, B> {
        // In this order, so that the work is cancelled before its slot goes to another.
        Running { #[pin] future: F, state: RequestState<G::Hold> },
        // Boxed, so that the requests that never wait need not carry the room for one.
        Parked { parked: Box<Parked<S, G, B>> },
        Refused { core: Local<Core<G>>, reason: Reason, dialect: Dialect, is_http1: bool },
        Failed { error: Box<E> },
        Done,
    }
}

impl<F, E, S, G: Gate, B: 'static> Phase<F, E, S, G, B> {
    pub(super) fn refused(core: &Local<Core<G>>, reason: Reason, request: Request<B>) -> Self {
        let head = Head::of(&request);
        let is_http1 = head.is_http1();
        let dialect = if reason == Reason::DeadlineExceeded {
            Dialect::for_deadline(&head)
        } else {
            Dialect::of(&head)
        };
        upload::discard(request);
        Self::Refused { core: core.clone(), reason, dialect, is_http1 }
    }

    pub(super) fn failed(error: Box<E>, mut state: RequestState<G::Hold>) -> Self {
        state.hold.fail();
        Self::Failed { error }
    }
}

impl<S: Service<Request<B>>, G: Gate, B: 'static> ResponseFuture<S, G, B> {
    /// Takes a parked request on to its next state.
    #[cold]
    #[inline(never)]
    fn poll_parked(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        let mut phase = self.project().phase;
        let PhaseProj::Parked { parked } = phase.as_mut().project() else { return Poll::Ready(()) };
        let waited = ready!(parked.poll(cx));
        if let PhaseOwned::Parked { parked } = phase.as_mut().project_replace(Phase::Done) {
            let Parked { core, mut inner, request, mut state, upload, wait, .. } = *parked;
            phase.set(match waited {
                Waited::Start => {
                    let mut request = upload.hand_over(request);
                    state.was_queued = wait.since.elapsed().as_secs_f64() > LEAST_MARGIN;
                    core.admit(&mut request, &mut state);
                    Phase::Running { future: run!(G, state, inner.call(request)), state }
                }
                Waited::Refuse(reason) => Phase::refused(&core, reason, request),
                Waited::Fail(error) => Phase::failed(Box::new(error), state),
            });
        }
        Poll::Ready(())
    }

    /// The outcome of a request whose handler never started.
    #[inline(never)]
    fn turned_away<ResBody>(self: Pin<&mut Self>) -> Result<Response<ShedBody<ResBody>>, S::Error> {
        match self.project().phase.project_replace(Phase::Done) {
            PhaseOwned::Refused { core, reason, dialect, is_http1 } => {
                let mut response = core.common.refusals.render(reason, dialect);
                close_if_leaving(&core.observer, is_http1, &mut response);
                Ok(response.map(ShedBody::bytes))
            }
            PhaseOwned::Failed { error } => Err(*error),
            _ => panic!("ResponseFuture polled after completion"),
        }
    }
}

impl<S, G, B, ResBody> Future for ResponseFuture<S, G, B>
where
    S: Service<Request<B>, Response = Response<ResBody>>,
    G: Gate,
    B: 'static,
{
    type Output = Result<Response<ShedBody<ResBody>>, S::Error>;

    #[inline]
    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        if matches!(self.phase, Phase::Parked { .. }) {
            ready!(self.as_mut().poll_parked(cx));
        }
        let mut phase = self.as_mut().project().phase;
        let PhaseProj::Running { future, state } = phase.as_mut().project() else {
            return Poll::Ready(self.turned_away());
        };
        let mut polled = run!(G, state, future.poll(cx));
        // The response is looked at where it lies, because each move of it is a large copy.
        let rest = match &mut polled {
            Poll::Ready(Ok(response)) => state.finish(response),
            Poll::Ready(Err(_)) => {
                state.hold.fail();
                Rest::default()
            }
            Poll::Pending => {
                let mut reply = ready!(state.hold.poll_expired(cx));
                if let Some(observer) = &state.in_flight {
                    observer.cancelled();
                    close_if_leaving(observer, state.is_http1, &mut reply);
                }
                phase.set(Phase::Done);
                return Poll::Ready(Ok(reply.map(ShedBody::bytes)));
            }
        };
        phase.set(Phase::Done);
        match polled {
            Poll::Ready(Ok(response)) => {
                let (head, body) = response.into_parts();
                Poll::Ready(Ok(Response::from_parts(head, ShedBody::with(body, rest))))
            }
            Poll::Ready(Err(error)) => Poll::Ready(Err(error)),
            Poll::Pending => Poll::Pending,
        }
    }
}

impl<H: Hold> RequestState<H> {
    /// Notes the response head, and gives what its body is to hold.
    #[inline(always)]
    fn finish<B>(&mut self, response: &mut Response<B>) -> Rest {
        let (status, is_refusal) = (response.status(), response.extensions().get::<Reason>().is_some());
        if !is_refusal {
            remove_reason(response.headers_mut());
        }
        let mut ending = Ending {
            status,
            headers: response.headers_mut(),
            is_refusal,
            degraded: self.is_degraded && !is_refusal,
            was_queued: self.was_queued,
            downstream: self.current.downstream(),
            body_deadline: None,
            work: BodyWork::default(),
        };
        let permit = self.hold.finish(&mut ending);
        let body_deadline = ending.body_deadline.or(self.current.body_deadline().map(BodyDeadline));
        let mut work = std::mem::take(&mut ending.work);
        self.current.enter_body(body_deadline.map(|BodyDeadline(at)| at));
        if self.current.forbids_retry()
            && (status.is_server_error() || grpc::error_code(ending.headers).is_some())
        {
            task_headers::forbid_retry(ending.headers);
        }
        if self.cohort.is_some() && (ending.was_queued || ending.downstream.is_some()) {
            task_headers::mark_queued(ending.headers);
        }
        if let Some(observer) = &self.in_flight {
            work.start(|| observer.adaptive.get());
            if ending.degraded {
                mark_degraded(ending.headers);
                observer.degraded(self.route, self.tier);
            }
            if let Some(key) = self.unproven
                && route_exists(&ending, key.is_grpc())
            {
                observer.routes.prove(key);
            }
            close_if_leaving(observer, self.is_http1, response);
        }
        let held = Held { permit, in_flight: self.in_flight.take(), cutoff: None };
        let held = match BodyDeadline::of_response(body_deadline, response.extensions_mut()) {
            Some(BodyDeadline(at)) => held.until(at),
            None => held,
        };
        self.connection.iter().for_each(|connection| connection.note_response(status));
        Rest { work, current: std::mem::take(&mut self.current), held, _connection: self.connection.take() }
    }
}

/// A kept connection would bring its next request here too. HTTP/2 has no such header.
#[inline(always)]
fn close_if_leaving<B>(observer: &Observer, is_http1: bool, response: &mut Response<B>) {
    if observer.flags().closes_connections()
        && is_http1
        && response.status() != StatusCode::SWITCHING_PROTOCOLS
    {
        response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
    }
}

/// Only success proves a route: junk gets a 404, UNIMPLEMENTED, or some other layer's rejection.
fn route_exists(ending: &Ending<'_>, is_grpc: bool) -> bool {
    ending.status < StatusCode::MULTIPLE_CHOICES
        && !ending.is_refusal
        && (!is_grpc || grpc::is_grpc(ending.headers))
        && grpc::error_code(ending.headers).is_none()
}

impl<S: Service<Request<B>>, G: Gate, B> std::fmt::Debug for ResponseFuture<S, G, B> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("ResponseFuture").finish_non_exhaustive()
    }
}
