//! Tells when a handler has read a request's body to its end.

use super::{BoxBody, BoxError, wrap};
use bytes::Bytes;
use http::Request;
use http_body::{Body, Frame, SizeHint};
use http_body_util::BodyExt;
use std::any::TypeId;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use tokio::sync::oneshot::Sender;
use tokio::time::Instant;

/// Sends nothing if the body's type is unknown, or is hyper's, which is too dear to rebuild for
/// every request.
#[cold]
pub(crate) fn report_end<B: 'static>(request: Request<B>, sender: Sender<Instant>) -> Request<B> {
    if TypeId::of::<B>() == TypeId::of::<hyper::body::Incoming>() {
        return request;
    }
    wrap(request, |body| Watched { body, sender: Some(sender) }.boxed_unsync())
}

struct Watched {
    body: BoxBody,
    sender: Option<Sender<Instant>>,
}

impl Body for Watched {
    type Data = Bytes;
    type Error = BoxError;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, BoxError>>> {
        let frame = ready!(Pin::new(&mut self.body).poll_frame(cx));
        if crate::util::is_last(&frame, &self.body)
            && let Some(sender) = self.sender.take()
        {
            let _ = sender.send(Instant::now());
        }
        Poll::Ready(frame)
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}
