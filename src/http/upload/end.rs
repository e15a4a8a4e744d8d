//! Tells when a handler has read a request's body to its end, or has dropped it.

use super::{BoxBody, BoxError, Known, UploadListener};
use bytes::Bytes;
use http::Request;
use http_body::{Body, Frame, SizeHint};
use http_body_util::BodyExt;
use std::any::Any;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

/// Says whether it can, which is if the body is [cheap to wrap](super::is_cheap_to_wrap).
#[cold]
pub(crate) fn report_end<B: 'static>(request: &mut Request<B>, listener: UploadListener) -> bool {
    fn watch<K: Known>(body: &mut dyn Any, listener: &mut Option<UploadListener>) -> Option<()> {
        let place = body.downcast_mut::<K>()?;
        let body = place.take()?.map_err(K::cause).boxed_unsync();
        *place = K::rebuild(Watched { body, listener: listener.take() }.boxed_unsync(), false);
        Some(())
    }
    let mut listener = Some(listener);
    for_known!(watch(request.body_mut(), &mut listener)).is_some()
}

struct Watched {
    body: BoxBody,
    listener: Option<UploadListener>,
}

impl Watched {
    fn report(&mut self) {
        self.listener.take().into_iter().for_each(|listener| listener());
    }
}

impl Drop for Watched {
    fn drop(&mut self) {
        self.report();
    }
}

impl Body for Watched {
    type Data = Bytes;
    type Error = BoxError;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, BoxError>>> {
        let frame = ready!(Pin::new(&mut self.body).poll_frame(cx));
        if crate::util::is_last(&frame, &self.body) {
            self.report();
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
