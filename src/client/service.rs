use super::ClientFuture;
use super::layer::{Event, Shared};
use super::retry::Retry;
use super::target::Target;
use crate::http::{Deadline, Dialect, Head, Refusals, deadline_headers, task_headers};
use crate::middleware::{ShedBody, current, task};
use crate::types::{Cohort, Priority, Reason};
use crate::util::clock::{self, YEAR};
use crate::util::{Local, Stripes, opaque_debug};
use http::{Request, Response};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::task::{Context, Poll};
use std::time::Duration;
use tokio::time::Instant;
use tower_service::Service;

/// The client `S`, as wrapped by a [`ClientLayer`](crate::ClientLayer).
pub struct ShedClient<S> {
    inner: S,
    shared: Local<Shared>,
    retries: u32,
    /// Its clones have it too.
    id: u64,
    /// Keeps every stripe of `shared` alive for the clones that are made for each call.
    _stripes: Option<Stripes<Shared>>,
}

opaque_debug!(ShedClient<S>);

impl<S> ShedClient<S> {
    pub(super) fn new(inner: S, shared: &Stripes<Shared>, retries: u32) -> Self {
        static MADE: AtomicU64 = AtomicU64::new(0);
        Self {
            inner,
            shared: shared.local(),
            retries,
            id: MADE.fetch_add(1, Relaxed),
            _stripes: Some(shared.clone()),
        }
    }
}

impl<S: Clone> Clone for ShedClient<S> {
    fn clone(&self) -> Self {
        Self { inner: self.inner.clone(), shared: self.shared.clone(), _stripes: None, ..*self }
    }
}

/// What is known of one call, for all its attempts.
#[derive(Debug)]
pub(super) struct Call {
    pub(super) shared: Local<Shared>,
    pub(super) target: Target,
    cohort: Cohort,
    /// The request's deadline, or the end of the call's own timeout if that is sooner.
    due: Option<Instant>,
    /// When it was made.
    since: f64,
}

impl Call {
    fn time_left(&self) -> Option<Duration> {
        self.due.map(|due| due.saturating_duration_since(Instant::now()))
    }

    /// Whether it could still be answered after a pause of so many seconds.
    pub(super) fn has_time_for(&self, pause: f64) -> bool {
        self.time_left().is_none_or(|left| left.as_secs_f64() > pause)
    }

    /// Tells the current request's layers that its destination's overload has taken the time until now.
    pub(super) fn note_queued(&self) {
        let now = clock::now();
        current::note(|notes| notes.add_downstream(self.since, now));
    }

    /// Gets an attempt ready, unless it is not to be sent.
    pub(super) fn prepare<B>(&self, request: &mut Request<B>) -> Result<(), Event> {
        let left = self.time_left();
        if left == Some(Duration::ZERO) {
            return Err(Event::Expired);
        }
        if !self.shared.destinations.sends(self.target, self.cohort) {
            return Err(Event::Throttled);
        }
        left.inspect(|&left| deadline_headers::write(left, request.headers_mut()));
        self.shared.count(Event::Sent);
        Ok(())
    }
}

impl<S, B, ResBody> Service<Request<B>> for ShedClient<S>
where
    S: Service<Request<B>, Response = Response<ResBody>> + Clone,
    B: 'static,
{
    type Response = Response<ShedBody<ResBody>>;
    type Error = S::Error;
    type Future = ClientFuture<S, B, ResBody>;

    fn poll_ready(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), S::Error>> {
        self.inner.poll_ready(cx)
    }

    fn call(&mut self, mut request: Request<B>) -> Self::Future {
        let (mut task, head) = (task::current(), Head::of(&request));
        task.class.tier = head.extensions.get::<Priority>().copied().unwrap_or(task.class.tier);
        let target = Target::of(&head, &task.class, self.id);
        let deadline =
            head.extensions.get::<Deadline>().copied().or(task.deadline).filter(|deadline| deadline.enforced);
        let own = (deadline.is_some() || self.retries > 0)
            .then(|| Some(Instant::now() + deadline_headers::own_timeout(&head)?.min(YEAR)));
        let call = Call {
            since: clock::now(),
            shared: self.shared.clone(),
            target,
            cohort: task.cohort.begun_if(task.begun.has(target.mark())),
            due: deadline.map(|deadline| deadline.at).into_iter().chain(own.flatten()).min(),
        };
        if let Err(event) = call.prepare(&mut request) {
            call.shared.count(event);
            if matches!(event, Event::Throttled) {
                call.note_queued();
            }
            if self.retries > 0 {
                current::note(|notes| notes.forbids_retry = true);
            }
            return ClientFuture::refused(refusal(event, &Head::of(&request)));
        }
        task_headers::write(task.class.tier, call.cohort, request.headers_mut());
        let (request, retry) = match self.retries {
            0 => (request, None),
            retries => Retry::new(self.inner.clone(), request, retries),
        };
        ClientFuture::sent(self.inner.call(request), call, retry)
    }
}

#[cold]
fn refusal<B>(event: Event, head: &Head<'_>) -> Response<ShedBody<B>> {
    match event {
        Event::Expired => Refusals::as_received(Reason::DeadlineExceeded, Dialect::for_deadline(head)),
        _ => Refusals::as_received(Reason::Throttled, Dialect::of(head)),
    }
    .map(ShedBody::bytes)
}
