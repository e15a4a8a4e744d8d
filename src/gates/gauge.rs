use crate::limit::Sieve;
use crate::middleware::{Arrival, Gate, GateLayer};
use crate::signal::Gauge;
use crate::types::setting::{or_panic, require};
use crate::types::{Decision, Priority, Reason, Setting, Snapshot};
use crate::util::AtomicF64;
use std::sync::Arc;

/// Refuses a share of requests when a [`Gauge`], or memory, is near its capacity.
///
/// Refusing does not lower such a number quickly, so nothing accumulates: the refused share rises in
/// proportion, from none at the threshold (95% by default) to all at the capacity. Optional requests
/// are refused twice as fast, and critical ones never.
///
/// ```
/// use axum::{Router, routing::post};
/// use tower_shed::{Gauge, GaugeLayer};
///
/// let backlog = Gauge::new(10_000.0);
/// let app: Router = Router::new()
///     .route("/jobs", post(|| async { "queued" }))
///     .layer(GaugeLayer::new(backlog.clone()).threshold(0.8));
///
/// backlog.set(9_000.0); // Half are now refused, with `queue_depth`.
/// ```
pub type GaugeLayer = GateLayer<GaugeGate>;

/// The gate of [`GaugeLayer`].
#[derive(Clone, Debug)]
pub struct GaugeGate {
    gauge: Gauge,
    reason: Reason,
    hard_step: bool,
    threshold: Arc<AtomicF64>,
    sieve: Arc<Sieve>,
}

impl GaugeLayer {
    /// A gate on your own number, which refuses with `queue_depth`.
    pub fn new(gauge: Gauge) -> Self {
        Self::refusing_with(gauge, Reason::QueueDepth)
    }

    /// A gate on [`Gauge::memory`], which refuses with `memory_pressure`.
    ///
    /// ```
    /// let layer = tower_shed::GaugeLayer::memory().threshold(0.9);
    /// ```
    #[cfg(feature = "sysinfo")]
    pub fn memory() -> Self {
        Self::refusing_with(Gauge::memory(), Reason::MemoryPressure)
    }

    fn refusing_with(gauge: Gauge, reason: Reason) -> Self {
        let threshold = Arc::new(AtomicF64::new(0.95));
        Self::from_gate(GaugeGate { gauge, reason, hard_step: false, threshold, sieve: Arc::default() })
    }

    /// Refuses with this `X-Shed-Reason`, which also names the gauge in snapshots and settings.
    ///
    /// # Panics
    /// Unless it consists of ASCII letters, digits, `_`, `-` and `.`.
    #[track_caller]
    pub fn reason(self, name: &'static str) -> Self {
        let reason = Reason::Custom(name);
        or_panic(require(
            "gauge reason",
            name,
            reason.as_str() == name,
            "ASCII letters, digits, `_`, `-` and `.`",
        ));
        self.with_gate(|gate| gate.reason = reason)
    }

    /// The share of the capacity at which refusals begin.
    ///
    /// # Panics
    /// Unless it is from 0 to 1.
    #[track_caller]
    pub fn threshold(self, threshold: f64) -> Self {
        let name = self.gate_ref().reason.as_str();
        self.with_setting(Setting::GaugeThreshold(name, threshold))
    }

    /// Refuses all but critical requests as soon as the threshold is passed.
    pub fn hard_step(self) -> Self {
        self.with_gate(|gate| gate.hard_step = true)
    }
}

impl Gate for GaugeGate {
    type Hold = ();
    const NAME: &'static str = "gauge";

    fn check(&self, arrival: &mut Arrival<'_>, (): &mut ()) -> Decision {
        // A threshold of 1 must still refuse at the capacity.
        let threshold = self.threshold.get().min(1.0 - f64::EPSILON);
        let Some(pressure) = self.gauge.above(threshold) else { return Decision::Admit };
        let share = if self.hard_step { 1.0 } else { (pressure - threshold) / (1.0 - threshold) };
        let refuse = match arrival.tier() {
            Priority::Optional => self.sieve.picks(2.0 * share),
            Priority::Important => self.sieve.picks(share),
            _ => false,
        };
        if refuse { Decision::Refuse(self.reason) } else { Decision::Admit }
    }

    fn fork(&self) -> Self {
        Self {
            threshold: Arc::new(AtomicF64::new(self.threshold.get())),
            sieve: Arc::default(),
            ..self.clone()
        }
    }

    fn report(&self, snapshot: &mut Snapshot) {
        snapshot.add_gauge(self.reason, self.gauge.pressure());
    }

    fn takes(&self, setting: Setting<'_>) -> bool {
        matches!(setting, Setting::GaugeThreshold(name, _) if name == self.reason.as_str())
    }

    fn apply(&self, setting: Setting<'_>) -> bool {
        match setting {
            Setting::GaugeThreshold(_, threshold) if self.takes(setting) => self.threshold.set(threshold),
            _ => return false,
        }
        true
    }
}
