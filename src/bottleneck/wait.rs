use super::releases::watched;
use super::{Overloaded, queue};
use crate::limit::waits::{Pending, Waits};
use crate::middleware::{Source, current, task};
use crate::observe::Named;
use crate::types::Reason;
use crate::types::setting::{not_zero, or_panic};
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::time::Duration;
use tokio::time::timeout;

/// Wraps a wait for something scarce, such as a pool's `acquire` or a lock.
///
/// A layer at the door has to find out by trial where requests queue. This is told, so it acts at once,
/// and only on the requests that come here: cache hits are never refused.
///
/// While waits are short it only passes the future through. When they grow, it lets a few be pending at a
/// time, keeps the rest in the same kind of queue as the layers, and refuses those that cannot be served
/// within their patience. It needs no size.
///
/// ```
/// use axum::{Router, extract::State, routing::get};
/// use std::sync::Arc;
/// use tokio::sync::Semaphore;
/// use tower_shed::{Bottleneck, Overloaded, ShedLayer};
///
/// async fn report(State((db, pool)): State<(Bottleneck, Arc<Semaphore>)>) -> Result<&'static str, Overloaded> {
///     let _connection = db.wait(pool.acquire()).await?;
///     Ok("rows")
/// }
///
/// let state = (Bottleneck::new("db"), Arc::new(Semaphore::new(10)));
/// # #[cfg(feature = "axum")]
/// let app: Router = Router::new().route("/", get(report)).with_state(state).layer(ShedLayer::new());
/// ```
///
/// The tier, deadline, caller and `max_wait` come from the layers around the handler. Probes are not held
/// back, and nor is a request whose layers are all off or only observing. Work outside a request counts as
/// important, so [`carry`](crate::carry) the request into a task that it spawns.
///
/// A request that has had its turn passes the queue on its next 16 waits, so work that has begun is finished.
///
/// Clones share the queue. Make one for each pool or lock, and make it before serving.
#[derive(Clone, Debug)]
pub struct Bottleneck {
    shared: Arc<Shared>,
    max_wait: Option<Duration>,
}

#[derive(Debug)]
struct Shared {
    waits: Waits,
    named: Arc<Named>,
    source: Arc<Source>,
}

impl Bottleneck {
    /// The name is for snapshots, metrics and logs.
    pub fn new(name: &'static str) -> Self {
        current::want();
        let waits = Waits::default();
        let named = Named::of(name, waits.limiter.clone());
        Self { shared: Arc::new(Shared { waits, named, source: Arc::default() }), max_wait: None }
    }

    /// Gives up on any wait through the value that this returns after so long, even on one that is
    /// already pending at the pool.
    ///
    /// # Panics
    /// If it is zero.
    #[must_use]
    #[track_caller]
    pub fn max_wait(self, wait: Duration) -> Self {
        Self { max_wait: Some(or_panic(not_zero("max_wait", wait))), ..self }
    }

    /// Awaits the future in its turn, and gives its output. It is not polled before then.
    ///
    /// Dropping the wait at any point gives up its place, and drops the future.
    ///
    /// # Errors
    /// If its turn would not come within the request's patience.
    pub async fn wait<F: IntoFuture>(&self, future: F) -> Result<F::Output, Overloaded> {
        let future = pin!(future.into_future());
        let Some(longest) = self.max_wait.filter(|_| task::class().is_some()) else {
            return self.shared.take_turn(future).await;
        };
        // Boxed, so that other waits need not carry the room for a timer.
        let bounded = Box::pin(timeout(longest, self.shared.take_turn(future))).await;
        bounded.unwrap_or_else(|_| Err(Overloaded::at(&self.shared.named, Reason::QueueTimeout)))
    }
}

impl Shared {
    async fn take_turn<F: Future>(&self, future: Pin<&mut F>) -> Result<F::Output, Overloaded> {
        let mut pending = self.waits.try_enter();
        if pending.is_none()
            && let Some(class) = task::class()
        {
            pending = match current::tab(|tab| tab.passes(&self.source)) {
                Some(true) => Some(self.waits.pass()),
                _ => Box::pin(queue(&self.named, self.waits.enter(class))).await?,
            };
        }
        let bill = pending.as_mut().and_then(|pending| pending.permit.take_bill());
        self.excuse_if_slow();
        let output = if bill.is_some() { watched(&self.source, future).await } else { future.await };
        pending.into_iter().for_each(Pending::served);
        self.excuse_if_slow();
        current::tab(|tab| tab.acquire(&self.source, bill));
        self.named.served();
        Ok(output)
    }

    /// Long waits here are ours to deal with, and the layers must not take them for another queue.
    #[inline]
    fn excuse_if_slow(&self) {
        if self.waits.is_slow() {
            current::note(|notes| (notes.met_queue, notes.has_turn) = (true, true));
        }
    }
}
