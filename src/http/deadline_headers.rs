//! Reads and writes the headers that carry a deadline. Anything malformed reads as nothing.

use super::Head;
use crate::util::clock::YEAR;
use http::{HeaderMap, HeaderName, HeaderValue};
use std::io::{Cursor, Write};
use std::time::{Duration, SystemTime};

const EPOCH: &str = "x-deadline-ms";
const GRPC: &str = "grpc-timeout";
const CONNECT: &str = "connect-timeout-ms";
const ENVOY: &str = "x-envoy-expected-rq-timeout-ms";
pub(crate) const REQUEST_START: HeaderName = HeaderName::from_static("x-request-start");

/// No proxy holds a request this long, so an older stamp is in some other unit.
const OLDEST_START: Duration = Duration::from_secs(3600);

#[derive(Clone, Copy, Debug)]
pub(crate) enum Format {
    /// Milliseconds since the Unix epoch, where 0 is no deadline.
    Epoch,
    /// Milliseconds from now, where 0 is no deadline.
    Millis,
    /// Milliseconds from now, where 0 has passed.
    Connect,
    Grpc,
    /// Milliseconds from the end of the request's body, where 0 is no deadline.
    Envoy,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Limit {
    /// Time since the Unix epoch.
    At(Duration),
    Within(Duration),
    AfterUpload(Duration),
}

impl Format {
    pub(crate) fn of(name: &HeaderName) -> Option<Self> {
        match name.as_str() {
            EPOCH => Some(Self::Epoch),
            GRPC => Some(Self::Grpc),
            CONNECT => Some(Self::Connect),
            ENVOY => Some(Self::Envoy),
            _ => None,
        }
    }

    /// Whether one of several items is a piece of a time that was written with thousands separators.
    pub(crate) fn is_fragment(self, text: &[u8]) -> bool {
        matches!(self, Self::Epoch) && text.len() <= 3
    }

    pub(crate) fn parse(self, text: &[u8]) -> Option<Limit> {
        let millis = || number(text).map(Duration::from_millis);
        match self {
            Self::Epoch => millis().filter(|at| !at.is_zero()).map(Limit::At),
            Self::Millis => millis().filter(|within| !within.is_zero()).map(Limit::Within),
            Self::Envoy => millis().filter(|after| !after.is_zero()).map(Limit::AfterUpload),
            Self::Connect => millis().map(Limit::Within),
            Self::Grpc => {
                let (unit, digits) = text.split_last().filter(|(_, digits)| digits.len() <= 8)?;
                let (_, length) = GRPC_UNITS.into_iter().find(|(letter, _)| letter == unit)?;
                Some(Limit::Within(length * number(digits)? as u32))
            }
        }
    }
}

const GRPC_UNITS: [(u8, Duration); 6] = [
    (b'n', Duration::from_nanos(1)),
    (b'u', Duration::from_micros(1)),
    (b'm', Duration::from_millis(1)),
    (b'S', Duration::from_secs(1)),
    (b'M', Duration::from_secs(60)),
    (b'H', Duration::from_secs(3600)),
];

/// Saturates, so that a huge value means a long time.
pub(super) fn number(digits: &[u8]) -> Option<u64> {
    let push = |number: u64, digit: &u8| {
        digit.is_ascii_digit().then(|| number.saturating_mul(10).saturating_add((digit - b'0').into()))
    };
    digits.iter().try_fold(0, push).filter(|_| !digits.is_empty())
}

pub(crate) fn unix_now() -> Duration {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()
}

/// How long ago a proxy received the request. Proxies differ in the unit, which the size gives away.
pub(crate) fn since_start(text: &[u8], now: Duration) -> Option<Duration> {
    let stamp = text.strip_prefix(b"t=").or(text.strip_prefix(b"T=")).unwrap_or(text);
    let stamp: f64 = std::str::from_utf8(stamp).ok()?.trim().parse().ok()?;
    let seconds = [1.0, 1e3, 1e6, 1e9]
        .into_iter()
        .map(|per_second| stamp / per_second)
        .find(|&seconds| seconds < 1e11)?;
    Some(now.saturating_sub(Duration::try_from_secs_f64(seconds).ok()?)).filter(|&since| since < OLDEST_START)
}

/// The timeout that an outgoing call has been given by itself, as by tonic's `set_timeout`.
pub(crate) fn own_timeout(head: &Head<'_>) -> Option<Duration> {
    let timeouts = head
        .headers
        .iter()
        .filter_map(|(name, value)| Format::of(name)?.parse(value.as_bytes().trim_ascii()));
    timeouts.filter_map(|limit| if let Limit::Within(time) = limit { Some(time) } else { None }).min()
}

/// A value of at most 20 bytes, in one allocation.
fn value(text: std::fmt::Arguments<'_>) -> Option<HeaderValue> {
    let mut buffer = Cursor::new([0; 20]);
    buffer.write_fmt(text).ok()?;
    HeaderValue::from_bytes(&buffer.get_ref()[..buffer.position() as usize]).ok()
}

pub(crate) fn write(left: Duration, headers: &mut HeaderMap) {
    let left = left.min(YEAR);
    value(format_args!("{}", (unix_now() + left).as_millis()))
        .map(|at| headers.insert(const { HeaderName::from_static(EPOCH) }, at));
    let mut counts =
        GRPC_UNITS.into_iter().map(|(letter, unit)| (left.as_nanos() / unit.as_nanos(), char::from(letter)));
    let timeout = counts.find(|&(count, _)| count < 100_000_000);
    timeout
        .and_then(|(count, unit)| value(format_args!("{count}{unit}")))
        .map(|timeout| headers.insert(const { HeaderName::from_static(GRPC) }, timeout));
    // A proxy forwards its caller's headers, and these would now promise too much.
    for name in [CONNECT, ENVOY] {
        if headers.contains_key(name) {
            headers.insert(name, (left.as_millis() as u64).max(1).into());
        }
    }
    // The time since then has been taken off already.
    headers.remove(REQUEST_START);
}
