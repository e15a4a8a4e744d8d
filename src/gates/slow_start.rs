use crate::limit::{Bucket, Candidate, Sieve};
use crate::middleware::{Arrival, Gate, GateLayer};
use crate::types::setting::{not_zero, or_panic, share};
use crate::types::{Decision, Priority, Reason, Snapshot};
use crate::util::{AtomicF64, clock};
use std::sync::Arc;
use std::time::Duration;

/// Lets traffic back in gradually after a recovery, refusing the rest with `slow_start`.
///
/// The admitted share rises in a line from 10% to all. Optional requests get the square of that
/// share, and critical ones are never refused. The ramp does not begin unasked, since a rollout
/// would then refuse most of a fleet's traffic.
///
/// ```
/// use axum::{Router, routing::get};
/// use std::time::Duration;
/// use tower_shed::SlowStartLayer;
///
/// let ramp = SlowStartLayer::new(Duration::from_secs(300));
/// let recovery = ramp.recovery();
/// let app: Router = Router::new().route("/", get(|| async { "hello" })).layer(ramp);
///
/// // The database is back, with a cold cache.
/// recovery.report();
/// ```
pub type SlowStartLayer = GateLayer<SlowStartGate>;

/// The gate of [`SlowStartLayer`].
#[derive(Clone, Debug)]
pub struct SlowStartGate {
    seconds: f64,
    floor: f64,
    trickle: u32,
    ramp: Arc<Ramp>,
}

#[derive(Debug)]
struct Ramp {
    /// NaN while idle.
    began: AtomicF64,
    sieve: Sieve,
    trickle: Bucket,
}

impl Ramp {
    fn idle() -> Arc<Self> {
        Arc::new(Self {
            began: AtomicF64::new(f64::NAN),
            sieve: Sieve::default(),
            trickle: Bucket::default(),
        })
    }
}

/// Starts a [`SlowStartLayer`]'s ramp.
#[derive(Clone, Debug)]
pub struct Recovery(Arc<Ramp>);

impl Recovery {
    /// Starts the ramp from its floor, even if it is under way.
    pub fn report(&self) {
        self.0.began.set(clock::now());
    }
}

impl SlowStartLayer {
    /// A ramp of this length, idle until it is started.
    ///
    /// # Panics
    /// If the length is zero.
    #[track_caller]
    pub fn new(length: Duration) -> Self {
        let seconds = or_panic(not_zero("slow-start length", length)).as_secs_f64();
        Self::from_gate(SlowStartGate { seconds, floor: 0.1, trickle: 10, ramp: Ramp::idle() })
    }

    /// Starts the ramp at once.
    pub fn start_now(self) -> Self {
        let layer = if self.is_shared() { self.with_gate(|gate| gate.ramp = Ramp::idle()) } else { self };
        layer.recovery().report();
        layer
    }

    /// A handle for starting the ramp later.
    pub fn recovery(&self) -> Recovery {
        Recovery(self.gate_ref().ramp.clone())
    }

    /// The share admitted at the start.
    ///
    /// # Panics
    /// Unless it is from 0 to 1.
    #[track_caller]
    pub fn floor(self, floor: f64) -> Self {
        let floor = or_panic(share("slow-start floor", floor));
        self.with_gate(|gate| gate.floor = floor)
    }

    /// This many requests a second are admitted whatever the share. The default is 10.
    pub fn trickle(self, per_second: u32) -> Self {
        self.with_gate(|gate| gate.trickle = per_second)
    }
}

impl SlowStartGate {
    fn share(&self, began: f64, now: f64) -> f64 {
        let progress = (now - began) / self.seconds;
        if progress < 1.0 { self.floor + (1.0 - self.floor) * progress.max(0.0) } else { 1.0 }
    }

    fn admits(&self, began: f64, tier: Priority, now: f64) -> bool {
        let share = self.share(began, now);
        if share == 1.0 {
            // Unless it has just been started again.
            self.ramp.began.update(|current| (current == began).then_some(f64::NAN));
            return true;
        }
        // The share draws on the trickle too, which so adds nothing once the share exceeds it.
        let in_share = self.ramp.sieve.picks(if tier == Priority::Optional { share * share } else { share });
        let (rate, depth) =
            (f64::from(self.trickle), f64::from(self.trickle) * if in_share { 2.0 } else { 1.0 });
        self.ramp.trickle.take(now, rate, depth) || in_share
    }
}

impl Gate for SlowStartGate {
    type Hold = ();
    const NAME: &'static str = "slow_start";

    fn check(&self, arrival: &mut Arrival<'_>, (): &mut ()) -> Decision {
        let began = self.ramp.began.get();
        match began.is_nan()
            || arrival.tier() == Priority::Critical
            || self.admits(began, arrival.tier(), arrival.now())
        {
            true => Decision::Admit,
            false => Decision::Refuse(Reason::SlowStart),
        }
    }

    fn report(&self, snapshot: &mut Snapshot) {
        snapshot.ramp_share = Some(self.share(self.ramp.began.get(), clock::now()));
    }
}
