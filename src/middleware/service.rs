use super::core::{Core, RequestState, run};
use super::future::{Phase, ResponseFuture};
use super::parked::Parked;
use super::{Gate, Hold, ShedBody};
use crate::types::{Decision, Reason};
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

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), S::Error>> {
        Poll::Ready(Ok(()))
    }

    #[inline]
    fn call(&mut self, mut request: Request<B>) -> Self::Future {
        let (core, mut state) = (&*self.core, RequestState::default());
        let obstacle = match core.receive(&mut request, &mut state) {
            Decision::Admit => {
                match core.poll_inner(&mut self.inner, &mut Context::from_waker(Waker::noop())) {
                    Poll::Ready(Ok(())) => {
                        core.admit(&mut request, &mut state);
                        let future = run!(G, state, self.inner.call(request));
                        return ResponseFuture { phase: Phase::Running { future, state } };
                    }
                    Poll::Ready(Err(error)) => Obstacle::Failed(Box::new(error)),
                    Poll::Pending => Obstacle::NotReady,
                }
            }
            Decision::Wait => Obstacle::Wait,
            Decision::Refuse(reason) => {
                return ResponseFuture { phase: Phase::refused(&self.core, reason, request) };
            }
        };
        self.hold_back(obstacle, request, state)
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
        state: RequestState<G::Hold>,
    ) -> ResponseFuture<S, G, B>
    where
        S: Service<Request<B>>,
    {
        let phase = match obstacle {
            Obstacle::Wait => {
                Phase::Parked { parked: Parked::new(&self.core, self.inner.clone(), request, state, false) }
            }
            Obstacle::NotReady => {
                // This copy may now have a place in some queue of its own, which must not stay here.
                let fresh = self.inner.clone();
                let polled = std::mem::replace(&mut self.inner, fresh);
                match self.core.refuses_unready(&request, &state) {
                    true => Phase::refused(&self.core, Reason::NotReady, request),
                    false => Phase::Parked { parked: Parked::new(&self.core, polled, request, state, true) },
                }
            }
            Obstacle::Failed(error) => Phase::failed(error, state),
        };
        ResponseFuture { phase }
    }
}

#[cfg(feature = "tonic")]
impl<S: tonic::server::NamedService, G> tonic::server::NamedService for Shed<S, G> {
    const NAME: &'static str = S::NAME;
}
