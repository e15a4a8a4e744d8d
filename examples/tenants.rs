//! A multi-tenant API: those who flood it bear the overload, and share what is left by their plans.
//!
//! ```text
//! cargo run --example tenants
//! ```

mod support;

use axum::extract::{Request, State};
use axum::{Router, middleware::map_request, routing::get};
use http::{StatusCode, header::AUTHORIZATION};
use std::{sync::Arc, time::Duration};
use support::Clients;
use tokio::sync::Semaphore;
use tower_shed::{Bottleneck, Overloaded, ShedLayer};

#[derive(Clone, Copy)]
struct Tenant {
    id: u32,
    weight: f64,
}

/// Shares go by what this finds, and not by anything that a client can make up.
async fn authenticate(mut request: Request) -> Result<Request, StatusCode> {
    let tenant = match request.headers().get(AUTHORIZATION).map(|key| key.as_bytes()) {
        Some(b"Bearer quiet") => Tenant { id: 1, weight: 1.0 },
        Some(b"Bearer free") => Tenant { id: 2, weight: 1.0 },
        Some(b"Bearer paid") => Tenant { id: 3, weight: 3.0 },
        _ => return Err(StatusCode::UNAUTHORIZED),
    };
    request.extensions_mut().insert(tenant);
    Ok(request)
}

/// The semaphore stands for a pool of four connections, so this serves nearly 200 a second.
async fn search(State((db, pool)): State<(Bottleneck, Arc<Semaphore>)>) -> Result<&'static str, Overloaded> {
    let _connection = db.wait(pool.acquire()).await?;
    tokio::time::sleep(Duration::from_millis(20)).await;
    Ok("ten results")
}

#[tokio::main]
async fn main() -> support::Result {
    let shed = ShedLayer::new()
        .fair_by(|head| head.extensions.get::<Tenant>().map(|tenant| tenant.id))
        .fair_weight(|head| head.extensions.get::<Tenant>().map_or(1.0, |tenant| tenant.weight))
        .max_wait(Duration::from_millis(500));
    let app = Router::new()
        .route("/search", get(search))
        .with_state((Bottleneck::new("db"), Arc::new(Semaphore::new(4))))
        .layer(shed)
        // The layer that is added last runs first.
        .layer(map_request(authenticate));
    let server = support::serve(app).await?;

    println!("Two tenants flood it for five seconds, and one of them has three times the weight:");
    let tenant = |key, count| Clients { count, path: "/search", key: Some(key) };
    support::show_load(server, [tenant("quiet", 1), tenant("free", 100), tenant("paid", 100)]).await?;
    Ok(())
}
