//! Three services in a chain, of which the last is overloaded. Checkouts get through all three while browsing
//! floods them, though only the first knows which is which.
//!
//! ```text
//! cargo run --example chain
//! ```

mod support;

use axum::{Router, body::Body, extract::State, routing::get};
use http::{Request, StatusCode};
use hyper_util::client::legacy::{Client, connect::HttpConnector};
use hyper_util::rt::TokioExecutor;
use std::{net::SocketAddr, time::Duration};
use support::Clients;
use tokio::sync::Semaphore;
use tower::{Layer, ServiceExt};
use tower_shed::{ClientLayer, DeadlineLayer, Priority, PriorityLayer, ShedClient, ShedLayer};

/// The next service in the chain.
#[derive(Clone)]
struct Next {
    client: ShedClient<Client<HttpConnector, Body>>,
    address: SocketAddr,
}

impl Next {
    fn new(layer: &ClientLayer, address: SocketAddr) -> Self {
        Self { client: layer.layer(Client::builder(TokioExecutor::new()).build_http()), address }
    }

    /// The call has the tier, time left and cohort of the request that is being handled.
    async fn get(&self, path: &str) -> Result<(), StatusCode> {
        let request = Request::get(format!("http://{}{path}", self.address)).body(Body::empty());
        let response = self.client.clone().oneshot(request.expect("a valid address")).await;
        match response.map_err(|_| StatusCode::BAD_GATEWAY)?.status() {
            StatusCode::OK => Ok(()),
            _ => Err(StatusCode::SERVICE_UNAVAILABLE),
        }
    }
}

async fn page(State(orders): State<Next>) -> Result<(), StatusCode> {
    orders.get("/basket").await
}

/// It needs all three answers, so an answer to only some would be wasted.
async fn basket(State(stock): State<Next>) -> Result<(), StatusCode> {
    for item in 1..=3 {
        stock.get(&format!("/items/{item}")).await?;
    }
    Ok(())
}

/// About 400 a second, which is 130 baskets.
async fn item() {
    static CONNECTIONS: Semaphore = Semaphore::const_new(4);
    let _connection = CONNECTIONS.acquire().await;
    tokio::time::sleep(Duration::from_millis(9)).await;
}

#[tokio::main]
async fn main() -> support::Result {
    // Only our own services can reach these two, so they believe what they are told.
    let shed = ShedLayer::new().trust_callers().max_wait(Duration::from_millis(100));
    let stock = Router::new().route("/items/{id}", get(item)).layer(shed);
    let to_stock = ClientLayer::new();
    let stock = Next::new(&to_stock, support::serve(stock).await?);

    let orders = Router::new().route("/basket", get(basket)).layer(ShedLayer::new().trust_callers());
    let to_orders = ClientLayer::new();
    let orders = Next::new(&to_orders, support::serve(orders.with_state(stock)).await?);

    // The edge trusts nobody. It gives each request its tier and its deadline.
    let tiers =
        PriorityLayer::new().path("/checkout", Priority::Critical).path("/browse", Priority::Optional);
    let deadline = DeadlineLayer::new().default_budget(Duration::from_secs(10));
    let edge = Router::new()
        .route("/checkout", get(page))
        .route("/browse", get(page))
        .layer(ShedLayer::new().priority(tiers).deadline(deadline));
    let edge = support::serve(edge.with_state(orders)).await?;

    println!("edge -> orders -> stock, for five seconds:");
    let crowd = |count, path| Clients { count, path, key: None };
    support::show_load(edge, [crowd(4, "/checkout"), crowd(300, "/browse")]).await?;
    for (name, layer) in [("edge", to_orders), ("orders", to_stock)] {
        let calls = layer.snapshot();
        println!(
            "  {name} sent {} calls, and answered {} by itself",
            calls.sent,
            calls.throttled + calls.expired
        );
    }
    Ok(())
}
