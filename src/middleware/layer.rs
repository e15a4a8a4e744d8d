use super::core::{Common, Core};
use super::{Gate, Shed};
use crate::http::{Callers, Head, Probes, Refusals};
use crate::observe::{Handle, Observer, Refused};
use crate::types::Setting;
use crate::types::setting::{header, or_panic};
use crate::util::{Stripes, opaque_debug};
use std::hash::Hash;
use std::sync::Arc;
use tower_layer::Layer;

/// A layer that runs a [`Gate`]. Every layer of this crate that refuses is one, and has the
/// methods below.
///
/// One value is one limit: its state is shared by every clone and by every service that it wraps,
/// however often axum or tonic applies it. Making one needs no runtime.
///
/// A setter changes only the value that it returns. So one that is called on a clone gives a layer
/// with its own handle, counts and adaptive limit, though a fixed limit's slots stay shared. The
/// exceptions are `refusals`, `probes`, `route_key`, `on_refusal`, `refuse_when_not_ready` and the
/// `fair_` setters, after which the two still share all of those.
#[derive(Clone)]
#[must_use = "a layer does nothing until it is added to a service"]
pub struct GateLayer<G>(Stripes<Core<G>>);

opaque_debug!(GateLayer<G>);

// `Clone` is asked for here as well, so that the compiler names it where the layer is applied.
impl<S: Clone, G> Layer<S> for GateLayer<G> {
    type Service = Shed<S, G>;

    fn layer(&self, inner: S) -> Shed<S, G> {
        Shed::new(inner, &self.0)
    }
}

impl<G: Gate + Default> Default for GateLayer<G> {
    fn default() -> Self {
        Self::from_gate(G::default())
    }
}

impl<G: Gate> GateLayer<G> {
    /// A layer for your own gate.
    pub fn from_gate(gate: G) -> Self {
        let observer = Stripes::new(Observer::new(G::NAME, Arc::new(gate.clone())));
        Self(Stripes::new(Core {
            gate,
            observer,
            sharers: Arc::default(),
            common: Common::default(),
            customised: false,
        }))
    }

    /// A handle for watching and steering this layer.
    ///
    /// Counts are kept by route from the moment that the first handle is taken.
    pub fn handle(&self) -> Handle {
        self.0.observer.note_handle();
        Handle(self.0.observer.clone())
    }

    /// Names the layer in snapshots, metrics and logs. Two layers of one kind each need a name.
    pub fn name(self, name: &'static str) -> Self {
        let layer = self.unshared();
        layer.0.observer.set_name(name);
        layer.common(|_| ())
    }

    /// Counts what it would refuse, and admits everything. A [`Handle`] can change this later.
    pub fn observe_only(self) -> Self {
        let layer = self.unshared();
        layer.handle().set_observe_only(true);
        layer.common(|_| ())
    }

    /// Starts it switched on or off, as your configuration says. A [`Handle`] can change this later.
    pub fn enabled(self, enabled: bool) -> Self {
        let layer = self.unshared();
        Handle(layer.0.observer.clone()).set_enabled(enabled);
        layer.common(|_| ())
    }

    /// How refusals are worded.
    pub fn refusals(self, refusals: Refusals) -> Self {
        self.common(|common| common.refusals = refusals)
    }

    /// Which paths are never shed. Layers further in honour the paths that you add here.
    pub fn probes(self, probes: Probes) -> Self {
        self.common(|common| common.probes = probes)
    }

    /// Refuses with `not_ready` when the inner service is not ready, instead of waiting for it.
    pub fn refuse_when_not_ready(self) -> Self {
        self.common(|common| common.refuse_not_ready = true)
    }

