//! Settings that can change while serving, and the checks that every setting passes.

use std::fmt;
use std::time::Duration;

/// A change to a running layer, for [`Handle::set`](crate::Handle::set).
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Setting<'a> {
    /// The fixed concurrency limit. Lowering it never cancels running work.
    Limit(usize),
    /// The adaptive limit's ceiling on requests that await a response head.
    Ceiling(usize),
    /// The longest that a request waits in a `ShedLayer`'s queues.
    MaxWait(Duration),
    /// The share of the CPU allowance at which use is held.
    CpuThreshold(f64),
    /// The share of its capacity at which a gauge begins refusals. A gauge is named by its reason,
    /// such as `queue_depth` or `memory_pressure`.
    GaugeThreshold(&'a str, f64),
    /// The pressure above which important requests are degraded.
    DegradeAbove(f64),
    /// The pressure above which optional requests are refused.
    RefuseOptionalAbove(f64),
}

impl Setting<'_> {
    pub(crate) fn check(self) -> Result<Self, SettingError> {
        match self {
            Self::Limit(limit) => at_least_one("limit", limit).map(drop),
            Self::Ceiling(ceiling) => at_least_one("ceiling", ceiling).map(drop),
            Self::MaxWait(wait) => not_zero("max_wait", wait).map(drop),
            Self::CpuThreshold(value) => positive_share("CPU threshold", value).map(drop),
            Self::GaugeThreshold(_, value) => share("gauge threshold", value).map(drop),
            Self::DegradeAbove(value) => share("degrade_above", value).map(drop),
            Self::RefuseOptionalAbove(value) => share("refuse_optional_above", value).map(drop),
        }
        .map(|()| self)
    }
}

/// A setting was impossible, or the layer has no part that it applies to.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SettingError(pub(crate) String);

impl fmt::Display for SettingError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "tower-shed: {}", self.0)
    }
}

impl std::error::Error for SettingError {}

type Checked<T> = Result<T, SettingError>;

pub(crate) fn require<T: fmt::Debug>(name: &str, value: T, valid: bool, rule: &str) -> Checked<T> {
    match valid {
        true => Ok(value),
        false => Err(SettingError(format!("{name} must be {rule}, but is {value:?}"))),
    }
}

pub(crate) fn share(name: &str, value: f64) -> Checked<f64> {
    require(name, value, (0.0..=1.0).contains(&value), "a share from 0 to 1")
}

pub(super) fn positive_share(name: &str, value: f64) -> Checked<f64> {
    positive(name, value).and(share(name, value))
}

pub(crate) fn positive(name: &str, value: f64) -> Checked<f64> {
    require(name, value, value > 0.0 && value.is_finite(), "finite and above 0")
}

pub(crate) fn not_zero(name: &str, time: Duration) -> Checked<Duration> {
    require(name, time, !time.is_zero(), "above zero")
}

pub(crate) fn at_least_one(name: &str, value: usize) -> Checked<usize> {
    require(name, value, value > 0, "at least 1")
}

pub(crate) fn path<'a>(name: &str, path: &'a str) -> Checked<&'a str> {
    let valid = path.starts_with('/') && !path.contains(['?', '#', '{', '*', ' ']);
    require(name, path, valid, "a literal path that starts with `/`, with no query or wildcard")
}

pub(crate) fn header(name: &str, header: &str) -> Checked<http::HeaderName> {
    header.parse().map_err(|_| SettingError(format!("{name} must be a header name, but is {header:?}")))
}

/// Constructors and setters take constants, so there a bad one is a bug to stop on.
#[track_caller]
pub(crate) fn or_panic<T>(checked: Checked<T>) -> T {
    match checked {
        Ok(value) => value,
        Err(error) => panic!("{error}"),
    }
}
