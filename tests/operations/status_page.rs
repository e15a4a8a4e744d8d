//! The status page of an overloaded service, in a real browser.

use crate::chromium::rendered;
use crate::support::{between, serve, until};
use axum::{Router, body::Body, middleware::map_response, response::Response};
use http::Request;
use std::time::Duration;
use tokio::time::sleep;
use tower::{Layer, ServiceExt};
use tower_shed::{ConcurrencyLayer, Head, Queue, ShedLayer};

const ROUTE: &str = "x-route";
const CALLER: &str = "x-caller";
const HOSTILE_ROUTE: &str = "</script><img src=x onerror=route()>";
const HOSTILE_CALLER: &str = "</script><img src=x onerror=caller()>";
/// A route that has its first request after the page has been made.
const LATER: &str = "/later";
const WORK: Duration = Duration::from_millis(20);
const FLOOD_EVERY: Duration = Duration::from_millis(5);
const QUEUE_LENGTH: usize = 10;
/// Without a listener there is none for connections.
const PLOTS: usize = 4;
/// Enough for each plot to have a line.
const HISTORY: Duration = Duration::from_secs(4);
/// Enough for the page to refresh itself twice.
const WATCH: Duration = Duration::from_millis(2500);

fn header<'a>(head: &Head<'a>, name: &str) -> Option<&'a str> {
    head.headers.get(name)?.to_str().ok()
}

async fn is_served(app: Router, route: &str, caller: &str) -> bool {
    let request = Request::get("/").header(ROUTE, route).header(CALLER, caller).body(Body::empty());
    app.oneshot(request.unwrap()).await.unwrap().status().is_success()
}

async fn page_during_a_flood() -> String {
    let shed = ShedLayer::new()
        .concurrency(ConcurrencyLayer::new(1).queue(Queue::new(QUEUE_LENGTH)))
        .route_key(|head| header(head, ROUTE))
        .fair_by_header(CALLER)
        .name_callers(|head| header(head, CALLER).map(Into::into));
    let app = Router::new().fallback(|| sleep(WORK)).layer(shed.clone());
    let flooded = app.clone();
    tokio::spawn(async move {
        loop {
            tokio::spawn(is_served(flooded.clone(), HOSTILE_ROUTE, HOSTILE_CALLER));
            sleep(FLOOD_EVERY).await;
        }
    });
    let then_use_a_new_route = map_response(move |response: Response<_>| {
        let app = app.clone();
        async move {
            while !is_served(app.clone(), LATER, "quiet").await {
                sleep(WORK).await;
            }
            response
        }
    });
    let page = then_use_a_new_route.layer(shed.handle().status_page());
    let server = serve(Router::new().route_service("/shed", page)).await;

    sleep(HISTORY).await;
    until("a caller to blame", async || shed.handle().snapshot().explain().contains(HOSTILE_CALLER)).await;
    rendered(&format!("http://{server}/shed"), WATCH).await
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs chromium"]
async fn it_renders_and_stays_live_and_shows_names_as_text() {
    let page = page_during_a_flood().await;
    let part = |start, end| between(&page, start, end);
    let explanation = part(r#"<div id="explanation""#, "</div>");
    let plots = part(r#"<div id="plots""#, r#"<div id="tables""#);
    let tables = part(r#"<div id="tables""#, "<script");

    assert!(explanation.contains("troubled") && explanation.contains("Refusing"), "{explanation}");
    assert_eq!(plots.matches("<svg").count(), PLOTS, "{plots}");
    for plot in plots.split("<svg").skip(1) {
        let line = between(plot, r#" d=""#, r#"""#);
        assert!(line.starts_with('M') && line.contains('L') && !line.contains("NaN"), "{plot}");
    }

    assert!(!part(r#"<script id="data""#, "</script>").contains(LATER), "it was there from the start");
    assert!(tables.contains(&format!(">{LATER}</td>")), "{tables}");

    assert!(!page.contains("<img"), "{page}");
    for name in [HOSTILE_ROUTE, HOSTILE_CALLER] {
        let text = name.replace('<', "&lt;").replace('>', "&gt;");
        assert!(explanation.contains(&text), "{explanation}");
        assert!(tables.contains(&format!(">{text}</td>")), "{tables}");
    }
}
