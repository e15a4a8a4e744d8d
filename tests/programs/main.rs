//! The crate as real programs meet it. These tests need curl and nginx, so they are ignored unless
//! asked for:
//!
//! ```text
//! cargo test --all-features --test programs -- --ignored
//! ```

mod curl;
mod dead_replica;
mod nginx;
mod replica;
mod restart;
