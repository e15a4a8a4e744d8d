use super::Head;
use super::deadline_headers as headers;
use http::{Extensions, HeaderMap};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;
use tokio::time::Instant;

/// When the caller stops waiting.
///
/// [`DeadlineLayer`](crate::DeadlineLayer) puts it in the extensions of each request that has one.
/// With the `axum` feature, `Option<Deadline>` is an extractor.
///
/// ```
/// use tower_shed::Deadline;
///
/// async fn handler(deadline: Option<Deadline>) {
///     let mut outgoing = http::Request::new(());
///     if let Some(deadline) = deadline {
///         deadline.pass_on(outgoing.headers_mut());
///     }
/// }
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Deadline {
    pub(crate) at: Instant,
    /// Not so when its layer only observes.
    pub(crate) enforced: bool,
    /// When the response's body must have ended.
    pub(crate) body: Option<Instant>,
}

impl Deadline {
    /// The time left, which is zero once it has passed.
    pub fn remaining(&self) -> Duration {
        self.at.saturating_duration_since(Instant::now())
    }

    /// Writes the time left onto an outgoing request, as `x-deadline-ms` and `grpc-timeout`.
    ///
    /// Connect's and Envoy's headers are brought up to date if they are there.
    pub fn pass_on(&self, headers: &mut HeaderMap) {
        headers::write(self.remaining(), headers);
    }

    /// The time left, if it is enforced.
    pub(crate) fn seconds_left(&self) -> Option<f64> {
        self.enforced.then(|| self.remaining().as_secs_f64())
    }

    /// Whether a request has a deadline that is enforced and has passed.
    pub(crate) fn binds(head: &Head<'_>) -> bool {
        head.extensions
            .get::<Self>()
            .is_some_and(|deadline| deadline.enforced && deadline.remaining().is_zero())
    }
}

#[cfg(feature = "axum")]
impl<S: Sync> axum::extract::OptionalFromRequestParts<S> for Deadline {
    type Rejection = std::convert::Infallible;

    async fn from_request_parts(
        parts: &mut http::request::Parts,
        _: &S,
    ) -> Result<Option<Self>, Self::Rejection> {
        Ok(parts.extensions.get().copied())
    }
}

/// When a request that had to wait arrived, so that a deadline layer further in counts the wait.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Arrived(pub(crate) Instant);

impl Arrived {
    pub(crate) fn now() -> Self {
        Self(Instant::now())
    }

    pub(crate) fn seconds_ago(&self) -> f64 {
        self.0.elapsed().as_secs_f64()
    }
}

/// When a response's body must have ended. Layers inside the one that set it find it in the
/// request's [`Deadline`], and layers outside find it in the response's extensions.
#[derive(Clone, Copy, Debug)]
pub(crate) struct BodyDeadline(pub(crate) Instant);

/// Some layer of this process sets them. Until then no request pays for looking.
static IN_USE: AtomicBool = AtomicBool::new(false);

impl BodyDeadline {
    pub(crate) fn note_use() {
        IN_USE.store(true, Relaxed);
    }

    /// That of a layer further in, which knew of the request's `own`, or else that.
    #[inline]
    pub(crate) fn of_response(own: Option<Self>, extensions: &mut Extensions) -> Option<Self> {
        match own {
            Some(own) => Some(*extensions.get_or_insert(own)),
            None => IN_USE.load(Relaxed).then(|| extensions.get().copied())?,
        }
    }
}
