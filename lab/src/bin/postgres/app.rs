//! The service under test: a shop's tables, and a query for each route.
//!
//! Each query does a little real work and sleeps in the database for the cost that its request names.
//! So the pool is the bottleneck, however few cores there are. A request that names a wait for something
//! unlimited is a cache hit: it only waits, and never reaches the pool.

use axum::{
    Router,
    extract::State,
    routing::{MethodRouter, get},
};
use lab::socket::Cost;
use tower_shed::ConcurrencyLayer;

use crate::database::Database;

pub const READS: &str = "/reads";
pub const ORDERS: &str = "/orders";
pub const REPORTS: &str = "/reports";
/// Updates [`HOT_ITEM`], under a limit of its own.
pub const STOCK: &str = "/stock";

pub const STOCK_LIMIT: usize = 3;
pub const HOT_ITEM: i32 = 1;
const ITEMS: i32 = 10_000;

// In each of these, `$1` is an item and `$2` is the cost in seconds.
const READ: &str = "SELECT (SELECT price FROM items WHERE id = $1), pg_sleep($2)";
const ORDER: &str = "\
    WITH placed AS (INSERT INTO orders SELECT id, price FROM items WHERE id = $1) SELECT pg_sleep($2)";
const REPORT: &str = "\
    SELECT (SELECT sum(price * stock) FROM items WHERE id BETWEEN $1 AND $1 + 100), pg_sleep($2)";
const RESTOCK: &str = "\
    WITH added AS (UPDATE items SET stock = stock + 1 WHERE id = $1) SELECT pg_sleep($2)";

pub fn schema() -> String {
    format!(
        "CREATE TABLE items (id int PRIMARY KEY, price int NOT NULL, stock bigint NOT NULL);
         CREATE TABLE orders (item int NOT NULL, price int NOT NULL);
         INSERT INTO items SELECT id, id, 0 FROM generate_series(1, {ITEMS}) AS id;
         ANALYZE items;"
    )
}

pub fn router(database: Database) -> Router {
    let any_item = || fastrand::i32(1..=ITEMS);
    Router::new()
        .route(READS, query(READ, any_item))
        .route(ORDERS, query(ORDER, any_item))
        .route(REPORTS, query(REPORT, any_item))
        .route(STOCK, query(RESTOCK, || HOT_ITEM).layer(ConcurrencyLayer::new(STOCK_LIMIT)))
        .with_state(database)
}

fn query(sql: &'static str, item: fn() -> i32) -> MethodRouter<Database> {
    get(move |State(database): State<Database>, cost: Cost| async move {
        if cost.wait().is_zero() {
            return database.execute(sql, item(), cost.total().as_secs_f64()).await;
        }
        tokio::time::sleep(cost.wait()).await;
        Ok(())
    })
}
