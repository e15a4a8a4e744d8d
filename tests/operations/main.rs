//! What `docs/operations.md` says of other software. The tests that need nginx or promtool are
//! ignored unless asked for:
//!
//! ```text
//! cargo test --test operations -- --include-ignored
//! ```

mod dead_replica;
mod promql;
mod route_names;
mod support;
mod tower_limit;
