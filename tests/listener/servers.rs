//! What axum and tonic expect of a listener.

use crate::*;
use axum::extract::ConnectInfo;
use std::net::SocketAddr;

#[tokio::test(flavor = "multi_thread")]
async fn axum_knows_the_peer_and_stops_gracefully() {
    let (layer, (socket, client)) = (ShedLayer::new(), Client::listen().await);
    let (handle, listener) = (layer.handle(), layer.listener(socket).with_connect_info());
    let peer = async |ConnectInfo(peer): ConnectInfo<SocketAddr>| peer.ip().to_string();
    let app = axum::Router::new().route("/", axum::routing::get(peer)).layer(layer);
    let served = axum::serve(listener, app.into_make_service_with_connect_info::<SocketAddr>());
    let served = tokio::spawn(served.with_graceful_shutdown(handle.closing()).into_future());
    for _ in 0..100 {
        assert_eq!(text(client.send(get("/")).await).await, "127.0.0.1");
    }
    handle.drain().await;
    served.await.unwrap().unwrap();
    assert_eq!((connections(&handle).accepted, connections(&handle).open), (100, 0));
}

#[test]
fn tonic_knows_the_peer_and_keeps_a_channel_that_has_a_call() {
    run(async {
        let (layer, backend, (socket, client)) = (ShedLayer::new(), Backend::new(), Client::listen().await);
        let (handle, listener) = (layer.handle(), layer.listener(socket).max_connections(1));
        let (_reporter, health) = tonic_health::server::health_reporter();
        let knows_peer = tonic::service::InterceptorLayer::new(|request: tonic::Request<()>| {
            request.remote_addr().map(|_| request).ok_or(tonic::Status::internal("no peer"))
        });
        let mut server = tonic::transport::Server::builder().layer(layer).layer(knows_peer);
        tokio::spawn(
            server.add_service(grpc::Echo(backend)).add_service(health).serve_with_incoming(listener),
        );

        let first = soon(grpc::connect(&client)).await;
        let mut watcher = tonic_health::pb::health_client::HealthClient::new(first.clone());
        let watch = soon(watcher.watch(tonic_health::pb::HealthCheckRequest::default())).await.unwrap();
        let call =
            async { grpc::call(grpc::connect(&client).await, "Stream", String::from("/")).await.unwrap() };
        let mut call = std::pin::pin!(call);
        assert!(within(secs(2), &mut call).await.is_none());
        drop(watch);
        assert_eq!((soon(call).await.len(), connections(&handle).evicted), (2, 1));
        assert!(soon(grpc::call(first, "Unary", String::from("/"))).await.is_ok(), "it connects again");
    });
}

#[test]
fn a_layer_without_a_listener_reports_no_connections() {
    assert_eq!(ShedLayer::new().handle().snapshot().connections, None);
}
