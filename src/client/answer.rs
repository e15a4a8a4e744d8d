//! What a response says about its destination's load, and about trying again.

use crate::http::{grpc, has_reason, is_expired, task_headers};
use crate::types::Reason;
use http::header::RETRY_AFTER;
use http::{Response, StatusCode};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Answer {
    /// Anything that is not about load, errors included.
    Accepted,
    /// No handler ran.
    Refused,
    /// It was told to come back later, and a handler may have run.
    Overloaded,
}

impl Answer {
    pub(super) fn of_error<B>(response: &Response<B>) -> Self {
        let headers = response.headers();
        if is_expired(headers) {
            return Self::Accepted;
        }
        let is_busy =
            response.status() == StatusCode::SERVICE_UNAVAILABLE && headers.contains_key(RETRY_AFTER);
        match has_reason(headers, [Reason::DeadlineExceeded, Reason::TooLarge]) {
            Some(false) => Self::Refused,
            None if is_busy || grpc::is_overloaded(headers) => Self::Overloaded,
            _ => Self::Accepted,
        }
    }

    /// Whether sending the request again is safe, and might help.
    pub(super) fn invites_retry<B>(self, response: &Response<B>, is_idempotent: bool) -> bool {
        (self == Self::Refused || self == Self::Overloaded && is_idempotent)
            && !task_headers::forbids_retry(response.headers())
    }
}

/// Whether it may be one. A refusal can have any status but 200, where it is gRPC's.
pub(super) fn is_error<B>(response: &Response<B>) -> bool {
    response.status() != StatusCode::OK || grpc::error_code(response.headers()).is_some()
}
