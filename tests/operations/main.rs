//! What `docs/operations.md` says of other software. The tests that need promtool are
//! ignored unless asked for:
//!
//! ```text
//! cargo test --test operations -- --include-ignored
//! ```

mod promql;
mod route_names;
mod support;
mod tower_limit;
