//! The ways to protect the pool that are compared.

use std::time::Duration;

use axum::Router;
use lab::socket::Setup;
use tower_shed::{ConcurrencyLayer, ShedLayer};

use crate::app;

/// Twice the pool, so that a query is always waiting for a connection that comes free.
const FIXED_LIMIT: usize = 20;
const ACQUIRE_TIMEOUT: Duration = Duration::from_millis(250);

pub struct Shedder {
    pub name: &'static str,
    /// Makes the server's router from the database's URL.
    router: fn(&str) -> Router,
}

pub const ALL: [Shedder; 4] = [
    Shedder { name: "none", router: |url| app::router(url, None) },
    Shedder { name: "shed", router: |url| app::router(url, None).layer(ShedLayer::new()) },
    Shedder {
        name: "fixed-20",
        router: |url| app::router(url, None).layer(ConcurrencyLayer::new(FIXED_LIMIT)),
    },
    Shedder { name: "timeout-250ms", router: |url| app::router(url, Some(ACQUIRE_TIMEOUT)) },
];

pub fn router(setup: &Setup) -> Router {
    let shedder = ALL.iter().find(|shedder| shedder.name == setup.shedder);
    (shedder.expect("names come from the same list").router)(&setup.backend)
}
