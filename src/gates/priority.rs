use super::paths::{Found, Paths, Prefix};
use crate::http::{Degraded, Head, task_headers};
use crate::limit::Permit;
use crate::middleware::{Arrival, Ending, Gate, GateLayer, Hold, order};
use crate::signal::Gauge;
use crate::types::setting::{self, or_panic};
use crate::types::{Decision, Priority, Reason, Setting, Snapshot};
use crate::util::{AtomicF64, opaque_debug};
use http::{Extensions, HeaderName, Method};
use std::sync::{Arc, Once};

const MISPLACED: &str = "tower-shed: PriorityLayer is inside another shedding layer, which decides without its tiers. \
    Use `ShedLayer::new().priority(..)`, or move it outside: first in a `ServiceBuilder`, last in axum's `.layer` calls.";

/// Gives each request a [`Priority`], which every layer further in honours.
///
/// A trusted header decides first, then your closure, the longest path, and the method. Given a
/// source of [`pressure`](Self::pressure), it also degrades and refuses.
///
/// It belongs outside the other layers, and says so once on standard error if it finds that it is
/// not. [`ShedLayer::priority`](crate::ShedLayer::priority) gets the order right for you.
///
/// ```
/// use axum::{Router, routing::get};
/// use tower_shed::{Priority, PriorityLayer, ShedLayer};
///
/// let tiers = PriorityLayer::new()
///     .path("/checkout", Priority::Critical)
///     .path("/recommendations", Priority::Optional);
/// let app: Router = Router::new()
///     .route("/checkout", get(|| async { "paid" }))
///     .layer(ShedLayer::new().priority(tiers));
/// ```
pub type PriorityLayer = GateLayer<PriorityGate>;

