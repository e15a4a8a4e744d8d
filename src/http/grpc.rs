//! gRPC's statuses, and its reply without a message.

use super::dialect;
use bytes::Bytes;
use http::header::CONTENT_TYPE;
use http::{HeaderMap, HeaderName, HeaderValue, Response};

const UNKNOWN: &str = "2";
pub(super) const DEADLINE_EXCEEDED: &str = "4";
pub(super) const RESOURCE_EXHAUSTED: &str = "8";
const INTERNAL: &str = "13";
pub(super) const UNAVAILABLE: &str = "14";

const STATUS: HeaderName = HeaderName::from_static("grpc-status");
const MESSAGE: HeaderName = HeaderName::from_static("grpc-message");

/// Whether the content type is that of gRPC or gRPC-web.
pub(crate) fn is_grpc(headers: &HeaderMap) -> bool {
    dialect::framing(headers).is_some_and(|(name, _)| name != dialect::CONNECT)
}

/// A trailers-only reply: status 200, with the gRPC status in the head and no body.
pub(super) fn trailers_only(
    content_type: HeaderValue,
    code: &'static str,
    message: &'static str,
) -> Response<Bytes> {
    let mut response = Response::new(Bytes::new());
    let headers = response.headers_mut();
    headers.insert(CONTENT_TYPE, content_type);
    headers.insert(STATUS, HeaderValue::from_static(code));
    headers.insert(MESSAGE, HeaderValue::from_static(message));
    response
}

/// The message with which a bottleneck's refusal is UNAVAILABLE.
pub(crate) const OVERLOADED: &str = "overloaded";

pub(crate) fn is_overloaded(headers: &HeaderMap) -> bool {
    error_code(headers) == Some(UNAVAILABLE.as_bytes())
        && headers.get(MESSAGE).is_some_and(|message| message == OVERLOADED)
}

pub(crate) fn is_server_error(code: &[u8]) -> bool {
    [UNKNOWN, DEADLINE_EXCEEDED, INTERNAL, UNAVAILABLE].map(str::as_bytes).contains(&code)
}

/// The gRPC status of a response that failed before its first message.
pub(crate) fn error_code(headers: &HeaderMap) -> Option<&[u8]> {
    headers.get(STATUS).map(HeaderValue::as_bytes).filter(|code| *code != b"0")
}
