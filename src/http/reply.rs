use super::head::items;
use super::{Dialect, grpc};
use crate::types::Reason;
use crate::types::setting::{or_panic, require, share};
use crate::util::opaque_debug;
use bytes::Bytes;
use http::header::{CACHE_CONTROL, RETRY_AFTER};
use http::{HeaderMap, HeaderName, HeaderValue, Response, StatusCode};
use std::sync::Arc;
use std::time::Duration;

const REASON: HeaderName = HeaderName::from_static("x-shed-reason");
const EXPIRED: HeaderName = HeaderName::from_static("x-deadline-exceeded");
const PUSHBACK: HeaderName = HeaderName::from_static("grpc-retry-pushback-ms");
const NO_STORE: HeaderValue = HeaderValue::from_static("no-store");
const TRUE: HeaderValue = HeaderValue::from_static("true");

/// The longest base for `Retry-After`.
const DAY: Duration = Duration::from_secs(24 * 3600);

type Respond = dyn Fn(Reason, Duration) -> Response<Bytes> + Send + Sync;

/// How a layer words its refusals.
///
/// The default is an empty 503 with `Retry-After`, `X-Shed-Reason` and `Cache-Control: no-store`.
/// gRPC and gRPC-web callers get a trailers-only UNAVAILABLE or DEADLINE_EXCEEDED.
///
/// ```
/// use http::{Response, StatusCode};
/// use tower_shed::{Refusals, ShedLayer};
///
/// let json = Refusals::new().respond_with(|reason, _retry_after| {
///     Response::builder()
///         .status(StatusCode::SERVICE_UNAVAILABLE)
///         .header("content-type", "application/json")
///         .body(format!(r#"{{"error":"{reason}"}}"#))
///         .unwrap()
/// });
/// let layer = ShedLayer::new().refusals(json);
/// ```
#[derive(Clone)]
#[must_use]
pub struct Refusals {
    status: StatusCode,
    optional_no_content: bool,
    retry_after: Option<u32>,
    jitter: f64,
    respond: Option<Arc<Respond>>,
    grpc_code: &'static str,
    grpc_pushback: Option<Duration>,
}

opaque_debug!(Refusals);

impl Default for Refusals {
    fn default() -> Self {
        Self {
            status: StatusCode::SERVICE_UNAVAILABLE,
            optional_no_content: false,
            retry_after: None,
            jitter: 0.5,
            respond: None,
            grpc_code: grpc::UNAVAILABLE,
            grpc_pushback: None,
        }
    }
}

impl Refusals {
    /// The default wording.
    pub fn new() -> Self {
        Self::default()
    }

    /// Answers with this status instead of 503. Beware of 408, on which Chromium resends unasked.
    ///
    /// # Panics
    /// Unless the status is 4xx or 5xx.
    #[track_caller]
    pub fn status(mut self, status: StatusCode) -> Self {
        let is_error = status.is_client_error() || status.is_server_error();
        self.status = or_panic(require("refusal status", status, is_error, "4xx or 5xx"));
        self
    }

    /// Answers `low_priority` refusals with an uncacheable 204, which a page can show as "nothing".
    pub fn optional_as_no_content(mut self) -> Self {
        self.optional_no_content = true;
        self
    }

    /// The least `Retry-After` for every reason, rounded up to whole seconds and to at least 1.
    ///
    /// # Panics
    /// If it is longer than a day.
    #[track_caller]
    pub fn retry_after(mut self, base: Duration) -> Self {
        let base = or_panic(require("retry_after", base, base <= DAY, "at most a day"));
        self.retry_after = Some((base.as_secs_f64().ceil() as u32).max(1));
        self
    }

    /// The greatest share added at random to `Retry-After`, so that a refused burst does not come
    /// back as a burst. The default is 0.5.
    ///
    /// # Panics
    /// Unless it is from 0 to 1.
    #[track_caller]
    pub fn jitter(mut self, jitter: f64) -> Self {
        self.jitter = or_panic(share("jitter", jitter));
        self
    }

    /// Builds the whole HTTP response, status included, from the reason and the `Retry-After`.
    ///
    /// The three standard headers are added where it lacks them. gRPC replies are not affected, and
    /// nor is `too_large` or a Connect caller's `deadline_exceeded`.
    pub fn respond_with<B: Into<Bytes>>(
        mut self,
        respond: impl Fn(Reason, Duration) -> Response<B> + Send + Sync + 'static,
    ) -> Self {
        self.respond = Some(Arc::new(move |reason, wait| respond(reason, wait).map(Into::into)));
        self
    }

    /// Gives gRPC callers RESOURCE_EXHAUSTED instead of UNAVAILABLE.
    pub fn grpc_resource_exhausted(mut self) -> Self {
        self.grpc_code = grpc::RESOURCE_EXHAUSTED;
        self
    }

