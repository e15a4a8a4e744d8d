use super::Head;
use super::grpc::is_grpc;
use crate::types::setting::{self, or_panic};
use http::Method;

const USUAL: [&str; 12] = [
    "/health",
    "/healthz",
    "/live",
    "/livez",
    "/ready",
    "/readyz",
    "/startupz",
    "/health/live",
    "/health/ready",
    "/metrics",
    "/grpc.health.v1.Health/Check",
    "/grpc.health.v1.Health/Watch",
];
const READINESS: [&str; 4] = ["/ready", "/readyz", "/health/ready", "/grpc.health.v1.Health/Check"];

/// The paths that are never shed, because a killed or blind replica makes overload worse.
///
/// A probe is a GET, a HEAD or a gRPC call on exactly one of these paths. The default list is
/// `/health`, `/healthz`, `/live`, `/livez`, `/ready`, `/readyz`, `/startupz`, `/health/live`,
/// `/health/ready`, `/metrics`, and gRPC health's `Check` and `Watch`.
///
/// ```
/// use tower_shed::{Probes, ShedLayer};
///
/// let extended = ShedLayer::new().probes(Probes::new().path("/status"));
/// let replaced = ShedLayer::new().probes(Probes::none().path("/status"));
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Probes {
    paths: Vec<Box<str>>,
    /// Those of them that ask for readiness, besides the usual ones.
    readiness: Vec<Box<str>>,
    /// Bit `n` is set if some path has that signature, which rules out most requests at a glance.
    signatures: u64,
}

impl Default for Probes {
    fn default() -> Self {
        USUAL.into_iter().fold(Self::none(), Self::path)
    }
}

fn signature(path: &str) -> u64 {
    1 << ((path.len() * 11 + usize::from(path.bytes().next_back().unwrap_or(0))) % 64)
}

/// Whether it is of the form `/package.Service/Method`.
fn is_grpc_method(path: &str) -> bool {
    path[1..].split_once('/').is_some_and(|(service, method)| service.contains('.') && !method.contains('/'))
}

impl Probes {
    /// The default list.
    pub fn new() -> Self {
        Self::default()
    }

    /// An empty list.
    pub fn none() -> Self {
        Self { paths: Vec::new(), readiness: Vec::new(), signatures: 0 }
    }

    /// Adds a path.
    ///
    /// # Panics
    /// Unless it is a literal path that starts with `/`.
    #[track_caller]
    pub fn path(mut self, path: &str) -> Self {
        self.signatures |= signature(or_panic(setting::path("probe path", path)));
        self.paths.push(path.into());
        self
    }

    /// Adds a path that fails once the layer is a [lame duck](crate::Handle::lame_duck). `/ready`,
    /// `/readyz`, `/health/ready` and gRPC health's `Check` do so already.
    ///
    /// # Panics
    /// Unless it is a literal path that starts with `/`.
    #[track_caller]
    pub fn readiness(mut self, path: &str) -> Self {
        self.readiness.push(path.into());
        self.path(path)
    }

    /// Whether a probe asks for readiness.
    pub(crate) fn is_readiness(&self, head: &Head<'_>) -> bool {
        READINESS.contains(&head.path()) || self.readiness.iter().any(|path| **path == *head.path())
    }

    #[inline]
    pub(crate) fn matches(&self, head: &Head<'_>) -> bool {
        let path = head.path();
        self.signatures & signature(path) != 0 && self.has(path, head)
    }

    fn has(&self, path: &str, head: &Head<'_>) -> bool {
        self.paths.iter().any(|probe| **probe == *path)
            && match *head.method {
                Method::GET | Method::HEAD => true,
                Method::POST => is_grpc_method(path) && is_grpc(head.headers),
                _ => false,
            }
    }

    /// Whether layers further in know this probe without being told.
    pub(crate) fn is_usual(head: &Head<'_>) -> bool {
        USUAL.contains(&head.path())
    }
}
