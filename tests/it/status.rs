//! The status page, without a browser.

use crate::support::*;
use axum::Router;
use serde_json::Value;

const HOSTILE: &str = r#"</script><img src=x onerror="alert(1)"><!--"#;

async fn full_server() -> Client {
    let layer = ShedLayer::new().route_key(|_| Some(HOSTILE));
    let handle = layer.handle();
    let app = Router::new().route("/", axum::routing::get(async || ())).layer(layer);
    let client = serve(app.route_service("/shed", handle.status_page())).await;
    assert_eq!(client.ask(get("/")).await, "200");
    handle.force(Force::Refusal(Reason::QueueFull));
    assert_eq!(client.ask(get("/")).await, "queue_full");
    client
}

#[tokio::test]
async fn it_answers_json_while_everything_is_refused() {
    let client = full_server().await;
    for request in [
        get("/shed?json"),
        get("/shed?a=1&json=1"),
        get("/shed").with("accept", " Application/JSON; q=1, */*"),
    ] {
        let response = client.send(request).await;
        assert_eq!(header(&response, "content-type"), Some("application/json"));
        let status: Value = serde_json::from_str(&text(response).await).unwrap();
        assert!(status["explanation"].as_str().unwrap().contains(&format!("Refusing: {HOSTILE}")));
        assert!(status["snapshot"]["total"]["refused"]["queue_full"] == 1 && status["series"].is_array());
    }
}

#[tokio::test]
async fn the_page_holds_no_name_as_markup_and_needs_nothing_else() {
    let response = full_server().await.send(get("/shed").with("accept", "text/html, application/json")).await;
    assert!(header(&response, "content-security-policy").unwrap().starts_with("default-src 'none'"));
    let page = text(response).await;
    assert!(
        page.contains("onerror")
            && !page.contains("<img")
            && !page.contains("<!--")
            && !page.contains(" src=\"")
    );
    assert_eq!(page.matches("</script>").count(), 2);
}

#[tokio::test]
async fn it_only_reads() {
    assert_eq!(full_server().await.ask(post("/shed")).await, "405");
}
