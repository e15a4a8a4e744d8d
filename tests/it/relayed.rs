//! Only a refusal of this process may say that nothing ran, and each caller is told in its own way.

use crate::support::*;
use futures_util::stream;
use http_body::Frame;
use http_body_util::{BodyExt, StreamBody};

/// Answers as a handler that passes on another service's refusal would, in its head and its trailers.
async fn relay(_: Request<Body>) -> Result<Response<Body>, Infallible> {
    let (refusal, _) = get("/")
        .with("x-shed-reason", "queue_full")
        .with("X-Shed-Reason", "draining")
        .with("retry-after", "5")
        .into_parts();
    let trailers = Ok::<_, Infallible>(Frame::<bytes::Bytes>::trailers(refusal.headers.clone()));
    let mut response = Response::new(Body::new(StreamBody::new(stream::iter([trailers]))));
    *response.headers_mut() = refusal.headers;
    Ok(response)
}

#[tokio::test]
async fn a_relayed_refusal_loses_its_reason() {
    for (layer, request) in [
        (ShedLayer::new(), post("/")),
        (ShedLayer::new(), rpc("/a.B/C")),
        (ShedLayer::new().enabled(false), post("/")),
    ] {
        let (head, body) = layer.layer(service_fn(relay)).oneshot(request).await.unwrap().into_parts();
        for headers in [&head.headers, body.collect().await.unwrap().trailers().unwrap()] {
            assert_eq!(headers.keys().collect::<Vec<_>>(), ["retry-after"]);
        }
    }
}

#[tokio::test]
async fn a_refusal_from_a_layer_further_in_keeps_it() {
    let app = App::new((ShedLayer::new(), closed()));
    assert_eq!([app.ask(get("/")), app.ask(rpc("/a.B/C"))], ["queue_depth"; 2]);
}

#[test]
fn a_grpc_reply_has_the_callers_subtype() {
    for (sent, answered) in [
        ("application/grpc+json", "application/grpc+json"),
        (" Application/GRPC-Web+Proto ; charset=utf-8", "application/grpc-web+proto"),
        ("application/grpc+", "application/grpc"),
        ("application/grpc+<é>", "application/grpc"),
    ] {
        let response = App::new(closed()).answer(post("/a.B/C").with("content-type", sent));
        assert_eq!(header(&response, "content-type"), Some(answered));
    }
}

#[tokio::test(start_paused = true)]
async fn connect_callers_read_deadline_exceeded() {
    let app = App::new(DeadlineLayer::new().default_budget(secs(1)));
    let after_a_second = async |request| {
        let call = app.send(request);
        sleep(secs(1)).await;
        call.response()
    };
    let code = |json: &[u8], pointer| {
        serde_json::from_slice::<serde_json::Value>(json).unwrap().pointer(pointer).cloned()
    };
    let expected = Some("deadline_exceeded".into());
    for (request, status) in [
        (post("/hold").with("connect-protocol-version", "1"), 504),
        (get("/hold?encoding=json&connect=v1"), 504),
        (post("/hold").with("connect-timeout-ms", "0"), 503),
    ] {
        let response = after_a_second(request).await;
        assert_eq!(
            (response.status().as_u16(), header(&response, "content-type")),
            (status, Some("application/json"))
        );
        assert_eq!(code(text(response).await.as_bytes(), "/code"), expected);
    }

    let response = after_a_second(post("/hold").with("content-type", "application/connect+json")).await;
    assert_eq!(
        (response.status().as_u16(), header(&response, "content-type")),
        (200, Some("application/connect+json"))
    );
    let frame = response.into_body().collect().await.unwrap().to_bytes();
    assert_eq!(frame[..5], [2, 0, 0, 0, frame.len() as u8 - 5]);
    assert_eq!(code(&frame[5..], "/error/code"), expected);
}
