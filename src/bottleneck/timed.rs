use crate::limit::adaptive::WaitTimer;
use crate::observe::Named;
use crate::util::{AtomicF64, clock, opaque_debug};
use std::pin::Pin;
use std::sync::Arc;

/// Seconds from one timed acquire to the next, and while a limit is in force.
const EVERY: f64 = 1.0;
const EVERY_UNDER_LIMIT: f64 = 0.02;
/// An acquire is given up after this many seconds, and a reading is believed for as long.
const LONGEST: f64 = 5.0;

type Acquire = dyn Fn() -> Pin<Box<dyn Future<Output = ()> + Send>> + Send + Sync;

/// A [`Bottleneck`](crate::Bottleneck) for handlers that never call `acquire`, such as those that hand sqlx
/// the pool itself.
///
/// Now and then it acquires by itself, and at once gives back what it got. The adaptive limit then knows how
/// much of its routes' latency is a wait for the pool, and need not find that out by raising and cutting.
/// Requests are still refused at the door, so prefer `Bottleneck::wait` where you can.
///
/// ```
/// use std::sync::Arc;
/// use tokio::sync::Semaphore;
/// use tower_shed::{ShedLayer, TimedBottleneck};
///
/// let pool = Arc::new(Semaphore::new(10));
/// let db = TimedBottleneck::new("db", move || pool.clone().acquire_owned());
/// let layer = ShedLayer::new().bottleneck(db);
/// ```
///
/// Requests set it going, so an idle service makes no acquire. It makes one at a time: once a second, or up to
/// 50 times a second while an adaptive limit is in force.
#[derive(Clone, Debug)]
pub struct TimedBottleneck(pub(crate) Arc<Timer>);

pub(crate) struct Timer {
    acquire: Box<Acquire>,
    reading: Arc<Reading>,
    named: Arc<Named>,
}

opaque_debug!(Timer);

struct Reading {
    /// When the latest acquire began, and when it ended, which is infinity while it is pending.
    began: AtomicF64,
    ended: AtomicF64,
    /// The wait of the last that ended.
    wait: AtomicF64,
}

impl TimedBottleneck {
    /// The name is for snapshots, metrics and logs. Whatever `acquire` gives is dropped, errors included.
    pub fn new<F>(name: &'static str, acquire: impl Fn() -> F + Send + Sync + 'static) -> Self
    where
        F: Future + Send + 'static,
    {
        let never = || AtomicF64::new(f64::NEG_INFINITY);
        let reading = Arc::new(Reading { began: never(), ended: never(), wait: AtomicF64::new(0.0) });
        let shown = reading.clone();
        let named = Named::register(name, None, move || {
            (usize::from(shown.is_pending()), 0, clock::duration(shown.wait(clock::now())))
        });
        let acquire: Box<Acquire> = Box::new(move || {
            let acquired = acquire();
            Box::pin(async move { drop(acquired.await) })
        });
        Self(Arc::new(Timer { acquire, reading, named }))
    }
}

impl Reading {
    fn is_pending(&self) -> bool {
        self.ended.get() == f64::INFINITY
    }

    /// One that is still pending has waited at least so long.
    fn wait(&self, now: f64) -> f64 {
        match self.ended.get() {
            f64::INFINITY => self.wait.get().max(now - self.began.get()),
            ended if now - ended > LONGEST => 0.0,
            _ => self.wait.get(),
        }
    }
}

/// Ends the acquire however its task ends.
struct Timing(Arc<Timer>);

impl Drop for Timing {
    fn drop(&mut self) {
        let (Timer { reading, named, .. }, now) = (&*self.0, clock::now());
        reading.wait.set(now - reading.began.get());
        reading.ended.set(now);
        named.served();
    }
}

impl WaitTimer for Timer {
    fn renew(self: Arc<Self>, now: f64, is_limited: bool) {
        let every = if is_limited { EVERY_UNDER_LIMIT } else { EVERY };
        if now - self.reading.ended.get() < every {
            return;
        }
        // First, so that nobody sees it pending with the start of the one before.
        self.reading.began.set(now);
        if let Ok(runtime) = tokio::runtime::Handle::try_current()
            && self.reading.ended.update(|ended| (now - ended >= every).then_some(f64::INFINITY))
        {
            let timing = Timing(self);
            runtime.spawn(async move {
                // Its own wait for the runtime is no wait for the pool.
                timing.0.reading.began.set(clock::now());
                let _ = tokio::time::timeout(clock::duration(LONGEST), (timing.0.acquire)()).await;
            });
        }
    }

    fn wait(&self, now: f64) -> f64 {
        self.reading.wait(now)
    }

    fn note_saturated(&self) {
        self.named.saturated();
    }
}
