//! The crate's behaviour, through its public API.

mod support;

mod adaptive;
mod budgets;
mod callers;
mod ceiling;
mod concurrency;
#[cfg(feature = "serde")]
mod config;
mod cost;
mod covering;
mod deadline;
mod explain;
mod fair;
mod fallback;
mod force;
mod gauges;
mod grpc;
mod handle;
mod own_gate;
mod priority;
mod probes;
mod queue;
mod readiness;
mod refusals;
mod relayed;
mod routes;
mod runtime;
mod servers;
mod setters;
mod settings;
mod shutdown;
mod slow_start;
#[cfg(feature = "status")]
mod status;
mod streams;
#[cfg(feature = "sysinfo")]
mod system;
#[cfg(any(feature = "metrics", feature = "tracing"))]
mod telemetry;
#[cfg(all(feature = "axum", feature = "tonic"))]
mod uploads;
