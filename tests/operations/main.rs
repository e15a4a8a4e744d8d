//! What `docs/operations.md` and `docs/incidents.md` say of other software. The tests that need promtool,
//! Prometheus or Chromium are ignored unless asked for:
//!
//! ```text
//! cargo test --all-features --test operations -- --include-ignored
//! ```

mod alerts;
#[cfg(all(feature = "status", target_os = "linux"))]
mod chromium;
#[cfg(all(feature = "metrics", feature = "status"))]
mod dashboard;
#[cfg(all(feature = "metrics", feature = "status"))]
mod prometheus;
mod promql;
mod route_names;
#[cfg(all(feature = "status", target_os = "linux"))]
mod status_page;
mod support;
mod tower_limit;
