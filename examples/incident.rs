//! A shop that one tenant overloads, as `explain()`, the status page and the metrics show it.
//!
//! ```text
//! cargo run --example incident --features metrics,status
//! cargo run --example incident --features metrics,status -- 120   # for two minutes, to look at the page
//! ```

mod support;

use axum::{Router, extract::State, routing::get};
use metrics_exporter_prometheus::PrometheusBuilder;
use std::{net::SocketAddr, sync::Arc, time::Duration};
use support::{Arrivals, Result, TENANT};
use tokio::{net::TcpListener, sync::Semaphore, time::sleep};
use tower_shed::{Bottleneck, Handle, Overloaded, ShedLayer};

const DEFAULT_LENGTH: Duration = Duration::from_secs(8);
/// Each waiter holds a connection, and the default wait would need more than the usual 1,024 descriptors.
const MAX_WAIT: Duration = Duration::from_millis(400);
const POOL_SIZE: usize = 4;
const PAYMENT_LINES: usize = 2;
const ITEM: Duration = Duration::from_millis(5);
const SEARCH: Duration = Duration::from_millis(20);
const PAYMENT: Duration = Duration::from_millis(40);

/// This takes about a third of the pool.
const ORDINARY: [Arrivals; 4] = [
    Arrivals { tenant: "acme", path: "/item", rate: 80.0 },
    Arrivals { tenant: "birch", path: "/search", rate: 20.0 },
    Arrivals { tenant: "birch", path: "/checkout", rate: 10.0 },
    Arrivals { tenant: "crawler", path: "/search", rate: 15.0 },
];
const FLOOD: Arrivals = Arrivals { tenant: "crawler", path: "/search", rate: 450.0 };

struct Shop {
    /// Every route needs it. It has no name, so the adaptive limit has to find it.
    pool: Semaphore,
    payments: Bottleneck,
    payment_lines: Semaphore,
}

impl Shop {
    async fn query(&self, time: Duration) {
        let _connection = self.pool.acquire().await;
        sleep(time).await;
    }
}

async fn checkout(State(shop): State<Arc<Shop>>) -> std::result::Result<(), Overloaded> {
    shop.query(ITEM).await;
    let _line = shop.payments.wait(shop.payment_lines.acquire()).await?;
    sleep(PAYMENT).await;
    Ok(())
}

/// Serves the shop on a free port until the program ends.
pub async fn open() -> Result<(SocketAddr, Handle)> {
    let prometheus = PrometheusBuilder::new().install_recorder()?;
    // A client can make up a header. `tenants.rs` goes by what authentication finds.
    let shed = ShedLayer::new()
        .name("shop")
        .max_wait(MAX_WAIT)
        .fair_by_header(TENANT)
        .name_callers(|head| Some(head.headers.get(TENANT)?.to_str().ok()?.into()));
    let shop = Shop {
        pool: Semaphore::new(POOL_SIZE),
        payments: Bottleneck::new("payments"),
        payment_lines: Semaphore::new(PAYMENT_LINES),
    };
    let app = Router::new()
        .route("/item", get(async |shop: State<Arc<Shop>>| shop.query(ITEM).await))
        .route("/search", get(async |shop: State<Arc<Shop>>| shop.query(SEARCH).await))
        .route("/checkout", get(checkout))
        .with_state(Arc::new(shop))
        .layer(shed.clone())
        // After the layer, so never refused.
        .route("/metrics", get(move || async move { prometheus.render() }))
        .route_service("/shed", shed.handle().status_page());

    let socket = TcpListener::bind("127.0.0.1:0").await?;
    let server = socket.local_addr()?;
    tokio::spawn(axum::serve(shed.listener(socket), app).into_future());
    Ok((server, shed.handle()))
}

/// Ordinary traffic throughout, and the flood after the first third.
pub async fn trade(server: SocketAddr, length: Duration) -> Result {
    let calm = length / 3;
    let flood = async {
        sleep(calm).await;
        FLOOD.send(server, length - calm).await
    };
    let ordinary = futures_util::future::try_join_all(ORDINARY.map(|it| it.send(server, length)));
    tokio::try_join!(ordinary, flood).map(drop)
}

#[tokio::main]
async fn main() -> Result {
    let seconds = std::env::args().nth(1).map(|text| text.parse()).transpose()?;
    let length = seconds.map_or(DEFAULT_LENGTH, Duration::from_secs);
    let (server, handle) = open().await?;
    println!("The status page is at http://{server}/shed and the metrics are at http://{server}/metrics");

    let explain = async {
        sleep(length / 4).await;
        println!("\nOn an ordinary day:\n{}", handle.snapshot().explain());
        sleep(length * 7 / 10).await;
        println!("\nWhile a crawler floods it:\n{}", handle.snapshot().explain());
    };
    tokio::join!(trade(server, length), explain).0
}
