//! sqlx on PostgreSQL, with the pool as a named bottleneck. It fails unless a flood of reports is shed
//! and leaves checkouts and cached pages alone. It reads and writes no table.
//!
//! ```text
//! DATABASE_URL=postgres://user:password@localhost/postgres cargo run --example postgres
//! ```
//!
//! On Debian, `.ci/with-postgres cargo run --example postgres` gives it a server of its own.

mod support;

use axum::response::{ErrorResponse, Result};
use axum::{Router, extract::State, routing::get};
use http::StatusCode;
use sqlx::postgres::{PgPool, PgPoolOptions};
use std::{process::ExitCode, time::Duration};
use support::Clients;
use tower_shed::{Bottleneck, Priority, PriorityLayer, ShedLayer};

/// `Overloaded` becomes a 503 with `Retry-After`. The pool's own errors pass through as they are.
async fn query(State((db, pool)): State<(Bottleneck, PgPool)>) -> Result<&'static str> {
    let mut connection = db.wait(pool.acquire()).await?.map_err(failed)?;
    sqlx::query("SELECT pg_sleep(0.02)").execute(&mut *connection).await.map_err(failed)?;
    Ok("one row")
}

fn failed(error: sqlx::Error) -> ErrorResponse {
    eprintln!("{error}");
    StatusCode::INTERNAL_SERVER_ERROR.into()
}

#[tokio::main]
async fn main() -> support::Result<ExitCode> {
    let Ok(url) = std::env::var("DATABASE_URL") else {
        eprintln!("This example needs a PostgreSQL server. Name one in DATABASE_URL:");
        eprintln!("  DATABASE_URL=postgres://user:password@localhost/postgres cargo run --example postgres");
        eprintln!("or, with Debian's `postgresql` package, have a temporary one started:");
        eprintln!("  .ci/with-postgres cargo run --example postgres");
        return Ok(ExitCode::FAILURE);
    };
    let pool = PgPoolOptions::new().max_connections(4).connect(&url).await?;

    // The bottleneck takes each request's tier and longest wait from this layer.
    let tiers = PriorityLayer::new().path("/checkout", Priority::Critical);
    let shed = ShedLayer::new().priority(tiers).max_wait(Duration::from_millis(500));
    let handle = shed.handle();
    let app = Router::new()
        .route("/report", get(query))
        .route("/checkout", get(query))
        .route("/cached", get(|| async { "a page" }))
        .with_state((Bottleneck::new("db"), pool.clone()))
        .layer(shed);
    let server = support::serve(app).await?;

    println!("For five seconds, on four connections that serve nearly 200 queries a second:");
    let clients = |path, count| Clients { count, path, key: None };
    let crowd = [clients("/report", 200), clients("/checkout", 1), clients("/cached", 1)];
    let [reports, checkouts, cached] = support::show_load(server, crowd).await?;
    let db = &handle.snapshot().bottlenecks["db"];
    println!("{db:?}");

    assert!(db.refused > 0, "the flood was not shed");
    assert!(reports.served + checkouts.served >= 500, "the pool stood idle for half of the time");
    assert_eq!((checkouts.refused, cached.refused), (0, 0), "others paid for the flood");
    assert_eq!((db.pending, db.queued), (0, 0), "a place in the queue was lost");
    // This waits for each connection to come back.
    tokio::time::timeout(Duration::from_secs(10), pool.close()).await?;
    Ok(ExitCode::SUCCESS)
}
