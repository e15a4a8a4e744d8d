//! Who sends a request.

use super::Request;

/// The request header that carries a caller's key.
pub const TENANT_HEADER: &str = "x-tenant";

/// The classes of the tenants within their share, and of those beyond it.
pub const QUIET: &str = "quiet";
pub const FLOOD: &str = "flood";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Caller {
    /// Its requests carry no key.
    #[default]
    Nobody,
    Tenant(usize),
    /// Each request has a key that was never seen before.
    Fresh,
}

impl Caller {
    /// The value of [`TENANT_HEADER`] on one of its requests.
    pub(crate) fn key(self, request: &Request) -> Option<String> {
        match self {
            Self::Nobody => None,
            Self::Tenant(number) => Some(format!("tenant-{number}")),
            Self::Fresh => Some(format!("fresh-{}-{}-{}", request.source, request.serial, request.attempt)),
        }
    }
}
