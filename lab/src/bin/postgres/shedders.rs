//! The ways to protect the pool that are compared.

use std::time::Duration;

use axum::Router;
use lab::socket::Setup;
use tower_shed::{ConcurrencyLayer, ShedLayer, TimedBottleneck};

use crate::{
    app,
    database::{Database, sqlx_pool},
};

/// Twice the pool, so that a query is always waiting for a connection that comes free.
const FIXED_LIMIT: usize = 20;
const ACQUIRE_TIMEOUT: Duration = Duration::from_millis(250);

pub struct Shedder {
    pub name: &'static str,
    /// Whether it runs without being asked for.
    pub default: bool,
    /// Makes the server's router from the database's URL.
    router: fn(&str) -> Router,
}

/// Each is on sqlx's pool, unless its name says otherwise.
pub const ALL: &[Shedder] = &[
    shedder("none", |url| app::router(Database::sqlx(url))),
    shedder("shed", |url| shed(Database::sqlx(url))),
    shedder("fixed-20", |url| app::router(Database::sqlx(url)).layer(ConcurrencyLayer::new(FIXED_LIMIT))),
    shedder("timeout-250ms", |url| app::router(sqlx_pool(url, Some(ACQUIRE_TIMEOUT)).into())),
    on_request("named", |url| shed(Database::sqlx(url).named())),
    on_request("timed", timed),
    on_request("deadpool-none", |url| app::router(Database::deadpool(url))),
    on_request("deadpool-shed", |url| shed(Database::deadpool(url))),
    on_request("deadpool-named", |url| shed(Database::deadpool(url).named())),
];

const fn shedder(name: &'static str, router: fn(&str) -> Router) -> Shedder {
    Shedder { name, default: true, router }
}

const fn on_request(name: &'static str, router: fn(&str) -> Router) -> Shedder {
    Shedder { name, default: false, router }
}

fn shed(database: Database) -> Router {
    app::router(database).layer(ShedLayer::new())
}

fn timed(url: &str) -> Router {
    let pool = sqlx_pool(url, None);
    let router = app::router(pool.clone().into());
    router.layer(ShedLayer::new().bottleneck(TimedBottleneck::new("db", move || pool.acquire())))
}

pub fn router(setup: &Setup) -> Router {
    let shedder = ALL.iter().find(|shedder| shedder.name == setup.shedder);
    (shedder.expect("names come from the same list").router)(&setup.backend)
}
