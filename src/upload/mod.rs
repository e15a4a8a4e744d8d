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
mod discard;
mod end;
mod incoming;

pub(crate) use ahead::ReadAhead;
pub(crate) use discard::discard;
pub(crate) use end::report_end;

use bytes::Bytes;
use http::header::{CONTENT_LENGTH, TRANSFER_ENCODING};
use http::{Method, Request, Version};
use http_body::Body;
use http_body_util::{BodyExt, combinators::UnsyncBoxBody};
use std::any::Any;

pub(crate) type BoxError = Box<dyn std::error::Error + Send + Sync>;
type BoxBody = UnsyncBoxBody<Bytes, BoxError>;

/// A body type that can be read, and made again from another body.
trait Known: Body<Data = Bytes, Error: Into<BoxError>> + Unpin + Send + Sized + 'static {
    fn rebuild(body: BoxBody) -> Self;

    /// Undoes the wrapping that `rebuild` gives to errors.
    fn cause(error: Self::Error) -> BoxError {
        error.into()
    }
}

impl Known for hyper::body::Incoming {
    fn rebuild(body: BoxBody) -> Self {
        incoming::from_body(body)
    }
}

#[cfg(feature = "axum")]
impl Known for axum::body::Body {
    fn rebuild(body: BoxBody) -> Self {
        Self::new(body)
    }

    fn cause(error: axum::Error) -> BoxError {
        error.into_inner()
    }
}

#[cfg(feature = "tonic")]
impl Known for tonic::body::Body {
    fn rebuild(body: BoxBody) -> Self {
        Self::new(body)
    }
}

/// Whether some of the body may be yet to come. For an unknown type, the head must tell.
#[inline]
pub(crate) fn is_open<B: 'static>(request: &Request<B>) -> bool {
    fn is_open<K: Known>(body: &dyn Any) -> Option<bool> {
        body.downcast_ref::<K>().map(|body| !body.is_end_stream())
    }
    for_known!(is_open(request.body())).unwrap_or_else(|| match declared_length(request) {
        Some(length) => length > 0,
        None if request.version() <= Version::HTTP_11 => request.headers().contains_key(TRANSFER_ENCODING),
        None => !matches!(*request.method(), Method::GET | Method::HEAD | Method::DELETE | Method::OPTIONS),
    })
}

fn declared_length<B>(request: &Request<B>) -> Option<usize> {
    request.headers().get(CONTENT_LENGTH)?.to_str().ok()?.trim().parse().ok()
}

/// Wraps the body, if its type is known.
fn wrap<B: 'static>(request: Request<B>, wrapper: impl FnOnce(BoxBody) -> BoxBody) -> Request<B> {
    fn wrap<K: Known>(body: &mut dyn Any, wrapper: &mut dyn FnMut(BoxBody) -> Option<BoxBody>) -> Option<()> {
        let body = body.downcast_mut::<Option<K>>()?;
        *body = wrapper(body.take()?.map_err(K::cause).boxed_unsync()).map(K::rebuild);
        Some(())
    }
    let mut wrapper = Some(wrapper);
    request.map(|body| {
        let mut body = Some(body);
        for_known!(wrap(&mut body, &mut |body| wrapper.take().map(|wrapper| wrapper(body))));
        body.expect("a body has one type, so it is wrapped once")
    })
}
