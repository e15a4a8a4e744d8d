//! `Overloaded`, as real clients see it.

use crate::support::grpc::{call, connect};
use crate::support::*;
use tonic::transport::{Server, server::TcpIncoming};
use tonic_prost::ProstCodec;

async fn query() -> Result<(), Overloaded> {
    Bottleneck::new("secret").max_wait(ms(1)).wait(std::future::pending()).await
}

#[tokio::test]
async fn axum_answers_503_with_retry_after_and_no_reason() {
    // Layers keep records of the requests that arrive once there is a bottleneck.
    let (_first, layer) = (Bottleneck::new("axum"), ShedLayer::new());
    let handle = layer.handle();
    let client = serve(axum::Router::new().route("/", axum::routing::get(query)).layer(layer)).await;
    let response = client.send(get("/")).await;
    assert_eq!((outcome(&response), header(&response, "cache-control")), ("503".into(), Some("no-store")));
    assert!((5..=7).contains(&header(&response, "retry-after").unwrap().parse().unwrap()));
    assert!(!format!("{:?}", response.headers()).contains("secret"));
    assert_eq!((&*text(response).await, handle.snapshot().total.overloaded), ("", 1));
}

#[tokio::test]
async fn tonic_answers_unavailable_and_no_reason() {
    let (_first, layer) = (Bottleneck::new("tonic"), ShedLayer::new());
    let unary = service_fn(async |_: tonic::Request<String>| {
        query().await?;
        Ok(tonic::Response::new(String::new()))
    });
    let service = service_fn(move |request: Request<tonic::body::Body>| async move {
        let mut grpc = tonic::server::Grpc::new(ProstCodec::<String, String>::default());
        Ok::<_, Infallible>(grpc.unary(unary, request).await)
    });
    let (handle, (listener, client)) = (layer.handle(), Client::listen().await);
    tokio::spawn(Server::builder().layer(layer).serve_with_incoming(service, TcpIncoming::from(listener)));
    let status = call(connect(&client).await, "Unary", String::new()).await.unwrap_err();
    assert_eq!((status.code(), status.message()), (tonic::Code::Unavailable, "overloaded"));
    assert_eq!((status.metadata().get("x-shed-reason"), handle.snapshot().total.overloaded), (None, 1));
}