    /// Names each request's route, for the adaptive limit and the counts.
    ///
    /// `None` leaves it to the default: the gRPC method, or the method and axum's matched path. A key
    /// becomes a route once a request with it has succeeded. There is room for 4,095 routes, and
    /// all other requests share one.
    pub fn route_key(
        self,
        key: impl for<'a> Fn(&Head<'a>) -> Option<&'a str> + Send + Sync + 'static,
    ) -> Self {
        self.common(|common| common.route_key = Some(Arc::new(move |head| key(head).map(Into::into))))
    }

    /// As [`route_key`](Self::route_key), for a key that the closure builds.
    ///
    /// ```
    /// let layer = tower_shed::ShedLayer::new().route_key_owned(|head| {
    ///     let section = head.path().split('/').nth(1)?;
    ///     Some(format!("{} /{section}", head.method))
    /// });
    /// ```
    pub fn route_key_owned(self, key: impl Fn(&Head<'_>) -> Option<String> + Send + Sync + 'static) -> Self {
        self.common(|common| common.route_key = Some(Arc::new(move |head| key(head).map(Into::into))))
    }

    /// Tells callers apart by a key, so that an overload is borne by whoever causes it.
    ///
    /// It changes nothing until requests wait. Each caller then gets an equal share of slot time, as
    /// measured, and what one does not use goes to the others. That holds in all of this layer's queues,
    /// and in each [`Bottleneck`](crate::Bottleneck) behind it. A fixed limit needs a queue for it.
    ///
    /// `None` is a key like any other. Keys share one share until a request with them has been admitted,
    /// so inventing one for each request gains nothing. Only a hash of a key is kept.
    ///
    /// ```
    /// #[derive(Clone, Hash)]
    /// struct Tenant(u64);
    ///
    /// // Authentication, further out, has put the tenant there.
    /// let layer = tower_shed::ShedLayer::new().fair_by(|head| head.extensions.get::<Tenant>().cloned());
    /// ```
    pub fn fair_by<K: Hash>(self, key: impl Fn(&Head<'_>) -> K + Send + Sync + 'static) -> Self {
        self.common(|common| common.callers = Some(Callers::by(key)))
    }

    /// As [`fair_by`](Self::fair_by), with a header's first value as the key. Requests without one share a key.
    ///
    /// # Panics
    /// Unless it is a header name.
    #[track_caller]
    pub fn fair_by_header(self, name: &str) -> Self {
        let name = or_panic(header("fair_by_header", name));
        self.common(|common| common.callers = Some(Callers::by_header(name)))
    }

    /// Makes each caller's share under [`fair_by`](Self::fair_by) proportional to a weight, which is 1 by
    /// default. Take it from something that clients cannot set.
    ///
    /// It is kept between a millionth and a million, and NaN counts as 1.
    pub fn fair_weight(self, weight: impl Fn(&Head<'_>) -> f64 + Send + Sync + 'static) -> Self {
        self.common(|common| common.weight = Some(Arc::new(weight)))
    }

    /// Names callers under [`fair_by`](Self::fair_by) in [`Snapshot::explain`](crate::Snapshot::explain), the logs and the
    /// status page. Without it they are numbers, since keys may be secrets. They never become labels of metrics.
    ///
    /// It is called for few requests. 4,096 names are kept, those of busy callers above all.
    ///
    /// ```
    /// let layer = tower_shed::ShedLayer::new()
    ///     .fair_by_header("x-tenant")
    ///     .name_callers(|head| Some(head.headers.get("x-tenant")?.to_str().ok()?.into()));
    /// ```
    pub fn name_callers(self, name: impl Fn(&Head<'_>) -> Option<String> + Send + Sync + 'static) -> Self {
        self.common(|common| common.caller_name = Some(Arc::new(name)))
    }

    /// Calls this for each refusal, on the request's task. Keep it quick: it runs under overload.
    pub fn on_refusal(self, callback: impl Fn(&Refused<'_>) + Send + Sync + 'static) -> Self {
        self.0.observer.want_routes();
        self.common(|common| common.on_refusal = Some(Arc::new(callback)))
    }

    #[cfg(feature = "serde")]
    pub(crate) fn trusts_callers(&self) -> bool {
        self.0.common.trusts_callers
    }

    pub(crate) fn trusting(self) -> Self {
        self.common(|common| common.trusts_callers = true)
    }

    fn common(self, change: impl FnOnce(&mut Common)) -> Self {
        let mut core = Core { customised: true, ..Core::clone(&self.0) };
        change(&mut core.common);
        Self(Stripes::new(core))
    }

    /// Whether another layer or a service has the same state. Handles do not count.
    pub(crate) fn is_shared(&self) -> bool {
        !self.0.is_unique() || Arc::strong_count(&self.0.sharers) > 1
    }

    /// This layer if it is not shared, so that handles taken earlier go on working. Otherwise a copy.
    fn unshared(self) -> Self {
        if !self.is_shared() {
            return self;
        }
        let gate = self.0.gate.fork();
        let observer = Stripes::new(self.0.observer.fork(Arc::new(gate.clone())));
        Self(Stripes::new(Core { gate, observer, sharers: Arc::default(), ..Core::clone(&self.0) }))
    }

    pub(crate) fn observer(&self) -> &Stripes<Observer> {
        &self.0.observer
    }

    pub(crate) fn gate_ref(&self) -> &G {
        &self.0.gate
    }

    pub(crate) fn probe_list(&self) -> &Probes {
        &self.0.common.probes
    }

    pub(crate) fn with_gate(self, change: impl FnOnce(&mut G)) -> Self {
        let mut core = Core::clone(&self.unshared().0);
        change(&mut core.gate);
        core.observer.set_gate(Arc::new(core.gate.clone()));
        Self(Stripes::new(core))
    }

    /// Applies a setting that a handle could also change.
    #[track_caller]
    pub(crate) fn with_setting(self, setting: Setting<'_>) -> Self {
        let layer = self.unshared();
        or_panic(layer.0.observer.apply(setting));
        layer
    }

    /// The gate alone, to become a part of another layer, whose common settings then apply.
    #[track_caller]
    pub(crate) fn into_part(self) -> G {
        assert!(
            !self.0.customised && !self.0.observer.has_handle(),
            "tower-shed: use `refusals`, `probes`, `fair_by`, `handle` and the other common methods on the ShedLayer, \
             and not on its `{}` part",
            G::NAME
        );
        self.unshared().0.gate.clone()
    }
}
