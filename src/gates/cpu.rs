use crate::law::cpu::{CpuLaw, Totals};
use crate::limit::{Bucket, Candidate};
use crate::middleware::{Arrival, Gate, GateLayer};
use crate::signal::cpu::{CpuSample, CpuSignal, MAX_AGE};
use crate::types::setting::{or_panic, positive};
use crate::types::{Decision, Priority, Reason, Setting, Snapshot};
use crate::util::{AtomicF64, clock, lock};
use std::sync::{Arc, Mutex};

/// The bucket holds this many seconds of requests, and at least this many, so that chance in the
/// arrivals of a service that keeps up does not empty it.
const BURST: (f64, f64) = (0.15, 16.0);

/// Holds this process's CPU use at a threshold, 90% by default, refusing with `cpu_saturation`.
///
/// Use is measured against the least of the CPUs that the process's threads may run on and its
/// cgroup quota. The layer refuses just the excess, optional requests first, and never critical ones. It always admits some,
/// and stands down when refusing does not lower use, as with background work.
///
/// ```
/// use axum::{Router, routing::get};
/// use tower_shed::CpuLayer;
///
/// let app: Router = Router::new().route("/", get(|| async { "hello" })).layer(CpuLayer::new().threshold(0.85));
/// ```
pub type CpuLayer = GateLayer<CpuGate>;

/// The gate of [`CpuLayer`].
#[derive(Clone, Debug)]
pub struct CpuGate {
    signal: Arc<CpuSignal>,
    scope: Scope,
    state: Arc<State>,
}

#[derive(Clone, Copy, Debug)]
enum Scope {
    Process { allowance: Option<f64> },
    Host,
}

#[derive(Debug)]
struct State {
    threshold: AtomicF64,
    /// The time of the last sample that the law has seen.
    seen: AtomicF64,
    /// Requests a second, or infinity.
    rate: AtomicF64,
    bucket: Bucket,
    /// With the sample before, and the running total of use over the allowance.
    law: Mutex<(CpuLaw, CpuSample, f64)>,
}

impl Default for CpuGate {
    fn default() -> Self {
        let state = State {
            threshold: AtomicF64::new(0.9),
            seen: AtomicF64::new(f64::NEG_INFINITY),
            rate: AtomicF64::new(f64::INFINITY),
            bucket: Bucket::default(),
            law: Mutex::default(),
        };
        Self {
            signal: CpuSignal::shared(),
            scope: Scope::Process { allowance: None },
            state: Arc::new(state),
        }
    }
}

impl CpuLayer {
    /// A gate at 90% of the allowance. All CPU layers share one sampling thread.
    pub fn new() -> Self {
        Self::default()
    }

    /// The share of the allowance at which use is held.
    ///
    /// # Panics
    /// Unless it is above 0 and at most 1.
    #[track_caller]
    pub fn threshold(self, threshold: f64) -> Self {
        self.with_setting(Setting::CpuThreshold(threshold))
    }

    /// Measures against this many CPUs: for a pod with a request but no limit, say.
    ///
    /// # Panics
    /// Unless it is finite and above 0.
    #[track_caller]
    pub fn allowance(self, cpus: f64) -> Self {
        let allowance = Some(or_panic(positive("CPU allowance", cpus)));
        self.with_gate(|gate| gate.scope = Scope::Process { allowance })
    }

    /// Measures every process on the host against all of its CPUs.
    pub fn host_wide(self) -> Self {
        self.with_gate(|gate| gate.scope = Scope::Host)
    }
}

impl CpuGate {
    fn allowance(&self) -> Option<f64> {
        let Scope::Process { allowance } = self.scope else { return None };
        Some(allowance.unwrap_or(self.signal.latest.allowance.get()))
    }

