use crate::http::Refusals;
use crate::middleware::current;
use crate::observe::Named;
use crate::types::Reason;
use std::fmt;

/// A bottleneck could not serve this request within its patience.
///
/// With the `axum` feature it is a response: a 503 with `Retry-After`. With `tonic` it converts to the
/// status UNAVAILABLE. The handler has started, so neither carries `X-Shed-Reason`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Overloaded {
    name: &'static str,
}

impl Overloaded {
    /// Counts a refusal, at the bottleneck and in the layers around the current request.
    pub(super) fn at(named: &Named, reason: Reason) -> Self {
        named.refused(reason);
        current::note(|notes| (notes.met_queue, notes.is_overloaded) = (true, true));
        Self { name: named.name }
    }

    /// The name of the bottleneck. Clients are not told it.
    pub fn bottleneck(&self) -> &'static str {
        self.name
    }

    /// The 503, for any body type.
    pub fn response<B: Default>(&self) -> http::Response<B> {
        Refusals::overloaded().map(|_| B::default())
    }
}

impl fmt::Display for Overloaded {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{}` is overloaded", self.name)
    }
}

impl std::error::Error for Overloaded {}

#[cfg(feature = "axum")]
impl axum::response::IntoResponse for Overloaded {
    fn into_response(self) -> axum::response::Response {
        self.response()
    }
}

#[cfg(feature = "tonic")]
impl From<Overloaded> for tonic::Status {
    fn from(_: Overloaded) -> Self {
        Self::unavailable(crate::http::grpc::OVERLOADED)
    }
}
