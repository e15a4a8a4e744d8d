mod headers;
mod stamp;

pub(crate) use stamp::Arrived;
pub use stamp::Deadline;

use crate::refusal::{Protocol, overran};
use crate::setting::{self, not_zero, or_panic};
use crate::util::clock::YEAR;
use crate::{Arrival, Decision, Gate, GateLayer, Head, Hold, Reason};
use bytes::Bytes;
use headers::{Format, Limit};
use http::{Extensions, HeaderName, Response};
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;
use tokio::time::{Instant, Sleep, sleep_until};

/// Does no work for a caller that has stopped waiting.
///
/// It reads `x-deadline-ms` (Unix epoch milliseconds) and the relative `grpc-timeout`,
/// `connect-timeout-ms` and `x-envoy-expected-rq-timeout-ms`. The earliest wins, and a malformed
/// one is ignored.
///
/// A request that expires before its handler starts is refused with `deadline_exceeded`. One that
/// expires before its response head is cancelled and answered 504, since it may have had effects.
/// Any caller can provoke those with a short deadline.
///
/// ```
/// use axum::{Router, routing::get};
/// use std::time::Duration;
/// use tower_shed::DeadlineLayer;
///
/// let app: Router = Router::new()
///     .route("/", get(|| async { "hello" }))
///     .layer(DeadlineLayer::new().default_budget(Duration::from_secs(10)));
/// ```
pub type DeadlineLayer = GateLayer<DeadlineGate>;

/// The gate of [`DeadlineLayer`].
#[derive(Clone, Debug, Default)]
pub struct DeadlineGate {
    default_budget: Option<Duration>,
    max_budget: Option<Duration>,
    skew: Duration,
    count_proxy_wait: bool,
    more_headers: Vec<(HeaderName, Format)>,
}

impl DeadlineLayer {
    /// Honours the four usual headers, and leaves requests without one alone.
    pub fn new() -> Self {
        Self::default()
    }

    /// The time allowed to a request that names no deadline.
    ///
    /// # Panics
    /// If it is zero.
    #[track_caller]
    pub fn default_budget(self, budget: Duration) -> Self {
        let budget = or_panic(not_zero("default_budget", budget));
        self.with_gate(|gate| gate.default_budget = Some(budget))
    }

    /// The most time allowed to any request, whether it names a later deadline or none.
    ///
    /// # Panics
    /// If it is zero.
    #[track_caller]
    pub fn max_budget(self, budget: Duration) -> Self {
        let budget = or_panic(not_zero("max_budget", budget));
        self.with_gate(|gate| gate.max_budget = Some(budget))
    }

    /// Also reads this header, as milliseconds from now.
    ///
    /// # Panics
    /// If it is not a valid header name.
    #[track_caller]
    pub fn timeout_header(self, name: &str) -> Self {
        self.header(name, Format::Millis)
    }

    /// Also reads this header, as Unix epoch milliseconds.
    ///
    /// # Panics
    /// If it is not a valid header name.
    #[track_caller]
    pub fn epoch_header(self, name: &str) -> Self {
        self.header(name, Format::Epoch)
    }

    #[track_caller]
    fn header(self, name: &str, format: Format) -> Self {
        let name = or_panic(setting::header("deadline header", name));
        self.with_gate(|gate| gate.more_headers.push((name, format)))
    }

    /// Allows for other machines' clocks being this far behind. The default is none.
    pub fn clock_skew(self, skew: Duration) -> Self {
        self.with_gate(|gate| gate.skew = skew)
    }

    /// Takes the time since a proxy's `X-Request-Start` off relative deadlines and budgets.
    pub fn count_request_start(self) -> Self {
        self.with_gate(|gate| gate.count_proxy_wait = true)
    }
}