    /// The first request after each sample runs the law. Nobody waits for its lock.
    #[cold]
    fn update(&self, arrival: &Arrival<'_>) {
        let (Ok(mut law), Ok(sample)) = (self.state.law.try_lock(), self.signal.latest.sample.try_lock())
        else {
            return;
        };
        let (law, last, used) = &mut *law;
        *used +=
            self.allowance().map_or(sample.host - last.host, |cpus| (sample.process - last.process) / cpus);
        *last = *sample;
        drop(sample);
        let observer = arrival.observer();
        let totals = Totals {
            at: last.at,
            counted_at: clock::now(),
            used: *used,
            admitted: observer.total_admitted(),
            in_flight: observer.locals() as u64,
        };
        let rate = law.step(totals, self.state.threshold.get()).unwrap_or(f64::INFINITY);
        self.state.bucket.fill_by(totals.counted_at + 1.5 * BURST.0.max(BURST.1 / rate));
        self.state.rate.set(rate);
        self.state.seen.set(last.at);
    }

    fn admits(&self, rate: f64, tier: Priority, now: f64) -> bool {
        // Each tier may draw the bucket lower than the one below it, so the lower ones go first.
        let depth = BURST.1.max(BURST.0 * rate) * (tier as u8 as f64 * 0.5 + 0.5);
        now - self.state.seen.get() > MAX_AGE
            || self.state.bucket.take(now, rate, depth)
            || tier == Priority::Critical
    }
}

impl Gate for CpuGate {
    type Hold = ();
    const NAME: &'static str = "cpu";

    fn check(&self, arrival: &mut Arrival<'_>, (): &mut ()) -> Decision {
        if self.signal.latest.at.get() != self.state.seen.get() {
            self.update(arrival);
        }
        let rate = self.state.rate.get();
        match rate == f64::INFINITY || self.admits(rate, arrival.tier(), arrival.now()) {
            true => Decision::Admit,
            false => Decision::Refuse(Reason::CpuSaturation),
        }
    }

    fn fork(&self) -> Self {
        let fork = Self { scope: self.scope, ..Self::default() };
        fork.state.threshold.set(self.state.threshold.get());
        fork
    }

    fn report(&self, snapshot: &mut Snapshot) {
        let sample = *lock(&self.signal.latest.sample);
        let usage = self.allowance().map_or(sample.host_use, |cpus| Some(sample.process_use? / cpus));
        snapshot.cpu = usage.filter(|_| clock::now() - sample.at <= MAX_AGE);
        snapshot.cpu_allowance = self.allowance();
    }

    fn takes(&self, setting: Setting<'_>) -> bool {
        matches!(setting, Setting::CpuThreshold(_))
    }

    fn apply(&self, setting: Setting<'_>) -> bool {
        let Setting::CpuThreshold(threshold) = setting else { return false };
        self.state.threshold.set(threshold);
        true
    }
}

/// A test cannot set the process's CPU use, so these set what the law would have.
#[cfg(test)]
mod tests {
    use super::*;

    const RATE: f64 = 100.0;

    /// How many of each tier are admitted, of 80 a second for ten seconds, if the last sample is this old.
    fn admitted(age: f64) -> [usize; 3] {
        let (gate, mut admitted) = (CpuGate::default(), [0; 3]);
        for now in (0..800).map(|step| 1000.0 + f64::from(step) / 80.0) {
            gate.state.seen.set(now - age);
            for tier in [Priority::Optional, Priority::Important] {
                admitted[tier as usize] += usize::from(gate.admits(RATE, tier, now));
            }
        }
        admitted[Priority::Critical as usize] =
            (0..800).filter(|_| gate.admits(RATE, Priority::Critical, 1010.0)).count();
        admitted
    }

    #[test]
    fn optional_requests_get_only_what_the_others_leave() {
        let [optional, important, critical] = admitted(0.0);
        assert!((190..230).contains(&optional), "{optional}");
        assert_eq!([important, critical], [800; 2]);
    }

    #[test]
    fn a_stale_sample_admits() {
        assert!(admitted(MAX_AGE - 0.1)[0] < 800);
        assert_eq!(admitted(MAX_AGE + 0.1), [800; 3]);
    }
}
