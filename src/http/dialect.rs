//! What a caller speaks, and so what kind of reply it can read.

use super::{Head, grpc};
use crate::types::reason::is_plain_byte;
use bytes::Bytes;
use http::header::CONTENT_TYPE;
use http::{HeaderMap, HeaderValue, Response, StatusCode};

const GRPC: &str = "application/grpc";
pub(super) const CONNECT: &str = "application/connect";
/// The content types whose bodies are framed messages.
const FRAMINGS: [&str; 4] = [GRPC, "application/grpc-web", "application/grpc-web-text", CONNECT];
/// Marks the frame that ends a Connect stream.
const END_STREAM: u8 = 2;

/// Each framed kind has the content type to answer with.
#[derive(Clone, Debug)]
pub(crate) enum Dialect {
    Http,
    Grpc(HeaderValue),
    ConnectUnary,
    ConnectStream(HeaderValue),
}

/// The content type, if it is one of the framings, and what follows its `+`.
pub(super) fn framing(headers: &HeaderMap) -> Option<(&'static str, &[u8])> {
    let content_type = headers.get(CONTENT_TYPE)?.as_bytes();
    if content_type == GRPC.as_bytes() {
        return Some((GRPC, b""));
    }
    let media_type = content_type.split(|byte| b";,".contains(byte)).next()?;
    let mut parts = media_type.splitn(2, |&byte| byte == b'+').map(<[u8]>::trim_ascii);
    let name = parts.next()?;
    let name = FRAMINGS.into_iter().find(|known| name.eq_ignore_ascii_case(known.as_bytes()))?;
    Some((name, parts.next().unwrap_or_default()))
}

/// The subtype names the caller's codec, and some clients reject a reply with another.
fn content_type(name: &'static str, subtype: &[u8]) -> HeaderValue {
    let is_plain = !subtype.is_empty() && subtype.iter().all(|&byte| is_plain_byte(byte));
    let whole = is_plain.then(|| [name.as_bytes(), b"+", &subtype.to_ascii_lowercase()].concat());
    whole.and_then(|whole| whole.try_into().ok()).unwrap_or(HeaderValue::from_static(name))
}

impl Dialect {
    /// For a refusal other than a deadline's. Connect's callers read that rightly from its status.
    pub(crate) fn of(head: &Head<'_>) -> Self {
        match framing(head.headers) {
            Some((name, subtype)) if name != CONNECT => Self::Grpc(content_type(name, subtype)),
            _ => Self::Http,
        }
    }

    /// For telling that a deadline has passed.
    pub(crate) fn for_deadline(head: &Head<'_>) -> Self {
        let is_connect = || {
            head.headers
                .keys()
                .any(|name| matches!(name.as_str(), "connect-protocol-version" | "connect-timeout-ms"))
                || head.uri.query().is_some_and(|query| query.split('&').any(|pair| pair == "connect=v1"))
        };
        match framing(head.headers) {
            Some((CONNECT, subtype)) => Self::ConnectStream(content_type(CONNECT, subtype)),
            None if is_connect() => Self::ConnectUnary,
            _ => Self::of(head),
        }
    }

    /// Says that the deadline has passed, with this `status` where the dialect leaves that open. The
    /// `message` needs no escaping.
    pub(super) fn deadline_exceeded(self, status: StatusCode, message: &'static str) -> Response<Bytes> {
        let error = || format!(r#"{{"code":"deadline_exceeded","message":"{message}"}}"#);
        let (status, content_type, body) = match self {
            Self::Http => (status, None, Vec::new()),
            Self::Grpc(content_type) => {
                return grpc::trailers_only(content_type, grpc::DEADLINE_EXCEEDED, message);
            }
            Self::ConnectUnary => {
                (status, Some(HeaderValue::from_static("application/json")), error().into())
            }
            Self::ConnectStream(content_type) => {
                let end = format!(r#"{{"error":{}}}"#, error());
                let frame = [&[END_STREAM][..], &(end.len() as u32).to_be_bytes(), end.as_bytes()].concat();
                (StatusCode::OK, Some(content_type), frame)
            }
        };
        let mut response = Response::new(body.into());
        *response.status_mut() = status;
        content_type.map(|value| response.headers_mut().insert(CONTENT_TYPE, value));
        response
    }
}