impl DeadlineGate {
    /// One pass over the names costs less than hashing four of our own.
    #[inline]
    fn named<'a>(&self, head: &Head<'a>) -> impl Iterator<Item = (&'a HeaderName, Format)> {
        let more = |name| self.more_headers.iter().find(|header| header.0 == name).map(|header| header.1);
        head.headers.keys().filter_map(move |name| Some((name, Format::of(name).or_else(|| more(name))?)))
    }

    fn deadline(&self, head: &Head<'_>) -> Option<Instant> {
        let (now, unix_now) = (Instant::now(), headers::unix_now());
        let mut spent = head.extensions.get::<Arrived>().map_or(Duration::ZERO, |arrived| now - arrived.0);
        if self.count_proxy_wait {
            let waits =
                head.items(&headers::REQUEST_START).filter_map(|item| headers::since_start(item, unix_now));
            spent = spent.max(waits.min().unwrap_or_default().saturating_sub(self.skew));
        }
        let left = |limit| match limit {
            Limit::At(at) => at.saturating_add(self.skew).saturating_sub(unix_now),
            Limit::Within(budget) => budget.saturating_sub(spent),
        };
        let limits = self.named(head).flat_map(|(name, format)| {
            let several = head.items(name).nth(1).is_some();
            head.items(name)
                .filter(move |item| !(several && format.is_fragment(item)))
                .filter_map(move |item| format.parse(item))
        });
        let budget = |budget: Option<Duration>| budget.map(Limit::Within).map(left);
        let asked = limits.map(left).min().or(budget(self.default_budget));
        let outer = head.extensions.get::<Deadline>().filter(|outer| outer.enforced).map(Deadline::remaining);
        Some(now + [asked, budget(self.max_budget), outer].into_iter().flatten().min()?.min(YEAR))
    }

    /// Stamps the request on arrival.
    #[inline]
    pub(super) fn stamp(&self, arrival: &Arrival<'_>, hold: &mut DeadlineHold) -> Decision {
        let head = arrival.head();
        if self.default_budget.or(self.max_budget).is_none() && self.named(head).next().is_none() {
            return Decision::Admit;
        }
        let Some(at) = self.deadline(head) else { return Decision::Admit };
        let deadline = Deadline { at, enforced: !arrival.is_observed_only() };
        hold.0 = Some(Box::new(Stamped { deadline, protocol: Protocol::of(head.headers), timer: None }));
        match deadline.remaining().is_zero() {
            true => Decision::Refuse(Reason::DeadlineExceeded),
            false => Decision::Admit,
        }
    }
}

#[derive(Debug, Default)]
pub struct DeadlineHold(Option<Box<Stamped>>);

#[derive(Debug)]
struct Stamped {
    deadline: Deadline,
    protocol: Protocol,
    timer: Option<Pin<Box<Sleep>>>,
}

impl DeadlineHold {
    #[inline]
    pub(super) fn deadline(&self) -> Option<Deadline> {
        self.0.as_ref().map(|stamped| stamped.deadline)
    }

    /// A future can be polled long after `call`. Waiting for that poll is the only way to be sure
    /// that expired work does not start.
    #[inline]
    pub(super) fn waits_for_first_poll(&self, arrival: &Arrival<'_>) -> bool {
        self.0.is_some() && !arrival.has_waited() && !arrival.is_observed_only()
    }
}

impl Gate for DeadlineGate {
    type Hold = DeadlineHold;
    const NAME: &'static str = "deadline";
    const HONOURS_TIERS: bool = false;

    #[inline]
    fn check(&self, arrival: &mut Arrival<'_>, hold: &mut DeadlineHold) -> Decision {
        match if arrival.has_waited() { Decision::Admit } else { self.stamp(arrival, hold) } {
            Decision::Admit if hold.waits_for_first_poll(arrival) => Decision::Wait,
            decision => decision,
        }
    }

    #[inline]
    fn prepare(&self, hold: &mut DeadlineHold, extensions: &mut Extensions) {
        if let Some(stamped) = &hold.0 {
            extensions.insert(stamped.deadline);
        }
    }
}

impl Hold for DeadlineHold {
    #[inline]
    fn poll_expired(&mut self, cx: &mut Context<'_>) -> Poll<Response<Bytes>> {
        let Some(stamped) = self.0.as_mut().filter(|stamped| stamped.deadline.enforced) else {
            return Poll::Pending;
        };
        // Timers fire late on a busy runtime, and the clock does not.
        if !stamped.deadline.remaining().is_zero() {
            let timer = stamped.timer.get_or_insert_with(|| Box::pin(sleep_until(stamped.deadline.at)));
            ready!(timer.as_mut().poll(cx));
        }
        Poll::Ready(overran(stamped.protocol))
    }
}
