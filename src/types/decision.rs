use super::Reason;

/// A gate's answer to one request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
#[non_exhaustive]
pub enum Decision {
    /// Call the inner service.
    Admit,
    /// Keep the request until [`Hold::poll_wait`](crate::Hold::poll_wait) is ready, and then ask again.
    Wait,
    /// Answer with a refusal. The inner service is never called.
    Refuse(Reason),
}
