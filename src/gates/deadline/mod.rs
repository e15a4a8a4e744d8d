mod hold;

pub use hold::DeadlineHold;

use crate::http::deadline_headers::{self as headers, Format, Limit};
use crate::http::{Arrived, BodyDeadline, Deadline, Dialect, Head};
use crate::middleware::{Arrival, Gate, GateLayer, current};
use crate::types::setting::{self, not_zero, or_panic};
use crate::types::{Decision, Reason};
use crate::util::clock::YEAR;
use hold::{Provisional, Terms};
use http::{Extensions, HeaderName};
use std::time::Duration;
use tokio::time::Instant;

/// Does no work for a caller that has stopped waiting.
///
/// It reads `x-deadline-ms` (Unix epoch milliseconds) and the relative `grpc-timeout`,
/// `connect-timeout-ms` and `x-envoy-expected-rq-timeout-ms`. The earliest wins, and a malformed
/// one is ignored. Envoy's runs from the end of the request's body, so it is in the handler's
/// [`Deadline`] only if the body had all come by then.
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
    covers_body: bool,
    more_headers: Vec<(HeaderName, Format)>,
}

impl DeadlineLayer {
    /// Honours the four usual headers, and leaves requests without one alone.
    pub fn new() -> Self {
        Self::default()
    }

    /// The time allowed to a request that names no deadline. It replaces the default of a layer
    /// further out, so a route can have a longer one.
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

    /// Makes the deadline cover the response's body, so that a client that stops reading cannot keep
    /// its slot. Leave it off for streams that are meant to go on.
    ///
    /// At the deadline every layer gives back what the body holds, and the body fails when it is
    /// next read. That takes an error type that can be made: axum's, tonic's, `io::Error` or a boxed
    /// one. Any other body goes on without its slot.
    pub fn cover_body(self) -> Self {
        BodyDeadline::note_use();
        current::want();
        self.with_gate(|gate| gate.covers_body = true)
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
    fn named<'a>(&self, head: &Head<'a>) -> impl Iterator<Item = (&'a HeaderName, Format)> {
        let more = |name| self.more_headers.iter().find(|header| header.0 == name).map(|header| header.1);
        head.headers.keys().filter_map(move |name| Some((name, Format::of(name).or_else(|| more(name))?)))
    }

    fn terms(&self, arrival: &Arrival<'_>) -> Terms {
        let head = arrival.head();
        let (now, unix_now) = (Instant::now(), headers::unix_now());
        let mut spent = head.extensions.get::<Arrived>().map_or(Duration::ZERO, |arrived| now - arrived.0);
        if self.count_proxy_wait {
            let waits =
                head.items(&headers::REQUEST_START).filter_map(|item| headers::since_start(item, unix_now));
            spent = spent.max(waits.min().unwrap_or_default().saturating_sub(self.skew));
        }
        let after = |left: Duration| now + left.min(YEAR);
        let within = |budget: Duration| after(budget.saturating_sub(spent));
        let limits = self.named(head).flat_map(|(name, format)| {
            let several = head.items(name).nth(1).is_some();
            head.items(name)
                .filter(move |item| !(several && format.is_fragment(item)))
                .filter_map(move |item| format.parse(item))
        });
        let (mut asked, mut after_upload) = (None, None);
        for limit in limits {
            match limit {
                Limit::AfterUpload(time) if (arrival.is_uploading)() => {
                    after_upload = least(after_upload, Some(time.min(YEAR)))
                }
                Limit::Within(budget) | Limit::AfterUpload(budget) => {
                    asked = least(asked, Some(within(budget)))
                }
                Limit::At(at) => {
                    asked = least(asked, Some(after(at.saturating_add(self.skew).saturating_sub(unix_now))))
                }
            }
        }
        let default = self.default_budget.filter(|_| asked.is_none() && after_upload.is_none()).map(within);
        let outer = head.extensions.get::<Deadline>().filter(|outer| outer.enforced);
        let provisional = head.extensions.get::<Provisional>();
        // An outer default stands unless this layer has one to replace it.
        let outer_bound = provisional.map_or(outer.map(|outer| outer.at), |provisional| provisional.bound);
        let bound = least(least(asked, self.max_budget.map(within)), outer_bound);
        let at = least(bound, default.or(outer.map(|outer| outer.at)));
        let outer_body = outer.and_then(|outer| outer.body).map(|body| at.map_or(body, |at| at.max(body)));
        let body = if self.covers_body { at } else { outer_body };
        let enforced = !arrival.is_observed_only();
        let deadline = at.map(|at| Deadline { at, enforced, body: if enforced { body } else { outer_body } });
        let provisional = match enforced {
            true => Provisional::nest(provisional, default, bound),
            false => None,
        };
        Terms {
            deadline,
            provisional,
            after_upload: after_upload.filter(|_| enforced),
            covers_body: self.covers_body,
        }
    }

    /// Stamps the request on arrival.
    pub(super) fn stamp(&self, arrival: &Arrival<'_>, hold: &mut DeadlineHold) -> Decision {
        let head = arrival.head();
        let has_budget = self.default_budget.or(self.max_budget).is_some() || self.covers_body;
        if !has_budget && self.named(head).next().is_none() {
            return Decision::Admit;
        }
        let terms = self.terms(arrival);
        let has_passed = terms.deadline.is_some_and(|deadline| deadline.remaining().is_zero());
        *hold = DeadlineHold::new(terms, || Dialect::for_deadline(head));
        if has_passed { Decision::Refuse(Reason::DeadlineExceeded) } else { Decision::Admit }
    }
}

/// The lesser, where `None` is no bound.
fn least<T: Ord>(one: Option<T>, other: Option<T>) -> Option<T> {
    one.into_iter().chain(other).min()
}

impl Gate for DeadlineGate {
    type Hold = DeadlineHold;
    const NAME: &'static str = "deadline";
    const HONOURS_TIERS: bool = false;

    fn check(&self, arrival: &mut Arrival<'_>, hold: &mut DeadlineHold) -> Decision {
        match if arrival.has_waited() { Decision::Admit } else { self.stamp(arrival, hold) } {
            Decision::Admit if hold.waits_for_first_poll(arrival) => Decision::Wait,
            decision => decision,
        }
    }

    fn prepare(&self, hold: &mut DeadlineHold, extensions: &mut Extensions) {
        hold.hand_over(extensions);
    }
}
