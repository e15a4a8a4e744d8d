//! Prometheus metrics: install a recorder, and every layer reports to it.
//!
//! ```text
//! cargo run --example prometheus --features metrics
//! ```

mod support;

use axum::{Router, routing::get};
use metrics_exporter_prometheus::PrometheusBuilder;
use std::time::Duration;
use tokio::time::sleep;
use tower_shed::{ConcurrencyLayer, ShedLayer};

#[tokio::main]
async fn main() -> support::Result {
    // Before the first request. An exporter for `metrics` 0.24 will do as well as one for 0.25.
    let prometheus = PrometheusBuilder::new().install_recorder()?;

    let app = Router::new()
        .route("/orders/{id}", get(|| sleep(Duration::from_millis(300))))
        // `/metrics` is a probe, so it is served however full the service is.
        .route("/metrics", get(move || async move { prometheus.render() }))
        .layer(ShedLayer::new().concurrency(ConcurrencyLayer::new(2)));
    let server = support::serve(app).await?;

    println!("Five requests at once, with room for two:");
    support::show_burst(server, "/orders/7", 5).await?;

    // Gauges are published once a second.
    sleep(Duration::from_secs(1)).await;
    support::show(server, "/metrics").await?;
    Ok(())
}
