use http::{Extensions, HeaderMap, HeaderName, HeaderValue};

pub(crate) const DEGRADED: HeaderName = HeaderName::from_static("x-degraded");

/// Whether the handler should do less for this request.
///
/// [`PriorityLayer`](crate::PriorityLayer) sets it under pressure, and the response then says
/// `X-Degraded: true`. With the `axum` feature it is an extractor.
///
/// ```
/// use tower_shed::Degraded;
///
/// async fn product(Degraded(degraded): Degraded) -> &'static str {
///     if degraded { "the product" } else { "the product, and its reviews" }
/// }
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Degraded(pub bool);

impl Degraded {
    /// Reads it from a request's extensions.
    pub fn of(extensions: &Extensions) -> Self {
        extensions.get().copied().unwrap_or_default()
    }
}

#[cfg(feature = "axum")]
impl<S: Sync> axum::extract::FromRequestParts<S> for Degraded {
    type Rejection = std::convert::Infallible;

    async fn from_request_parts(parts: &mut http::request::Parts, _: &S) -> Result<Self, Self::Rejection> {
        Ok(Self::of(&parts.extensions))
    }
}

pub(crate) fn mark_degraded(headers: &mut HeaderMap) {
    headers.insert(DEGRADED, HeaderValue::from_static("true"));
}
