use super::observer::Observer;
use super::switches::{CLOSING, DRAINING, FORCED, LAME_DUCK, OBSERVE, OFF};
use crate::types::{Priority, Reason, Setting, SettingError, Snapshot};
use crate::util::{Census, Stripes, clock, lock};
use std::time::Duration;

/// Looking now and then spares every request the cost of announcing its end.
const DRAIN_CHECK: Duration = Duration::from_millis(5);

/// Watches and steers one layer while it serves. It is cheap to clone.
///
/// ```
/// use tower_shed::{ConcurrencyLayer, Setting};
///
/// let layer = ConcurrencyLayer::new(100);
/// let handle = layer.handle();
///
/// handle.set(Setting::Limit(50))?;
/// assert_eq!(handle.snapshot().limit, Some(50));
/// # Ok::<(), tower_shed::SettingError>(())
/// ```
#[derive(Clone, Debug)]
pub struct Handle(pub(crate) Stripes<Observer>);

/// A decision for [`Handle::force`]. Probes are never touched.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Force {
    /// Refuses every request.
    Refusal(Reason),
    /// Refuses the requests of lower tiers than this.
    RefusalBelow(Priority, Reason),
    /// Has all but critical requests answered in [degraded](crate::Degraded) mode.
    Degraded,
}

impl Force {
    pub(crate) fn refusal(self, tier: Priority) -> Option<Reason> {
        match self {
            Self::Refusal(reason) => Some(reason),
            Self::RefusalBelow(spared, reason) => (tier < spared).then_some(reason),
            Self::Degraded => None,
        }
    }
}

impl Handle {
    /// The layer's readings and counts.
    pub fn snapshot(&self) -> Snapshot {
        self.0.snapshot()
    }

    /// Changes a limit or a threshold.
    ///
    /// # Errors
    /// If the value is impossible, or the layer has no part that takes it. Nothing changes then.
    pub fn set(&self, setting: Setting<'_>) -> Result<(), SettingError> {
        self.0.apply(setting)
    }

    /// Counts what would be refused and admits everything, waiters included, or goes back to refusing.
    pub fn set_observe_only(&self, observe_only: bool) {
        self.0.switch(OBSERVE, observe_only);
    }

    /// The off switch. A layer that is off admits everything, waiters included, and still labels,
    /// counts and drains.
    pub fn set_enabled(&self, enabled: bool) {
        self.0.switch(OFF, !enabled);
    }

    /// For your tests: decides on new requests with no load, until it is called with `None`. The replies, counts and
    /// fallbacks are the real ones. It does nothing while the layer is off or only observes.
    ///
    /// ```
    /// use tower_shed::{Force, Reason, ShedLayer};
    ///
    /// let layer = ShedLayer::new();
    /// layer.handle().force(Force::Refusal(Reason::QueueFull));
    /// ```
    pub fn force(&self, force: impl Into<Option<Force>>) {
        let force = force.into();
        *lock(&self.0.force) = force;
        self.0.switch(FORCED, force.is_some());
    }

    /// Stops a server without failing a request. Give this to axum's `with_graceful_shutdown` or to
    /// tonic's `serve_with_shutdown`.
    ///
    /// After the `signal`, the layer is a [lame duck](Self::lame_duck) for the `notice`, which should
    /// be as long as your balancer takes to stop sending. Then [`closing`](Self::closing) resolves,
    /// and so does this. The server stops listening, and finishes the requests that it has.
    ///
    /// ```no_run
    /// # async fn serve(listener: tokio::net::TcpListener, app: axum::Router) -> std::io::Result<()> {
    /// use std::time::Duration;
    ///
    /// let shed = tower_shed::ShedLayer::new();
    /// let stop = shed.handle().shutdown(tokio::signal::ctrl_c(), Duration::from_secs(5));
    /// axum::serve(listener, app.layer(shed)).with_graceful_shutdown(stop).await
    /// # }
    /// ```
    pub fn shutdown<F: Future>(&self, signal: F, notice: Duration) -> impl Future<Output = ()> + use<F> {
        let handle = self.clone();
        async move {
            signal.await;
            handle.lame_duck();
            tokio::time::sleep(notice).await;
            handle.0.switch(CLOSING, true);
        }
    }

    /// Asks callers to go elsewhere, and serves those that still come.
    ///
    /// [Readiness probes](crate::Probes::readiness) are refused with `draining`, and HTTP/1 responses
    /// say `Connection: close`.
    pub fn lame_duck(&self) {
        self.0.switch(LAME_DUCK, true);
    }

    /// Resolves when long streams should end: at a [`drain`](Self::drain), or once the notice of a
    /// [`shutdown`](Self::shutdown) is over.
    pub fn closing(&self) -> impl Future<Output = ()> + Send + use<> {
        let observer = self.0.clone();
        async move {
            while let switched = observer.switched()
                && !observer.flags().any(CLOSING)
            {
                switched.await;
            }
        }
    }

    /// Refuses new requests with `draining` from this call on, and resolves when the last one has
    /// ended, body and kept slots included.
    ///
    /// Requests that already wait are served in their turn, however long that takes, and probes are
    /// served too. HTTP/1 responses say `Connection: close`. Streams that never end should watch
    /// [`closing`](Self::closing), or else put a timeout around this.
    ///
    /// The layer's [listeners](crate::GateLayer::listener) close the connections that they have as those become idle,
    /// and this waits for that, and for their WebSockets. They go on accepting.
    pub fn drain(&self) -> impl Future<Output = ()> + Send + use<> {
        self.0.switch(DRAINING | CLOSING, true);
        let (observer, began) = (self.0.clone(), clock::now());
        let drain_connections = move |observer: &Observer| {
            let listeners =
                observer.listeners().filter(|_| observer.flags().any(DRAINING)).unwrap_or_default();
            listeners.iter().filter(|it| it.table.drain(began, clock::now())).count() > 0
        };
        drain_connections(&observer);
        async move {
            let is_busy = |it: Snapshot| it.in_flight > 0 || it.cost_in_flight > Some(0);
            while drain_connections(&observer) | is_busy(observer.readings()) || observer.count() > 0 {
                tokio::time::sleep(DRAIN_CHECK).await;
            }
        }
    }

    /// Undoes [`lame_duck`](Self::lame_duck) and [`drain`](Self::drain).
    pub fn resume(&self) {
        self.0.switch(DRAINING | LAME_DUCK | CLOSING, false);
    }
}
