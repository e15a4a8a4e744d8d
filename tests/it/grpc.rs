//! A tonic client against a tonic server.

use crate::support::grpc::{Echo, call, connect};
use crate::support::*;
use tokio::task::JoinSet;
use tonic::Code;
use tonic::transport::{Channel, Server, server::TcpIncoming};
use tonic_health::pb::{
    HealthCheckRequest, health_check_response::ServingStatus, health_client::HealthClient,
};

const METHODS: [&str; 2] = ["Unary", "Stream"];

async fn serve_behind<G: Gate>(layer: GateLayer<G>) -> (Client, Backend) {
    let (backend, (listener, client)) = (Backend::new(), Client::listen().await);
    let health = tonic_health::server::health_reporter().1;
    let server = Server::builder().layer(layer).add_service(health).add_service(Echo(backend.clone()));
    tokio::spawn(server.serve_with_incoming(TcpIncoming::from(listener).with_nodelay(Some(true))));
    (client, backend)
}

async fn assert_healthy(channel: &Channel) {
    let mut health = HealthClient::new(channel.clone());
    let checked = health.check(HealthCheckRequest::default()).await.unwrap().into_inner();
    let mut watch = health.watch(HealthCheckRequest::default()).await.unwrap().into_inner();
    let watched = watch.message().await.unwrap().unwrap();
    assert_eq!([checked.status(), watched.status()], [ServingStatus::Serving; 2]);
}

#[track_caller]
fn assert_refused(result: Result<Vec<String>, tonic::Status>, code: Code, reason: &str) {
    let status = result.unwrap_err();
    assert_eq!(status.code(), code, "{status}");
    assert_eq!(status.metadata().get("x-shed-reason").unwrap(), reason);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn one_limit_over_connections_and_methods() {
    let (client, backend) = serve_behind(ConcurrencyLayer::new(5)).await;
    let mut calls = JoinSet::new();
    for method in METHODS.into_iter().cycle().take(50) {
        calls.spawn(call(connect(&client).await, method, "/hold".to_owned()));
    }
    for _ in 0..45 {
        assert_refused(calls.join_next().await.unwrap().unwrap(), Code::Unavailable, "concurrency_limit");
    }
    until("five run", || backend.running() == 5).await;
    backend.release(5);
    assert_eq!(calls.join_all().await.iter().flatten().count(), 5);
    assert_eq!(backend.peak(), 5);
}

#[tokio::test]
async fn health_checks_pass_a_full_queue_and_resets_empty_it() {
    let queue = Queue::new(1).drop_policy(DropPolicy::Newest).max_wait(PATIENCE);
    let layer = ConcurrencyLayer::new(1).queue(queue);
    let handle = layer.handle();
    let channel = connect(&serve_behind(layer).await.0).await;
    let held: JoinSet<_> =
        METHODS.map(|m| call(channel.clone(), m, "/hold".to_owned())).into_iter().collect();
    until("one waits", || handle.snapshot().queued == 1).await;

    assert_healthy(&channel).await;
    for method in METHODS {
        assert_refused(call(channel.clone(), method, "/".to_owned()).await, Code::Unavailable, "queue_full");
    }
    drop(held);
    until("all are gone", || handle.snapshot().queued + handle.snapshot().in_flight == 0).await;
    assert_eq!(call(channel, "Stream", "/".to_owned()).await.unwrap(), ["/", "/"]);
}

#[tokio::test]
async fn a_deadline_is_exceeded_before_or_during_a_call() {
    let (client, backend) = serve_behind(ShedLayer::new().deadline(DeadlineLayer::new())).await;
    let channel = connect(&client).await;
    let with = |name: &'static str, value: &str| {
        let mut request = tonic::Request::new("/hold".to_owned());
        request.metadata_mut().insert(name, value.parse().unwrap());
        request
    };
    for method in METHODS {
        let expired = call(channel.clone(), method, with("x-deadline-ms", "1")).await;
        assert_refused(expired, Code::DeadlineExceeded, "deadline_exceeded");
    }
    assert_eq!(backend.started(), [""; 0]);
    // Not `grpc-timeout`, which tonic also enforces, at both ends.
    for method in METHODS {
        let overran = call(channel.clone(), method, with("connect-timeout-ms", "20")).await;
        assert_eq!(overran.unwrap_err().code(), Code::DeadlineExceeded);
    }
    assert_eq!(backend.running(), 0);
    assert_healthy(&channel).await;
}

#[tokio::test]
async fn a_call_that_is_too_large_is_not_invited_to_retry() {
    let (client, backend) = serve_behind(ConcurrencyLayer::new(100).cost(|_| 101)).await;
    for method in METHODS {
        let refused = call(connect(&client).await, method, "/".to_owned()).await;
        let metadata = refused.as_ref().unwrap_err().metadata();
        assert!(!metadata.contains_key("retry-after"));
        assert!(metadata.get("grpc-retry-pushback-ms").is_none_or(|wait| wait == "-1"));
        assert_refused(refused, Code::ResourceExhausted, "too_large");
    }
    assert_eq!(backend.started(), [""; 0]);
}

#[cfg(feature = "tonic")]
#[tokio::test]
async fn a_wrapped_service_can_be_added_by_name() {
    let (listener, client) = Client::listen().await;
    let layer = closed().refusals(Refusals::new().grpc_resource_exhausted());
    let server = Server::builder().add_service(layer.layer(Echo(Backend::new())));
    tokio::spawn(server.serve_with_incoming(TcpIncoming::from(listener)));
    let refused = call(connect(&client).await, "Unary", "/".to_owned()).await;
    assert_refused(refused, Code::ResourceExhausted, "queue_depth");
}
