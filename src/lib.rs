//! Tower layers that keep an axum, hyper or tonic service on time under overload.
//!
//! A service that takes on more than it can finish answers everyone late. These layers refuse the
//! excess early and cheaply, so that the rest is answered promptly.
//!
//! # Start with one line
//!
//! ```
//! use axum::{Router, routing::get};
//! use tower_shed::ShedLayer;
//!
//! let app: Router = Router::new().route("/", get(|| async { "hello" })).layer(ShedLayer::new());
//! ```
//!
//! [`ShedLayer`] needs no settings. It notices both handlers that use up the CPU and handlers that
//! wait on something full, and it leaves a healthy service alone. With tonic, give it to
//! `Server::builder().layer(..)`. With plain hyper, wrap your service in it.
//!
//! # Say what matters
//!
//! Optional requests are refused first, and critical ones last. Given a source of pressure, handlers
//! are also asked to do less before anything is refused.
//!
//! ```
//! # #[cfg(all(feature = "axum", feature = "sysinfo"))] {
//! use axum::{Router, routing::get};
//! use tower_shed::{Degraded, Gauge, Priority, PriorityLayer, ShedLayer};
//!
//! async fn product(Degraded(degraded): Degraded) -> &'static str {
//!     if degraded { "the product" } else { "the product, and its reviews" }
//! }
//!
//! let tiers = PriorityLayer::new()
//!     .path("/checkout", Priority::Critical)
//!     .path("/recommendations", Priority::Optional)
//!     .pressure(Gauge::cpu());
//! let app: Router = Router::new().route("/product", get(product)).layer(ShedLayer::new().priority(tiers));
//! # }
//! ```
//!
//! # The parts
//!
//! Each is a layer that works alone. [`ShedLayer`] contains the first two, and has a setter for each
//! of the others that puts it in the right order.
//!
//! | Layer | What it does |
//! |---|---|
//! | [`RuntimeDelayLayer`] | refuses when the async runtime cannot keep up |
//! | [`ConcurrencyLayer`] | limits requests in flight, adaptively or to a fixed number with a [`Queue`] |
//! | [`PriorityLayer`] | gives each request a tier, which the other layers honour |
//! | [`DeadlineLayer`] | does no work for a caller that has stopped waiting |
//! | `CpuLayer` | holds CPU use at a threshold, within a container's quota |
//! | [`GaugeLayer`] | refuses as memory, or a [`Gauge`] of yours, nears its capacity |
//! | [`SlowStartLayer`] | lets traffic back in gradually after a recovery |
//! | [`FallbackLayer`] | answers from a cheaper service instead of failing |
//!
//! The settings that they have in common are on [`GateLayer`]. [`Limiter`] is a limit without HTTP,
//! and a [`Gate`] is a rule of your own.
//!
//! # Shed whoever causes it
//!
//! | Part | What it does |
//! |---|---|
//! | [`fair_by`](GateLayer::fair_by) | gives each tenant an equal share once requests wait |
//! | [`Bottleneck`] | queues and refuses at a pool or a lock itself, as [`CpuBottleneck`] does at `spawn_blocking` |
//! | [`TimedBottleneck`] | tells the adaptive limit a pool's wait |
//! | [`ClientLayer`] | passes a request's tier and deadline on, and stops sending what would be refused |
//! | [`Listener`] | keeps serving established connections while new ones flood in |
//!
//! # What every layer promises
//!
//! - A refusal means that the handler never started, so it is safe to retry. It is a 503 with
//!   `Retry-After` and a [`Reason`], or a status for gRPC callers. [`Refusals`] changes the wording.
//! - One layer value is one limit, however often it is cloned or applied.
//! - The inner service's error type passes through, and any response body will do. The service must
//!   be `Clone`, and its response body comes back as a [`ShedBody`].
//! - `poll_ready` is always ready and takes no slot. A slot comes back however the request ends.
//! - Health checks and other [`Probes`] are never refused.
//! - A signal that is unreadable or stale admits.
//! - Making a layer needs no runtime. An impossible setting panics there, with its name.
//!
//! # Watch and steer
//!
//! A [`Handle`] reads a layer's [`Snapshot`], changes its settings, switches it off and drains it.
//! [`Snapshot::explain`] says what is saturated and who causes it.
//!
//! ```
//! use tower_shed::ShedLayer;
//!
//! // Admits everything, and counts what it would refuse.
//! let layer = ShedLayer::new().observe_only();
//! let handle = layer.handle();
//!
//! // Once the counts look right:
//! assert!(handle.snapshot().total.would_refuse.is_empty());
//! handle.set_observe_only(false);
//! ```
//!
//! # Further reading
//!
//! The features `axum`, `tonic` and `sysinfo` are on by default, and `serde`, `status`, `metrics` and `tracing`
//! are off. `docs/layers.md` in the source package says what each adds. The pages beside it cover
//! tenants and bottlenecks, chains of services, headers, operations, the control laws and the benchmarks,
//! and `examples/` has programs that run.

#![forbid(unsafe_code)]
#![warn(unnameable_types)]

mod bottleneck;
mod client;
mod connection;
pub mod gates;
mod http;
mod law;
mod limit;
mod listener;
mod middleware;
mod observe;
mod signal;
#[cfg(feature = "status")]
mod status;
mod types;
mod util;

pub use crate::http::{Deadline, Degraded, Head, Probes, Refusals, UploadListener};
pub use bottleneck::{Bottleneck, CpuBottleneck, Overloaded, TimedBottleneck};
pub use client::{ClientFuture, ClientLayer, ClientSnapshot, ShedClient};
pub use gates::layers::*;
pub use limit::{DropPolicy, Limiter, Permit, Queue, Slot, WaitChange};
pub use listener::{Connection, Listener};
pub use middleware::{
    Arrival, Carried, Ending, Fallback, FallbackFuture, Gate, GateLayer, Hold, ResponseFuture, Shed,
    ShedBody, carry,
};
pub use observe::{Force, Handle, Refused};
pub use signal::Gauge;
#[cfg(feature = "status")]
pub use status::StatusPage;
#[cfg(feature = "serde")]
pub use types::Config;
pub use types::{
    BottleneckSnapshot, ConnectionSnapshot, Counts, Decision, LimitCause, LimitChange, Priority, Reason,
    Resource, RouteSnapshot, Saturation, Setting, SettingError, Snapshot, User, WaitHistogram,
};

/// Compiles the Rust code in the manual.
#[cfg(all(doctest, feature = "axum", feature = "sysinfo"))]
mod manual {
    #[doc = include_str!("../README.md")]
    mod readme {}
    #[doc = include_str!("../docs/layers.md")]
    mod layers {}
    #[doc = include_str!("../docs/bottlenecks.md")]
    mod bottlenecks {}
    #[doc = include_str!("../docs/services.md")]
    mod services {}
    #[doc = include_str!("../docs/connections.md")]
    mod connections {}
    #[doc = include_str!("../docs/configuration.md")]
    mod configuration {}
    #[doc = include_str!("../docs/incidents.md")]
    mod incidents {}
    #[doc = include_str!("../docs/testing.md")]
    mod testing {}
    #[doc = include_str!("../docs/headers.md")]
    mod headers {}
    #[doc = include_str!("../docs/operations.md")]
    mod operations {}
}
