use super::ShedBody;
use crate::http::{Degraded, mark_degraded};
use crate::types::Reason;
use crate::util::opaque_debug;
use http::header::{CONNECTION, CONTENT_LENGTH, TRANSFER_ENCODING};
use http::{Request, Response};
use http_body_util::Either;
use std::future::poll_fn;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;
use tower_service::Service;

/// The fallback gate's decision, on its way to [`Fallback`]. With none, the request just passes.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Plan {
    /// Go straight to the fallback.
    Divert,
    /// Try the main service, and replay the head to the fallback if it fails or overruns.
    Guard { on_failure: bool, budget: Option<Duration> },
}

/// A main service and its cheaper fallback, as made by [`FallbackLayer`](crate::FallbackLayer).
#[derive(Clone)]
pub struct Fallback<S, F> {
    pub(crate) main: S,
    pub(crate) fallback: F,
}

opaque_debug!(Fallback<S, F>);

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
    type Response = Response<Either<ShedBody<MainBody>, ShedBody<FallbackBody>>>;
    type Error = S::Error;
    type Future = Pin<Box<dyn Future<Output = Result<Self::Response, S::Error>> + Send>>;

    /// Which service must be ready depends on the request.
    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), S::Error>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, mut request: Request<B>) -> Self::Future {
        let Self { main, fallback } = self.clone();
        let left = |response: Response<MainBody>| response.map(|body| Either::Left(ShedBody::new(body)));
        Box::pin(async move {
            // A layer that drains has asked for the connection to be closed.
            let mut connection = None;
            let mut request = match request.extensions_mut().remove::<Plan>() {
                None => return call_when_ready(main, request).await.map(left),
                Some(Plan::Divert) => request.map(ShedBody::new),
                Some(Plan::Guard { on_failure, budget }) => {
                    let (head, body) = request.into_parts();
                    let mut replay = Request::from_parts(head.clone(), ShedBody::default());
                    let attempt = call_when_ready(main, Request::from_parts(head, body));
                    let result = match budget {
                        Some(budget) => tokio::time::timeout(budget, attempt).await.ok(),
                        None => Some(attempt.await),
                    };
                    match result {
                        Some(Ok(response)) if !has_failed(&response) => {
                            return Ok(left(response));
                        }
                        Some(failure) if !on_failure => return failure.map(left),
                        Some(Ok(mut failure)) if failure.extensions().get() == Some(&Reason::Draining) => {
                            connection = failure.headers_mut().remove(CONNECTION);
                        }
                        _ => {}
                    }
                    replay.headers_mut().remove(CONTENT_LENGTH);
                    replay.headers_mut().remove(TRANSFER_ENCODING);
                    replay
                }
            };
            request.extensions_mut().insert(Degraded(true));
            let mut response = call_when_ready(fallback, request).await.map_err(Into::into)?;
            mark_degraded(response.headers_mut());
            connection.map(|value| response.headers_mut().insert(CONNECTION, value));
            Ok(response.map(|body| Either::Right(ShedBody::new(body))))
        })
    }
}

/// A refusal counts whatever status it has been given.
fn has_failed<B>(response: &Response<B>) -> bool {
    response.status().is_server_error() || response.extensions().get::<Reason>().is_some()
}

async fn call_when_ready<S: Service<R>, R>(mut service: S, request: R) -> Result<S::Response, S::Error> {
    poll_fn(|cx| service.poll_ready(cx)).await?;
    service.call(request).await
}

#[cfg(feature = "tonic")]
impl<S: tonic::server::NamedService, F> tonic::server::NamedService for Fallback<S, F> {
    const NAME: &'static str = S::NAME;
}
