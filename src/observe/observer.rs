use super::counts::Tally;
use super::listening::{ConnectionCounts, ConnectionEvent, Listening};
use super::switches::{FORCED, Flags, Switches};
use super::waits::Waits;
use super::{Force, Names};
use crate::http::{Head, Routes};
use crate::law::RouteId;
use crate::limit::adaptive::Adaptive;
use crate::types::{Priority, Reason, Setting, SettingError, Snapshot};
use crate::util::{Stripes, alive, clock, lock};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock, Weak};
use tokio::sync::{Notify, futures::OwnedNotified};

/// Stands for a bottleneck's refusal, which has no reason of its own.
const OVERLOADED: Reason = Reason::Custom("overloaded");

/// A refusal, as [`on_refusal`](crate::GateLayer::on_refusal) sees it.
#[derive(Debug)]
#[non_exhaustive]
pub struct Refused<'a> {
    /// Why.
    pub reason: Reason,
    /// The request's tier.
    pub tier: Priority,
    /// Its route, from a bounded set that is safe as a label.
    pub route: &'a str,
    /// Its head.
    pub head: Head<'a>,
    /// `false` if the layer only observes, and the request was admitted.
    pub enforced: bool,
}

/// The part of a gate that a handle needs, without the gate's type.
pub(crate) trait Inspect: Send + Sync {
    fn report(&self, snapshot: &mut Snapshot);
    fn takes(&self, setting: Setting<'_>) -> bool;
    fn apply(&self, setting: Setting<'_>) -> bool;
}

/// What a layer shares with its handles. Each request in flight holds one local reference to it.
pub(crate) struct Observer {
    pub(crate) routes: Routes,
    /// The layer's adaptive limit, for bodies to find. A reference of their own would cost every request.
    pub(crate) adaptive: OnceLock<Adaptive>,
    pub(crate) callers: Names,
    pub(crate) waits: Waits,
    pub(crate) force: Mutex<Option<Force>>,
    /// What it was built from, of the settings that cannot change.
    #[cfg(feature = "serde")]
    pub(crate) config: Mutex<crate::types::Config>,
    switches: Switches,
    switched: Arc<Notify>,
    wants_routes: AtomicBool,
    has_handle: AtomicBool,
    tally: Tally,
    cancelled: AtomicU64,
    /// Unset until it has had a listener.
    listeners: OnceLock<Mutex<Vec<Weak<Listening>>>>,
    connections: ConnectionCounts,
    name: Mutex<&'static str>,
    gate: Mutex<Arc<dyn Inspect>>,
    #[cfg(feature = "tracing")]
    log: super::log::Spell,
    #[cfg(feature = "tracing")]
    connection_log: super::log::Spell,
    #[cfg(feature = "metrics")]
    pub(super) publisher: OnceLock<Arc<super::metrics::Publisher>>,
    #[cfg(feature = "metrics")]
    pub(super) connection_counters: [super::metrics::Kept; 4],
}

impl Observer {
    pub(crate) fn new(name: &'static str, gate: Arc<dyn Inspect>) -> Self {
        Self {
            routes: Routes::default(),
            adaptive: OnceLock::new(),
            callers: Names::default(),
            waits: Waits::default(),
            force: Mutex::default(),
            #[cfg(feature = "serde")]
            config: Mutex::default(),
            switches: Switches::default(),
            switched: Arc::default(),
            wants_routes: AtomicBool::new(cfg!(feature = "metrics")),
            has_handle: AtomicBool::new(false),
            tally: Tally::default(),
            cancelled: AtomicU64::new(0),
            listeners: OnceLock::new(),
            connections: ConnectionCounts::default(),
            name: Mutex::new(name),
            gate: Mutex::new(gate),
            #[cfg(feature = "tracing")]
            log: Default::default(),
            #[cfg(feature = "tracing")]
            connection_log: Default::default(),
            #[cfg(feature = "metrics")]
            publisher: Default::default(),
            #[cfg(feature = "metrics")]
            connection_counters: Default::default(),
        }
    }

    /// One with the same name and switches, and counts of its own.
    pub(crate) fn fork(&self, gate: Arc<dyn Inspect>) -> Self {
        let fork = Self::new(self.name(), gate);
        fork.switches.set(self.flags().0 & !FORCED, true);
        #[cfg(feature = "serde")]
        lock(&fork.config).clone_from(&lock(&self.config));
        fork.wants_routes.store(self.wants_routes(), Relaxed);
        fork
    }

    pub(super) fn name(&self) -> &'static str {
        *lock(&self.name)
    }

    /// Tells it from the other layers that exist.
    #[inline]
    pub(crate) fn id(&self) -> usize {
        std::ptr::from_ref(self).addr()
    }

    pub(super) fn report_counts(&self, now: f64, snapshot: &mut Snapshot) {
        self.tally.report(now, snapshot);
        snapshot.cancelled = self.cancelled.load(Relaxed);
        snapshot.waits = self.waits.snapshot();
        snapshot.connections = self.listeners().map(|listeners| self.connections.snapshot(&listeners));
    }

    pub(crate) fn set_name(&self, name: &'static str) {
        *lock(&self.name) = name;
    }

    pub(crate) fn set_gate(&self, gate: Arc<dyn Inspect>) {
        *lock(&self.gate) = gate;
    }

    pub(super) fn gate(&self) -> Arc<dyn Inspect> {
        lock(&self.gate).clone()
    }

    pub(crate) fn apply(&self, setting: Setting<'_>) -> Result<(), SettingError> {
        self.gate().apply(setting.check()?).then_some(()).ok_or_else(|| self.lacks(setting))
    }

    pub(super) fn lacks(&self, setting: Setting<'_>) -> SettingError {
        SettingError(format!("the `{}` layer has no part that takes {setting:?}", self.name()))
    }

    pub(super) fn switch(&self, flags: u8, on: bool) {
        self.switches.set(flags, on);
        self.switched.notify_waiters();
    }

    #[inline]
    pub(crate) fn flags(&self) -> Flags {
        self.switches.get()
    }

    /// Resolves at the next change of the switches.
    pub(crate) fn switched(&self) -> OwnedNotified {
        self.switched.clone().notified_owned()
    }

    /// Looking up the route has a cost, which is paid only if someone can read the result.
    #[inline]
    pub(crate) fn wants_routes(&self) -> bool {
        self.wants_routes.load(Relaxed)
    }

    pub(crate) fn note_handle(&self) {
        self.has_handle.store(true, Relaxed);
        self.want_routes();
    }

    pub(crate) fn has_handle(&self) -> bool {
        self.has_handle.load(Relaxed)
    }

    pub(crate) fn want_routes(&self) {
        self.wants_routes.store(true, Relaxed);
    }

    #[cfg(feature = "sysinfo")]
    pub(crate) fn total_admitted(&self) -> u64 {
        self.tally.admitted()
    }

    pub(crate) fn degraded(&self, route: RouteId, tier: Priority) {
        self.tally.route(route).degrade(tier);
        #[cfg(feature = "metrics")]
        super::metrics::degraded(self, route, tier);
    }

    pub(crate) fn would_hold(&self, route: RouteId, tier: Priority) {
        self.tally.route(route).would_hold(tier);
        #[cfg(feature = "metrics")]
        super::metrics::would_hold(self, route, tier);
    }

    /// Those that still have a socket or a connection.
    pub(super) fn listeners(&self) -> Option<Vec<Arc<Listening>>> {
        self.listeners.get().map(|listeners| alive(listeners, Weak::upgrade))
    }

    pub(crate) fn cancelled(&self) {
        self.cancelled.fetch_add(1, Relaxed);
        #[cfg(feature = "metrics")]
        super::metrics::cancelled(self);
    }
}

impl Stripes<Observer> {
    #[inline]
    pub(crate) fn admitted(&self, route: RouteId, tier: Priority) {
        self.tally.admit(route, tier);
        #[cfg(feature = "metrics")]
        super::metrics::admitted(self, &self.tally.route(route).counters[tier as usize], route, tier);
        #[cfg(feature = "tracing")]
        self.log.admitted(|| self.name());
    }

