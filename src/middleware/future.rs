use super::core::{Core, Visit, run};
use super::{Decision, Ending, Gate, Hold, ShedBody};
use crate::gates::{Arrived, Deadline, mark_degraded};
use crate::observe::Observer;
use crate::refusal::{Protocol, upload};
use crate::util::Local;
use crate::{Head, Permit, Reason};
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
        pub(super) state: State<S::Future, S::Error, S, G, B>,
    }
}

pin_project! {
    #[project = StateProj]
    #[project_replace = StateOwned]
    pub(super) enum State<F, E, S, G: Gate, B> {
        // In this order, so that the work is cancelled before its slot goes to another.
        Running { #[pin] future: F, visit: Visit<G::Hold> },
        // Boxed, so that the requests that never wait need not carry the room for one.
        Parked { parked: Box<Parked<S, G, B>> },
        Refused { core: Local<Core<G>>, reason: Reason, protocol: Protocol },
        Failed { error: Box<E> },
        Done,
    }
}

pub(super) struct Parked<S, G: Gate, B> {
    core: Local<Core<G>>,
    inner: S,
    request: Request<B>,
    visit: Visit<G::Hold>,
    /// The gate has admitted it, and it waits only for the inner service.
    admitted: bool,
}

impl<F, E, S, G: Gate, B: 'static> State<F, E, S, G, B> {
    pub(super) fn parked(
        core: &Local<Core<G>>,
        inner: S,
        mut request: Request<B>,
        visit: Visit<G::Hold>,
        admitted: bool,
    ) -> Self {
        request.extensions_mut().get_or_insert_with(Arrived::now);
        Self::Parked { parked: Box::new(Parked { core: core.clone(), inner, request, visit, admitted }) }
    }

    #[inline(always)]
    pub(super) fn refused(core: &Local<Core<G>>, reason: Reason, request: Request<B>) -> Self {
        let protocol = Protocol::of(request.headers());
        if upload::is_under_way(&request) {
            upload::discard(request);
        }
        Self::Refused { core: core.clone(), reason, protocol }
    }
}

/// How a wait ended.
enum Waited<E> {
    Start,
    Refuse(Reason),
    Fail(E),
}

impl<S: Service<Request<B>>, G: Gate, B: 'static> Parked<S, G, B> {
    fn poll(&mut self, cx: &mut Context<'_>) -> Poll<Waited<S::Error>> {
        let Self { core, inner, request, visit, admitted } = self;
        loop {
            // A deadline layer further out polls us when its timer fires, so none is needed here.
            let expired = visit.hold.poll_expired(cx).is_ready() || Deadline::binds(&Head::of(request));
            if expired && visit.pass.is_some() && core.enforces(Reason::DeadlineExceeded, request, visit) {
                return Poll::Ready(Waited::Refuse(Reason::DeadlineExceeded));
            }
            if *admitted {
                return match core.poll_inner(inner, cx) {
                    Poll::Ready(ready) => Poll::Ready(ready.map_or_else(Waited::Fail, |()| Waited::Start)),
                    Poll::Pending if core.observer.enforcing() && core.refuses_unready(request, visit) => {
                        Poll::Ready(Waited::Refuse(Reason::NotReady))
                    }
                    Poll::Pending => Poll::Pending,
                };
            }
            ready!(visit.hold.poll_wait(cx));
            match core.decide(request, visit, true) {
                Decision::Admit => *admitted = true,
                Decision::Wait => {}
                Decision::Refuse(reason) => return Poll::Ready(Waited::Refuse(reason)),
            }
        }
    }
}

impl<S: Service<Request<B>>, G: Gate, B: 'static> ResponseFuture<S, G, B> {
    /// Takes a parked request on to its next state.
    #[cold]
    #[inline(never)]
    fn poll_parked(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        let mut state = self.project().state;
        let StateProj::Parked { parked } = state.as_mut().project() else { return Poll::Ready(()) };
        let waited = ready!(parked.poll(cx));
        if let StateOwned::Parked { parked } = state.as_mut().project_replace(State::Done) {
            let Parked { core, mut inner, mut request, mut visit, .. } = *parked;
            state.set(match waited {
                Waited::Start => {
                    core.admit(&mut request, &mut visit);
                    State::Running { future: run!(G, visit, inner.call(request)), visit }
                }
                Waited::Refuse(reason) => State::refused(&core, reason, request),
                Waited::Fail(error) => State::Failed { error: Box::new(error) },
            });
        }
        Poll::Ready(())
    }

    /// The outcome of a request whose handler never started.
    #[inline(never)]
    fn turned_away<ResBody>(self: Pin<&mut Self>) -> Result<Response<ShedBody<ResBody>>, S::Error> {
        match self.project().state.project_replace(State::Done) {
            StateOwned::Refused { core, reason, protocol } => {
                Ok(core.common.refusals.render(reason, protocol).map(ShedBody::bytes))
            }
            StateOwned::Failed { error } => Err(*error),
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
        if matches!(self.state, State::Parked { .. }) {
            ready!(self.as_mut().poll_parked(cx));
        }
        let mut state = self.as_mut().project().state;
        let StateProj::Running { future, visit } = state.as_mut().project() else {
            return Poll::Ready(self.turned_away());
        };
        let mut polled = run!(G, visit, future.poll(cx));
        // The response is looked at where it lies, because each move of it is a large copy.
        let (permit, pass) = match &mut polled {
            Poll::Ready(Ok(response)) => visit.finish(response),
            Poll::Ready(Err(_)) => (None, None),
            Poll::Pending => {
                let reply = ready!(visit.hold.poll_expired(cx));
                visit.pass.iter().for_each(|observer| observer.cancelled());
                state.set(State::Done);
                return Poll::Ready(Ok(reply.map(ShedBody::bytes)));
            }
        };
        state.set(State::Done);
        match polled {
            Poll::Ready(Ok(response)) => {
                let (head, body) = response.into_parts();
                Poll::Ready(Ok(Response::from_parts(head, ShedBody::holding(body, permit, pass))))
            }
            Poll::Ready(Err(error)) => Poll::Ready(Err(error)),
            Poll::Pending => Poll::Pending,
        }
    }
}

impl<H: Hold> Visit<H> {
    /// Notes the response head, and gives what its body is to hold.
    #[inline(always)]
    fn finish<B>(&mut self, response: &mut Response<B>) -> (Option<Permit>, Option<Local<Observer>>) {
        let (status, is_refusal) = (response.status(), response.extensions().get::<Reason>().is_some());
        let mut ending = Ending { status, headers: response.headers_mut(), is_refusal, degraded: false };
        let permit = self.hold.finish(&mut ending);
        if let Some(observer) = &self.pass {
            if ending.degraded {
                mark_degraded(ending.headers);
                observer.degraded(self.route, self.tier);
            }
            if let Some(key) = self.unproven
                && route_exists(&ending, key.is_grpc())
            {
                observer.routes.enter(key);
            }
        }
        (permit, self.pass.take())
    }
}

/// Only success proves a route: junk gets a 404, UNIMPLEMENTED, or some other layer's rejection.
fn route_exists(ending: &Ending<'_>, is_grpc: bool) -> bool {
    ending.status < StatusCode::MULTIPLE_CHOICES
        && !ending.is_refusal
        && (!is_grpc || Protocol::of(ending.headers) != Protocol::Http)
        && Protocol::error_code(ending.headers).is_none()
}

impl<S: Service<Request<B>>, G: Gate, B> std::fmt::Debug for ResponseFuture<S, G, B> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("ResponseFuture").finish_non_exhaustive()
    }
}
