use super::core::{Core, Visit, run};
use super::future::{ResponseFuture, State};
use super::parked::Parked;
use super::{Decision, Gate, Hold, ShedBody};
use crate::Reason;
use crate::util::{Local, Stripes, opaque_debug};
use http::{Request, Response};
use std::task::{Context, Poll, Waker};
use tower_service::Service;

/// The service that every layer of this crate makes: `S` behind the gate `G`.
///
/// It is always ready, and takes no slot until it is called. It asks `S` for readiness only on
/// behalf of an admitted request. `S` must be `Clone`, because a request that waits takes a copy
/// along.
pub struct Shed<S, G> {
    inner: S,
    core: Local<Core<G>>,
    /// Keeps every stripe of `core` alive for the clones that servers make for each request.
    _stripes: Option<Stripes<Core<G>>>,
}

opaque_debug!(Shed<S, G>);

impl<S, G> Shed<S, G> {
    pub(super) fn new(inner: S, core: &Stripes<Core<G>>) -> Self {
        Self { inner, core: core.local(), _stripes: Some(core.clone()) }
    }
}

impl<S: Clone, G> Clone for Shed<S, G> {
    #[inline]
    fn clone(&self) -> Self {
        Self { inner: self.inner.clone(), core: self.core.clone(), _stripes: None }
    }
}

impl<S, G, B, ResBody> Service<Request<B>> for Shed<S, G>
where
    S: Service<Request<B>, Response = Response<ResBody>> + Clone,
    G: Gate,
    B: 'static,
{
    type Response = Response<ShedBody<ResBody>>;
    type Error = S::Error;
    type Future = ResponseFuture<S, G, B>;

    #[inline]
    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), S::Error>> {
        Poll::Ready(Ok(()))
    }

    #[inline]
    fn call(&mut self, mut request: Request<B>) -> Self::Future {
        let (core, mut visit) = (&*self.core, Visit::default());
        let obstacle = match core.receive(&mut request, &mut visit) {
            Decision::Admit => {
                match core.poll_inner(&mut self.inner, &mut Context::from_waker(Waker::noop())) {
                    Poll::Ready(Ok(())) => {
                        core.admit(&mut request, &mut visit);
                        let future = run!(G, visit, self.inner.call(request));
                        return ResponseFuture { state: State::Running { future, visit } };
                    }
                    Poll::Ready(Err(error)) => Obstacle::Failed(Box::new(error)),
                    Poll::Pending => Obstacle::NotReady,
                }
            }
            Decision::Wait => Obstacle::Wait,
            Decision::Refuse(reason) => {
                return ResponseFuture { state: State::refused(&self.core, reason, request) };
            }
        };
        self.hold_back(obstacle, request, visit)
    }
}

/// Why a request that the gate has not refused cannot start at once.
enum Obstacle<E> {
    Wait,
    NotReady,
    Failed(Box<E>),
}

impl<S: Clone, G: Gate> Shed<S, G> {
    #[cold]
    #[inline(never)]
    fn hold_back<B: 'static>(
        &mut self,
        obstacle: Obstacle<S::Error>,
        request: Request<B>,
        visit: Visit<G::Hold>,
    ) -> ResponseFuture<S, G, B>
    where
        S: Service<Request<B>>,
    {
        let state = match obstacle {
            Obstacle::Wait => {
                State::Parked { parked: Parked::new(&self.core, self.inner.clone(), request, visit, false) }
            }
            Obstacle::NotReady => {
                // This copy may now have a place in some queue of its own, which must not stay here.
                let fresh = self.inner.clone();
                let polled = std::mem::replace(&mut self.inner, fresh);
                match self.core.refuses_unready(&request, &visit) {
                    true => State::refused(&self.core, Reason::NotReady, request),
                    false => State::Parked { parked: Parked::new(&self.core, polled, request, visit, true) },
                }
            }
            Obstacle::Failed(error) => State::failed(error, visit),
        };
        ResponseFuture { state }
    }
}

#[cfg(feature = "tonic")]
impl<S: tonic::server::NamedService, G> tonic::server::NamedService for Shed<S, G> {
    const NAME: &'static str = S::NAME;
}
