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

/// What the caller speaks, and so what kind of reply it can read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Protocol {
    Http,
    Grpc,
    GrpcWeb,
    GrpcWebText,
}

impl Protocol {
    #[inline]
    pub(crate) fn of(headers: &HeaderMap) -> Self {
        headers.get(CONTENT_TYPE).map_or(Self::Http, Self::named)
    }

    fn named(content_type: &HeaderValue) -> Self {
        if content_type == Self::Grpc.content_type() {
            return Self::Grpc;
        }
        let mut parts = content_type.as_bytes().split(|b| b"+;,".contains(b));
        let name = parts.next().unwrap_or_default().trim_ascii();
        [Self::Grpc, Self::GrpcWeb, Self::GrpcWebText]
            .into_iter()
            .find(|protocol| name.eq_ignore_ascii_case(protocol.content_type().as_bytes()))
            .unwrap_or(Self::Http)
    }

    fn content_type(self) -> &'static str {
        match self {
            Self::Http => "text/plain",
            Self::Grpc => "application/grpc",
            Self::GrpcWeb => "application/grpc-web",
            Self::GrpcWebText => "application/grpc-web-text",
        }
    }

    /// A trailers-only reply: status 200, with the gRPC status in the head and no body.
    pub(super) fn trailers_only(self, code: &'static str, message: &'static str) -> Response<Bytes> {
        let mut response = Response::new(Bytes::new());
        let headers = response.headers_mut();
        headers.insert(CONTENT_TYPE, HeaderValue::from_static(self.content_type()));
        headers.insert(STATUS, HeaderValue::from_static(code));
        headers.insert(MESSAGE, HeaderValue::from_static(message));
        response
    }

    pub(crate) fn is_server_error(code: &[u8]) -> bool {
        [UNKNOWN, DEADLINE_EXCEEDED, INTERNAL, UNAVAILABLE].map(str::as_bytes).contains(&code)
    }

    /// The gRPC status of a response that failed before its first message.
    #[inline]
    pub(crate) fn error_code(headers: &HeaderMap) -> Option<&[u8]> {
        headers.get(STATUS).map(HeaderValue::as_bytes).filter(|code| *code != b"0")
    }
}