    /// Sends `grpc-retry-pushback-ms` with this base, plus jitter.
    ///
    /// Keep it short: the client waits that long even when another replica is healthy.
    ///
    /// # Panics
    /// If it is longer than a day.
    #[track_caller]
    pub fn grpc_pushback(mut self, base: Duration) -> Self {
        self.grpc_pushback = Some(or_panic(require("grpc_pushback", base, base <= DAY, "at most a day")));
        self
    }

    fn jittered(&self, base: u32) -> u32 {
        base + fastrand::u32(..=(f64::from(base) * self.jitter) as u32)
    }

    pub(crate) fn render(&self, reason: Reason, dialect: Dialect) -> Response<Bytes> {
        let Some(usual) = reason.retry_after() else { return Self::too_large(dialect) };
        let wait = self.jittered(self.retry_after.unwrap_or(usual));
        let expired = reason == Reason::DeadlineExceeded;
        let mut response = match (dialect, &self.respond) {
            (Dialect::Http, _) if self.optional_no_content && reason == Reason::LowPriority => {
                empty(StatusCode::NO_CONTENT)
            }
            (Dialect::Http, Some(respond)) => respond(reason, Duration::from_secs(wait.into())),
            (Dialect::Http, None) => empty(self.status),
            (Dialect::Grpc(content_type), _) if !expired => {
                let mut response = grpc::trailers_only(content_type, self.grpc_code, reason.as_str());
                if let Some(base) = self.grpc_pushback {
                    let millis = self.jittered(base.as_millis() as u32);
                    response.headers_mut().insert(PUSHBACK, millis.into());
                }
                response
            }
            (dialect, _) => dialect.deadline_exceeded(self.status, reason.as_str()),
        };
        let headers = response.headers_mut();
        headers.entry(RETRY_AFTER).or_insert(wait.into());
        if expired {
            headers.insert(EXPIRED, TRUE);
        }
        with_reason(response, reason)
    }

    /// For a request that a bottleneck refuses. Its handler has started, so it has no reason.
    pub(crate) fn overloaded() -> Response<Bytes> {
        let mut response = Self::as_received(Reason::QueueFull, Dialect::Http);
        response.headers_mut().remove(REASON);
        response
    }

    /// As it would come from a server. It has no `Reason` among its extensions, which would let a handler pass it
    /// on as its own layer's.
    pub(crate) fn as_received(reason: Reason, dialect: Dialect) -> Response<Bytes> {
        let mut response = Self::default().render(reason, dialect);
        response.extensions_mut().clear();
        response
    }

    /// It is not an overload, so nothing in it invites a retry.
    fn too_large(dialect: Dialect) -> Response<Bytes> {
        let reason = Reason::TooLarge;
        let response = match dialect {
            Dialect::Grpc(content_type) => {
                grpc::trailers_only(content_type, grpc::RESOURCE_EXHAUSTED, reason.as_str())
            }
            _ => empty(StatusCode::PAYLOAD_TOO_LARGE),
        };
        with_reason(response, reason)
    }
}

fn with_reason(mut response: Response<Bytes>, reason: Reason) -> Response<Bytes> {
    response.headers_mut().entry(REASON).or_insert(HeaderValue::from_static(reason.as_str()));
    response.headers_mut().entry(CACHE_CONTROL).or_insert(NO_STORE);
    response.extensions_mut().insert(reason);
    response
}

/// The reply to a request whose deadline passed while it ran. It may have had effects, so this is
/// no refusal: it has no reason and invites no retry.
pub(crate) fn overran(dialect: Dialect) -> Response<Bytes> {
    let mut response =
        dialect.deadline_exceeded(StatusCode::GATEWAY_TIMEOUT, "deadline passed while running");
    response.headers_mut().insert(EXPIRED, TRUE);
    response.headers_mut().insert(CACHE_CONTROL, NO_STORE);
    response
}

/// It stays on a refusal that a handler relays, though the reason does not.
pub(crate) fn is_expired(headers: &HeaderMap) -> bool {
    headers.contains_key(EXPIRED)
}

/// Nothing if a response gives no reason, or else whether that is one of these.
pub(crate) fn has_reason<const N: usize>(headers: &HeaderMap, reasons: [Reason; N]) -> Option<bool> {
    let given = items(headers, &REASON).find(|item| !item.is_empty())?;
    Some(reasons.iter().any(|reason| given.eq_ignore_ascii_case(reason.as_str().as_bytes())))
}

/// The reason promises that no handler ran, so a handler may not pass on another service's.
#[inline]
pub(crate) fn remove_reason(headers: &mut HeaderMap) {
    // A pass over a few names costs less than hashing ours.
    if headers.keys().any(|name| name == REASON) {
        headers.remove(REASON);
    }
}

fn empty(status: StatusCode) -> Response<Bytes> {
    let mut response = Response::new(Bytes::new());
    *response.status_mut() = status;
    response
}
