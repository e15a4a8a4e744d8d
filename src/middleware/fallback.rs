use super::ShedBody;
use crate::http::{Degraded, mark_degraded};
use crate::types::Reason;
use crate::util::{lock, opaque_debug};
use http::header::{CONNECTION, CONTENT_LENGTH, TRANSFER_ENCODING};
use http::request::Parts;
use http::{HeaderValue, Request, Response};
use http_body_util::Either;
use pin_project_lite::pin_project;
use std::cell::Cell;
use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Waker, ready};
use std::time::Duration;
use tokio::task::coop::unconstrained;
use tokio::time::{Sleep, sleep};
use tower_service::Service;

/// The fallback gate's decision, on its way to [`Fallback`]. With none, the request just passes.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Plan {
    /// Go straight to the fallback.
    Divert,
    /// Try the main service, and replay the head to the fallback if it fails or overruns.
    Guard { on_failure: bool, budget: Option<Duration> },
}

// The gate is prepared just before its service is called, and an extension would allocate.
thread_local!(static PLAN: Cell<Option<Plan>> = const { Cell::new(None) });

impl Plan {
    pub(crate) fn hand_over(plan: Option<Self>) {
        PLAN.set(plan);
    }
}

/// A main service and its cheaper fallback, as made by [`FallbackLayer`](crate::FallbackLayer).
#[derive(Clone)]
pub struct Fallback<S, F> {
    pub(crate) main: S,
    /// Cloned only for a request that needs it.
    pub(crate) fallback: Arc<Mutex<F>>,
}

opaque_debug!(Fallback<S, F>);

type Boxed<T> = Pin<Box<dyn Future<Output = T> + Send>>;
type Answer<MainBody, FallbackBody> = Response<Either<ShedBody<MainBody>, ShedBody<FallbackBody>>>;

/// What it takes to send a request to the fallback after all.
struct Replay<F> {
    head: Parts,
    fallback: Arc<Mutex<F>>,
    on_failure: bool,
    /// Until the first poll, since there may be no runtime before.
    budget: Option<Duration>,
}

pin_project! {
    /// The future of [`Fallback`].
    pub struct FallbackFuture<S, F, B>
    where
        S: Service<Request<B>>,
        F: Service<Request<ShedBody<B>>>,
    {
        // At most one of these four is set.
        #[pin]
        main: Option<S::Future>,
        failure: Option<S::Error>,
        unready: Option<Boxed<Result<S::Response, S::Error>>>,
        fallback: Option<Boxed<Result<F::Response, F::Error>>>,
        replay: Option<Replay<F>>,
        #[pin]
        timer: Option<Sleep>,
        // A layer that drains has asked for the connection to be closed.
        connection: Option<HeaderValue>,
    }
}

impl<S, F, B, MainBody, FallbackBody> Service<Request<B>> for Fallback<S, F>
where
    S: Service<Request<B>, Response = Response<MainBody>, Future: Send> + Clone + Send + 'static,
    F: Service<Request<ShedBody<B>>, Response = Response<FallbackBody>, Future: Send>
        + Clone
        + Send
        + 'static,
    F::Error: Into<S::Error>,
    B: Send + 'static,
{
    type Response = Answer<MainBody, FallbackBody>;
    type Error = S::Error;
    type Future = FallbackFuture<S, F, B>;

    /// Which service must be ready depends on the request.
    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), S::Error>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, mut request: Request<B>) -> Self::Future {
        let mut future = FallbackFuture {
            main: None,
            failure: None,
            unready: None,
            fallback: None,
            replay: None,
            timer: None,
            connection: None,
        };
        match PLAN.take() {
            None => {}
            Some(Plan::Divert) => {
                future.fallback = Some(fall_back(&self.fallback, request.map(ShedBody::new)));
                return future;
            }
            Some(Plan::Guard { on_failure, budget }) => {
                let (head, body) = request.into_parts();
                future.replay =
                    Some(Replay { head: head.clone(), fallback: self.fallback.clone(), on_failure, budget });
                request = Request::from_parts(head, body);
            }
        }
        match self.main.poll_ready(&mut Context::from_waker(Waker::noop())) {
            Poll::Ready(Ok(())) => future.main = Some(self.main.call(request)),
            polled => {
                // This copy may now have a place in some queue of its own, which must not stay here.
                let fresh = self.main.clone();
                let main = std::mem::replace(&mut self.main, fresh);
                match polled {
                    Poll::Ready(Err(error)) => future.failure = Some(error),
                    _ => future.unready = Some(Box::pin(call_when_ready(main, request))),
                }
            }
        }
        future
    }
}