    pub(crate) fn refused(&self, route: RouteId, tier: Priority, reason: Reason, enforced: bool) {
        let (counts, index) = (self.tally.route(route), self.tally.index(reason));
        counts.refuse(tier, index, enforced);
        if self.wants_routes() || cfg!(feature = "tracing") {
            counts.refusing.add(clock::now(), index);
        }
        #[cfg(feature = "metrics")]
        {
            let kept = counts.refusal_counters[usize::from(enforced)].get_or_init(Box::default);
            super::metrics::refused(self, &kept[index][tier as usize], route, tier, reason, enforced);
        }
        #[cfg(feature = "tracing")]
        self.log.refused(self, index, reason, route, enforced);
    }

    pub(crate) fn overloaded(&self, route: RouteId, tier: Priority) {
        let (counts, index) = (self.tally.route(route), self.tally.index(OVERLOADED));
        counts.overload(tier);
        counts.refusing.add(clock::now(), index);
        #[cfg(feature = "tracing")]
        self.log.refused(self, index, OVERLOADED, route, true);
        #[cfg(feature = "metrics")]
        super::metrics::overloaded(self, route, tier);
    }

    /// Adds a listener, which is reported until it is dropped.
    pub(crate) fn listen(&self) -> Arc<Listening> {
        let listening = Arc::<Listening>::default();
        lock(self.listeners.get_or_init(Mutex::default)).push(Arc::downgrade(&listening));
        listening
    }

    pub(crate) fn connection(&self, event: ConnectionEvent) {
        self.connections.add(event);
        #[cfg(feature = "metrics")]
        super::metrics::connection(self, event);
        #[cfg(feature = "tracing")]
        self.connection_log.connection(self, event);
    }
}
