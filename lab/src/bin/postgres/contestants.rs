//! The ways to protect the pool that are compared.

use std::time::Duration;

use axum::Router;
use load::Setup;
use tower_shed::{ConcurrencyLayer, ShedLayer};

use crate::app;

/// Twice the pool, so that a query is always waiting for a connection that comes free.
const FIXED_LIMIT: usize = 20;
const ACQUIRE_TIMEOUT: Duration = Duration::from_millis(250);

pub struct Contestant {
    pub name: &'static str,
    /// Makes the server's router from the database's URL.
    router: fn(&str) -> Router,
}

pub const ALL: [Contestant; 4] = [
    Contestant { name: "none", router: |url| app::router(url, None) },
    Contestant { name: "shed", router: |url| app::router(url, None).layer(ShedLayer::new()) },
    Contestant {
        name: "fixed-20",
        router: |url| app::router(url, None).layer(ConcurrencyLayer::new(FIXED_LIMIT)),
    },
    Contestant { name: "timeout-250ms", router: |url| app::router(url, Some(ACQUIRE_TIMEOUT)) },
];

pub fn router(setup: &Setup) -> Router {
    let contestant = ALL.iter().find(|contestant| contestant.name == setup.shedder);
    (contestant.expect("names come from the same list").router)(&setup.backend)
}