impl<S, F, B, MainBody, FallbackBody> Future for FallbackFuture<S, F, B>
where
    S: Service<Request<B>, Response = Response<MainBody>>,
    F: Service<Request<ShedBody<B>>, Response = Response<FallbackBody>, Future: Send>
        + Clone
        + Send
        + 'static,
    F::Error: Into<S::Error>,
    B: Send + 'static,
{
    type Output = Result<Answer<MainBody, FallbackBody>, S::Error>;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let mut this = self.project();
        if this.fallback.is_none() {
            if let Some(budget) = this.replay.as_mut().and_then(|replay| replay.budget.take()) {
                this.timer.set(Some(sleep(budget)));
            }
            let mut polled = match (this.main.as_mut().as_pin_mut(), &mut this.unready) {
                (Some(main), _) => main.poll(cx),
                (_, Some(unready)) => unready.as_mut().poll(cx),
                _ => Poll::Ready(Err(this.failure.take().expect("FallbackFuture polled after completion"))),
            };
            let falls_back = match &mut polled {
                Poll::Ready(Ok(response)) if !has_failed(response) => false,
                Poll::Ready(_) => this.replay.as_ref().is_some_and(|replay| replay.on_failure),
                // A busy handler may have used up the task's turn, which would keep the timer from firing.
                Poll::Pending => this
                    .timer
                    .as_pin_mut()
                    .is_some_and(|timer| pin!(unconstrained(timer)).poll(cx).is_ready()),
            };
            if !falls_back {
                return polled.map_ok(|response| response.map(|body| Either::Left(ShedBody::new(body))));
            }
            if let Poll::Ready(Ok(mut failure)) = polled
                && failure.extensions().get() == Some(&Reason::Draining)
            {
                *this.connection = failure.headers_mut().remove(CONNECTION);
            }
            this.main.set(None);
            *this.unready = None;
            *this.fallback = this.replay.take().map(Replay::send);
        }
        let fallback = this.fallback.as_mut().expect("only a request with a replay falls back");
        let mut response = ready!(fallback.as_mut().poll(cx)).map_err(Into::into)?;
        mark_degraded(response.headers_mut());
        this.connection.take().map(|value| response.headers_mut().insert(CONNECTION, value));
        Poll::Ready(Ok(response.map(|body| Either::Right(ShedBody::new(body)))))
    }
}

impl<F> Replay<F> {
    #[cold]
    fn send<B: Send + 'static>(mut self) -> Boxed<Result<F::Response, F::Error>>
    where
        F: Service<Request<ShedBody<B>>, Future: Send> + Clone + Send + 'static,
    {
        self.head.headers.remove(CONTENT_LENGTH);
        self.head.headers.remove(TRANSFER_ENCODING);
        fall_back(&self.fallback, Request::from_parts(self.head, ShedBody::default()))
    }
}

fn fall_back<F, B: Send + 'static>(
    fallback: &Mutex<F>,
    mut request: Request<B>,
) -> Boxed<Result<F::Response, F::Error>>
where
    F: Service<Request<B>, Future: Send> + Clone + Send + 'static,
{
    request.extensions_mut().insert(Degraded(true));
    Box::pin(call_when_ready(lock(fallback).clone(), request))
}

/// A refusal counts whatever status it has been given.
fn has_failed<B>(response: &Response<B>) -> bool {
    response.status().is_server_error() || response.extensions().get::<Reason>().is_some()
}

async fn call_when_ready<S: Service<R>, R>(mut service: S, request: R) -> Result<S::Response, S::Error> {
    poll_fn(|cx| service.poll_ready(cx)).await?;
    service.call(request).await
}

impl<S: Service<Request<B>>, F: Service<Request<ShedBody<B>>>, B> std::fmt::Debug
    for FallbackFuture<S, F, B>
{
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("FallbackFuture").finish_non_exhaustive()
    }
}

#[cfg(feature = "tonic")]
impl<S: tonic::server::NamedService, F> tonic::server::NamedService for Fallback<S, F> {
    const NAME: &'static str = S::NAME;
}
