//! Request bodies that are still arriving.
//!
//! Layers accept any request body, even `()`, and hand the same type on. So this recognises the
//! types that servers pass, and leaves the others as they are.

/// Calls a function for each [`Known`] type, until it gives something.
macro_rules! for_known {
    ($function:ident($($argument:expr),*)) => {{
        let found = $function::<hyper::body::Incoming>($($argument),*);
        #[cfg(feature = "axum")]
        let found = found.or_else(|| $function::<axum::body::Body>($($argument),*));
        #[cfg(feature = "tonic")]
        let found = found.or_else(|| $function::<tonic::body::Body>($($argument),*));
        found
    }};
}

mod ahead;
mod copy;
mod discard;
mod end;
mod incoming;

pub(crate) use ahead::ReadAhead;
pub(crate) use copy::{Copier, copier};
pub(crate) use discard::discard;
pub(crate) use end::report_end;

use crate::http::Head;
use bytes::Bytes;
use http::header::{TRAILER, TRANSFER_ENCODING};
use http::{Method, Request};
use http_body::Body;
use http_body_util::{BodyExt, combinators::UnsyncBoxBody};
use std::any::Any;

pub(crate) type BoxError = Box<dyn std::error::Error + Send + Sync>;
type BoxBody = UnsyncBoxBody<Bytes, BoxError>;

/// A body type that can be read, and made again from another body.
trait Known: Body<Data = Bytes, Error: Into<BoxError>> + Unpin + Send + Sized + 'static {
    fn rebuild(body: BoxBody, has_trailers: bool) -> Self;

    /// Leaves an empty body in its place, if one can be made for nothing.
    fn take(&mut self) -> Option<Self> {
        None
    }

    /// Undoes the wrapping that `rebuild` gives to errors.
    fn cause(error: Self::Error) -> BoxError {
        error.into()
    }
}

impl Known for hyper::body::Incoming {
    fn rebuild(body: BoxBody, has_trailers: bool) -> Self {
        incoming::from_body(body, has_trailers)
    }
}

#[cfg(feature = "axum")]
impl Known for axum::body::Body {
    fn take(&mut self) -> Option<Self> {
        Some(std::mem::take(self))
    }

    fn rebuild(body: BoxBody, _: bool) -> Self {
        Self::new(body)
    }

    fn cause(error: axum::Error) -> BoxError {
        error.into_inner()
    }
}

#[cfg(feature = "tonic")]
impl Known for tonic::body::Body {
    fn take(&mut self) -> Option<Self> {
        Some(std::mem::take(self))
    }

    fn rebuild(body: BoxBody, _: bool) -> Self {
        Self::new(body)
    }
}

/// Whether some of the body may be yet to come. For an unknown type, the head must tell.
pub(crate) fn is_open<B: 'static>(request: &Request<B>) -> bool {
    fn is_open<K: Known>(body: &dyn Any) -> Option<bool> {
        body.downcast_ref::<K>().map(|body| !body.is_end_stream())
    }
    for_known!(is_open(request.body())).unwrap_or_else(|| match Head::of(request).content_length() {
        _ if copy::cloner::<B>().is_some() => false,
        Some(length) => length > 0,
        None if Head::of(request).is_http1() => request.headers().contains_key(TRANSFER_ENCODING),
        None => !matches!(*request.method(), Method::GET | Method::HEAD | Method::DELETE | Method::OPTIONS),
    })
}

/// Whether its type is known, and cheap enough to rebuild for every request.
pub(crate) fn is_cheap_to_wrap<B: 'static>(request: &Request<B>) -> bool {
    fn is<K: Known>(body: &dyn Any) -> Option<()> {
        body.is::<K>().then_some(())
    }
    for_known!(is(request.body())).is_some() && is::<hyper::body::Incoming>(request.body()).is_none()
}

/// A body of this type, if that is known.
fn wrap_body<B: 'static>(body: BoxBody) -> Option<B> {
    fn fill<K: Known>(made: &mut dyn Any, body: &mut Option<BoxBody>) -> Option<()> {
        let made = made.downcast_mut::<Option<K>>()?;
        *made = Some(K::rebuild(body.take()?, false));
        Some(())
    }
    let (mut made, mut body) = (None, Some(body));
    for_known!(fill(&mut made, &mut body));
    made
}

/// Wraps the body, if its type is known.
fn wrap<B: 'static>(
    request: Request<B>,
    has_trailers: bool,
    wrapper: impl FnOnce(BoxBody) -> BoxBody,
) -> Request<B> {
    fn wrap<K: Known>(
        body: &mut dyn Any,
        has_trailers: bool,
        wrapper: &mut Option<impl FnOnce(BoxBody) -> BoxBody>,
    ) -> Option<()> {
        let body = body.downcast_mut::<Option<K>>()?;
        *body =
            Some(K::rebuild(wrapper.take()?(body.take()?.map_err(K::cause).boxed_unsync()), has_trailers));
        Some(())
    }
    let (has_trailers, mut wrapper) =
        (has_trailers || request.headers().contains_key(TRAILER), Some(wrapper));
    request.map(|body| {
        let mut body = Some(body);
        for_known!(wrap(&mut body, has_trailers, &mut wrapper));
        body.expect("a body has one type, so it is wrapped once")
    })
}

/// Called once, when a request's body has all come. See [`Hold::upload_listener`](crate::Hold::upload_listener).
pub type UploadListener = Box<dyn FnOnce() + Send>;