type Classify = dyn Fn(&Head<'_>) -> Option<Priority> + Send + Sync;

/// The gate of [`PriorityLayer`].
#[derive(Clone)]
pub struct PriorityGate {
    header: Option<HeaderName>,
    closures: Vec<Arc<Classify>>,
    paths: Paths<Priority>,
    methods: Vec<(Method, Priority)>,
    pressure: Option<Gauge>,
    shared: Arc<Shared>,
}

struct Shared {
    degrade_above: AtomicF64,
    refuse_above: AtomicF64,
    warned: Once,
}

opaque_debug!(PriorityGate);

impl Default for PriorityGate {
    fn default() -> Self {
        let shared = Shared {
            degrade_above: AtomicF64::new(0.7),
            refuse_above: AtomicF64::new(0.8),
            warned: Once::new(),
        };
        Self {
            header: None,
            closures: Vec::new(),
            paths: Paths::default(),
            methods: Vec::new(),
            pressure: None,
            shared: Arc::new(shared),
        }
    }
}

impl PriorityLayer {
    /// A layer with no rules, under which everything is important.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the tier of a path and those below it: `/checkout` covers `/checkout/pay`, but not
    /// `/checkouts`. Give the full path, even under axum's `nest`. An odd spelling, such as `//a`,
    /// `/%61` or `/A`, gets the lower of its own tier and that of `/a`. A path with a `..` segment gets
    /// the lowest tier that any path could have.
    ///
    /// # Panics
    /// Unless it is a literal path that starts with `/`.
    #[track_caller]
    pub fn path(self, path: &str, tier: Priority) -> Self {
        let prefix = Prefix::new("priority path", path);
        self.with_gate(|gate| gate.paths.insert(prefix, tier))
    }

    /// Sets the tier of a method.
    pub fn method(self, method: Method, tier: Priority) -> Self {
        self.with_gate(|gate| gate.methods.insert(0, (method, tier)))
    }

    /// Sets the tier by your own rule. `None` leaves the request to the other rules.
    pub fn classify(self, rule: impl Fn(&Head<'_>) -> Option<Priority> + Send + Sync + 'static) -> Self {
        self.with_gate(|gate| gate.closures.push(Arc::new(rule)))
    }

    /// Believes a header that says `critical`, `important` or `optional`. If it says several, the
    /// lowest counts. Use it only where a proxy of yours overwrites what clients send.
    ///
    /// # Panics
    /// If it is not a valid header name.
    #[track_caller]
    pub fn trust_header(self, name: &str) -> Self {
        let name = or_panic(setting::header("trusted header", name));
        self.with_gate(|gate| gate.header = Some(name))
    }

    /// Acts on this pressure. Above 70%, requests that are not critical are [`Degraded`]. Above 80%,
    /// optional ones are refused with `low_priority`.
    pub fn pressure(self, gauge: Gauge) -> Self {
        self.with_gate(|gate| gate.pressure = Some(gauge))
    }

    /// The pressure above which requests are degraded.
    ///
    /// # Panics
    /// Unless it is from 0 to 1.
    #[track_caller]
    pub fn degrade_above(self, pressure: f64) -> Self {
        self.with_setting(Setting::DegradeAbove(pressure))
    }

    /// The pressure above which optional requests are refused.
    ///
    /// # Panics
    /// Unless it is from 0 to 1.
    #[track_caller]
    pub fn refuse_optional_above(self, pressure: f64) -> Self {
        self.with_setting(Setting::RefuseOptionalAbove(pressure))
    }
}

impl PriorityGate {
    fn by_header(&self, head: &Head<'_>) -> Option<Priority> {
        task_headers::tier(head, self.header.as_ref()?)
    }

    fn by_path_or_method(&self, head: &Head<'_>) -> Option<Priority> {
        let by_method = || self.methods.iter().find(|rule| rule.0 == head.method).map(|rule| rule.1);
        let Some(Found { spelt, lenient, climbs }) = self.paths.get(|| head.path()) else {
            return by_method();
        };
        let Some(lenient) = lenient else { return spelt.or_else(by_method) };
        let otherwise = by_method().or(head.extensions.get().copied()).unwrap_or_default();
        Some(lenient.min(spelt.filter(|_| !climbs).unwrap_or(otherwise)))
    }

    #[cold]
    fn warn(&self) {
        self.shared.warned.call_once(|| {
            use std::io::Write;
            let _ = writeln!(std::io::stderr(), "{MISPLACED}");
            #[cfg(feature = "tracing")]
            tracing::error!(target: "tower_shed", "{MISPLACED}");
        });
    }
}

/// The hold of [`PriorityGate`].
#[derive(Debug, Default)]
pub struct PriorityHold {
    degraded: bool,
}

impl Gate for PriorityGate {
    type Hold = PriorityHold;
    const NAME: &'static str = "priority";
    const HONOURS_TIERS: bool = false;

    fn classify(&self, head: &Head<'_>) -> Option<Priority> {
        let tier = (self.by_header(head))
            .or_else(|| self.closures.iter().find_map(|rule| rule(head)))
            .or_else(|| self.by_path_or_method(head))?;
        if order::is_too_late() && tier != head.extensions.get().copied().unwrap_or_default() {
            self.warn();
        }
        Some(tier)
    }

    fn check(&self, arrival: &mut Arrival<'_>, hold: &mut PriorityHold) -> Decision {
        let Some(gauge) = self.pressure.as_ref().filter(|_| arrival.tier() < Priority::Critical) else {
            return Decision::Admit;
        };
        if arrival.tier() == Priority::Optional && gauge.above(self.shared.refuse_above.get()).is_some() {
            return Decision::Refuse(Reason::LowPriority);
        }
        hold.degraded = !arrival.is_observed_only() && gauge.above(self.shared.degrade_above.get()).is_some();
        Decision::Admit
    }

    fn prepare(&self, hold: &mut PriorityHold, extensions: &mut Extensions) {
        if hold.degraded {
            extensions.insert(Degraded(true));
        }
    }

    fn fork(&self) -> Self {
        let shared = Self::default().shared;
        shared.degrade_above.set(self.shared.degrade_above.get());
        shared.refuse_above.set(self.shared.refuse_above.get());
        Self { shared, ..self.clone() }
    }

    fn report(&self, snapshot: &mut Snapshot) {
        self.pressure.iter().for_each(|gauge| snapshot.add_gauge(Reason::LowPriority, gauge.pressure()));
    }

    fn takes(&self, setting: Setting<'_>) -> bool {
        self.pressure.is_some()
            && matches!(setting, Setting::DegradeAbove(_) | Setting::RefuseOptionalAbove(_))
    }

    fn apply(&self, setting: Setting<'_>) -> bool {
        match setting {
            Setting::DegradeAbove(pressure) => self.shared.degrade_above.set(pressure),
            Setting::RefuseOptionalAbove(pressure) => self.shared.refuse_above.set(pressure),
            _ => return false,
        }
        true
    }
}

impl Hold for PriorityHold {
    fn finish(&mut self, ending: &mut Ending<'_>) -> Option<Permit> {
        ending.degraded |= self.degraded && !ending.is_refusal;
        None
    }
}
