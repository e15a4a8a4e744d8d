use super::current::Current;
use super::cutoff::{self, Cutoff};
use super::work::BodyWork;
use crate::connection::InRequest;
use crate::http::{grpc, remove_reason};
use crate::law::Outcome;
use crate::limit::Permit;
use crate::observe::Observer;
use crate::util::{Local, is_last, opaque_debug};
use bytes::{Buf, Bytes};
use http_body::{Body, Frame, SizeHint};
use pin_project_lite::pin_project;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use tokio::time::Instant;

pin_project! {
    /// The inner service's body, with the slot that it holds, or the body of a refusal.
    ///
    /// The slot is returned when the body ends, fails or is dropped.
    pub struct ShedBody<B> {
        #[pin]
        content: Content<B>,
        rest: Rest,
    }
}

/// What is left of a request after its response's head.
#[derive(Default)]
pub(super) struct Rest {
    pub(super) work: BodyWork,
    pub(super) current: Current,
    pub(super) held: Held,
    pub(super) _connection: Option<InRequest>,
}

impl Rest {
    /// Polls the inner service's body, as a piece of the request's work.
    #[inline]
    fn poll<B: Body>(&mut self, mut body: Pin<&mut B>, cx: &mut Context<'_>) -> Polled<B::Data, B::Error> {
        let Self { work, current, held, .. } = self;
        work.before_poll();
        let mut polled = {
            let _lent = current.lend(held.in_flight.as_ref());
            body.as_mut().poll_frame(cx)
        };
        if current.read_notes(|| held.observer()) {
            work.end(Outcome::Withdrawn);
        }
        let Poll::Ready(frame) = &mut polled else {
            work.after_pending(|| held.observer()?.adaptive.get().cloned());
            return Poll::Pending;
        };
        current.settle();
        let is_last = is_last(frame, &*body);
        work.after_frame(|| is_last.then(|| outcome(frame)));
        if is_last {
            (held.permit, held.in_flight, held.cutoff, *current) = Default::default();
            frame.iter_mut().flatten().filter_map(Frame::trailers_mut).for_each(remove_reason);
        }
        polled
    }
}

type Polled<D, E> = Poll<Option<Result<Frame<D>, E>>>;

/// How a body has ended, by its last frame.
fn outcome<D, E>(last: &Option<Result<Frame<D>, E>>) -> Outcome {
    match last {
        Some(Ok(frame)) if frame.trailers_ref().and_then(grpc::error_code).is_some() => Outcome::Failed,
        Some(Err(_)) => Outcome::Failed,
        _ => Outcome::Served,
    }
}

/// What a body gives back when it ends.
#[derive(Default)]
pub(super) struct Held {
    pub(super) permit: Option<Permit>,
    pub(super) in_flight: Option<Local<Observer>>,
    pub(super) cutoff: Option<Box<Cutoff>>,
}

impl Held {
    pub(super) fn observer(&self) -> Option<Local<Observer>> {
        self.in_flight.clone().or_else(|| self.cutoff.as_ref()?.observer())
    }

    /// The same, to be given back at this time at the latest.
    #[cold]
    pub(super) fn until(self, at: Instant) -> Self {
        Self { cutoff: Some(Box::new(Cutoff::new(at, self))), ..Self::default() }
    }
}

pin_project! {
    #[project = ContentProj]
    enum Content<B> {
        Inner { #[pin] body: B },
        Own { bytes: Option<Box<Bytes>> },
    }
}

opaque_debug!(ShedBody<B>);

impl<B> ShedBody<B> {
    pub(super) fn with(body: B, rest: Rest) -> Self {
        Self { content: Content::Inner { body }, rest }
    }

    pub(crate) fn new(body: B) -> Self {
        Self::with(body, Rest::default())
    }

    pub(crate) fn bytes(bytes: Bytes) -> Self {
        let bytes = (!bytes.is_empty()).then(|| Box::new(bytes));
        Self { content: Content::Own { bytes }, rest: Rest::default() }
    }
}

/// An empty body, for outer middleware that makes its own responses, such as CORS.
impl<B> Default for ShedBody<B> {
    fn default() -> Self {
        Self::bytes(Bytes::new())
    }
}

impl<B: Body<Error: 'static>> Body for ShedBody<B> {
    type Data = Bytes;
    type Error = B::Error;

    #[inline]
    fn poll_frame(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, B::Error>>> {
        let mut this = self.project();
        if this.rest.held.cutoff.take_if(|cutoff| cutoff.has_passed(cx)).is_some()
            && let Some(error) = cutoff::error()
        {
            this.content.set(Content::Own { bytes: None });
            *this.rest = Rest::default();
            return Poll::Ready(Some(Err(error)));
        }
        let body = match this.content.project() {
            ContentProj::Inner { body } => body,
            ContentProj::Own { bytes } => {
                return Poll::Ready(bytes.take().map(|bytes| Ok(Frame::data(*bytes))));
            }
        };
        let frame = ready!(this.rest.poll(body, cx));
        // For `Bytes`, which nearly every body yields, this copies nothing.
        let to_bytes = |mut data: B::Data| data.copy_to_bytes(data.remaining());
        Poll::Ready(frame.map(|frame| frame.map(|frame| frame.map_data(to_bytes))))
    }

    fn is_end_stream(&self) -> bool {
        match &self.content {
            Content::Inner { body } => body.is_end_stream(),
            Content::Own { bytes } => bytes.is_none(),
        }
    }

    fn size_hint(&self) -> SizeHint {
        match &self.content {
            Content::Inner { body } => body.size_hint(),
            Content::Own { bytes } => {
                SizeHint::with_exact(bytes.as_ref().map_or(0, |bytes| bytes.len() as u64))
            }
        }
    }
}
