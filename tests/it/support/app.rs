//! Drives a service by hand, so that a test sees each step.

use super::*;
use axum::response::IntoResponse;
use futures_util::{FutureExt, future::BoxFuture};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::task::{Context, Poll, Wake, Waker};
use tower::util::BoxCloneService;

pub type Handler = BoxCloneService<Request<Body>, Response<Body>, Infallible>;

pub fn handler<F>(answer: impl Fn(Request<Body>) -> F + Clone + Send + 'static) -> Handler
where
    F: Future<Output = Response<Body>> + Send + 'static,
{
    Handler::new(service_fn(move |request| answer(request).map(Ok)))
}

/// A layer, or a stack of them, that can go around `S`.
pub trait Wraps<S> {
    fn wrap(self, inner: S) -> Handler;
}

impl<S, L: Layer<S>> Wraps<S> for L
where
    L::Service: Service<Request<Body>, Response: IntoResponse, Error = Infallible, Future: Send>,
    L::Service: Clone + Send + 'static,
{
    fn wrap(self, inner: S) -> Handler {
        Handler::new(self.layer(inner).map_response(IntoResponse::into_response))
    }
}

/// A layer around a [`Backend`].
pub struct App {
    pub backend: Backend,
    service: Handler,
}

impl App {
    pub fn new(layer: impl Wraps<Backend>) -> Self {
        let backend = Backend::new();
        Self { service: layer.wrap(backend.clone()), backend }
    }

    /// Around another handler, so that nothing reaches the backend.
    pub fn around(layer: impl Wraps<Handler>, handler: Handler) -> Self {
        Self { service: layer.wrap(handler), backend: Backend::new() }
    }

    /// For a request that the runtime is to drive. Nothing is called until it is polled.
    pub fn request(&self, request: Request<Body>) -> impl Future<Output = Response<Body>> + use<> {
        self.service.clone().oneshot(request).map(Result::unwrap)
    }

    /// Calls a clone of the service, and leaves the future unpolled.
    pub fn call(&self, request: Request<Body>) -> Call {
        let mut service = self.service.clone();
        assert!(service.poll_ready(&mut Context::from_waker(Waker::noop())).is_ready());
        let future = Box::pin(tokio::task::coop::unconstrained(service.call(request)));
        Call { future, woken: Arc::new(Woken(true.into())), response: None }
    }

    /// Calls it and polls once.
    pub fn send(&self, request: Request<Body>) -> Call {
        let mut call = self.call(request);
        call.outcome();
        call
    }

    /// The outcome of a request that is then dropped.
    pub fn ask(&self, request: Request<Body>) -> String {
        self.call(request).outcome()
    }

    /// The response to a request that is answered at once.
    #[track_caller]
    pub fn answer(&self, request: Request<Body>) -> Response<Body> {
        self.call(request).response()
    }

    /// How many of a thousand requests of this tier are served.
    pub fn served_of_1000(&self, tier: Priority) -> usize {
        (0..1000).filter(|_| self.ask(get("/").tier(tier)) == "200").count()
    }
}

/// A request under way. It is polled only after a wake-up, so a lost one fails the test.
pub struct Call {
    future: BoxFuture<'static, Result<Response<Body>, Infallible>>,
    woken: Arc<Woken>,
    response: Option<Response<Body>>,
}

struct Woken(AtomicBool);

impl Wake for Woken {
    fn wake(self: Arc<Self>) {
        self.0.store(true, SeqCst);
    }
}

impl Call {
    /// `pending`, or the response's [`outcome`].
    pub fn outcome(&mut self) -> String {
        while self.response.is_none() && self.woken.0.swap(false, SeqCst) {
            let waker = Waker::from(self.woken.clone());
            if let Poll::Ready(Ok(response)) = self.future.as_mut().poll(&mut Context::from_waker(&waker)) {
                self.response = Some(response);
            }
        }
        self.response.as_ref().map_or("pending".into(), outcome)
    }

    #[track_caller]
    pub fn response(mut self) -> Response<Body> {
        self.outcome();
        self.response.expect("the request has not been answered")
    }
}

/// The reason for a refusal, and otherwise the status.
pub fn outcome<B>(response: &Response<B>) -> String {
    header(response, "x-shed-reason").unwrap_or(response.status().as_str()).into()
}
