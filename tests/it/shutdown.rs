//! Switching a layer off, and stopping a server, while requests wait.

use crate::support::grpc::{Echo, call, connect};
use crate::support::*;
use futures_util::{FutureExt, StreamExt};
use tokio::sync::oneshot;
use tonic::transport::{Server, server::TcpIncoming};

fn one_slot() -> ShedLayer {
    ShedLayer::new().concurrency(ConcurrencyLayer::new(1).queue(Queue::new(5)))
}

#[tokio::test(start_paused = true)]
async fn waiters_start_when_the_layer_stops_enforcing() {
    for switch in
        [|handle: &Handle| handle.set_enabled(false), |handle: &Handle| handle.set_observe_only(true)]
    {
        let layer = one_slot();
        let (handle, app) = (layer.handle(), App::new(layer));
        let mut calls = ["/hold", "/", "/"].map(|path| app.send(get(path)));
        assert_eq!(handle.snapshot().queued, 2);
        switch(&handle);
        assert_eq!(calls.each_mut().map(Call::outcome), ["pending", "200", "200"]);
        drop(calls);
        assert_eq!((handle.snapshot().queued, handle.snapshot().in_flight), (0, 0));
    }
}

#[tokio::test(start_paused = true)]
async fn a_drain_serves_its_waiters_in_turn_however_long_they_wait() {
    let layer = one_slot();
    let (handle, app) = (layer.handle(), App::new(layer));
    let mut calls = Vec::from([(); 3].map(|()| app.send(get("/hold"))));
    let drained = tokio::spawn(handle.drain());
    while !calls.is_empty() {
        for _ in 0..10 {
            assert!(calls.iter_mut().all(|call| call.outcome() == "pending"));
            sleep(secs(1)).await;
        }
        app.backend.release(1);
        assert_eq!(calls.remove(0).outcome(), "200");
    }
    assert_eq!(app.backend.peak(), 1);
    drained.await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn a_lame_duck_fails_readiness_closes_connections_and_serves() {
    let layer = ShedLayer::new().probes(Probes::new().readiness("/up"));
    let (handle, app) = (layer.handle(), App::new(layer));
    let closes = |request| header(&app.answer(request), "connection") == Some("close");
    let running = app.send(get("/hold"));
    assert!(!closes(get("/")) && app.ask(get("/up")) == "200");

    handle.lame_duck();
    let probes = [get("/readyz"), get("/up"), rpc("/grpc.health.v1.Health/Check"), get("/livez"), get("/")];
    assert_eq!(probes.map(|probe| app.ask(probe)), ["draining", "draining", "draining", "200", "200"]);
    app.backend.release(1);
    assert_eq!(header(&running.response(), "connection"), Some("close"));
    let mut http2 = get("/");
    *http2.version_mut() = http::Version::HTTP_2;
    assert!(closes(get("/")) && !closes(http2));
    assert!(handle.snapshot().lame_duck && handle.closing().now_or_never().is_none());

    handle.resume();
    assert!(!closes(get("/")) && app.ask(get("/readyz")) == "200");
    drop(handle.drain());
    assert!(closes(get("/")) && handle.closing().now_or_never().is_some());
}

#[tokio::test]
async fn a_lame_duck_leaves_an_upgrade_alone() {
    let layer = ShedLayer::new();
    layer.handle().lame_duck();
    let upgrade =
        service_fn(async |_| Response::builder().status(101).header("connection", "upgrade").body(()));
    let response = layer.layer(upgrade).oneshot(get("/")).await.unwrap();
    assert_eq!(header(&response, "connection"), Some("upgrade"));
}

#[tokio::test(start_paused = true)]
async fn a_shutdown_gives_notice_after_its_signal() {
    let handle = ShedLayer::new().handle();
    let (stop, closing) =
        (tokio::spawn(handle.shutdown(sleep(secs(10)), secs(5))), tokio::spawn(handle.closing()));
    let mut seen = Vec::new();
    for _ in 0..3 {
        sleep(secs(6)).await;
        seen.push([handle.snapshot().lame_duck, closing.is_finished(), stop.is_finished()]);
    }
    assert_eq!(seen, [[false; 3], [true, false, false], [true; 3]]);
}

#[tokio::test]
async fn axum_stops_once_an_endless_stream_has_heard_of_it() {
    let (layer, (listener, client), (signal, signalled)) =
        (ShedLayer::new(), Client::listen().await, oneshot::channel());
    let (handle, stop) = (layer.handle(), layer.handle().shutdown(signalled, Duration::ZERO));
    let events = async move || {
        let endless =
            futures_util::stream::iter([Ok::<_, Infallible>("event")]).chain(futures_util::stream::pending());
        Body::from_stream(endless.take_until(handle.closing()))
    };
    let app = axum::Router::new().fallback(events).layer(layer);
    let server = tokio::spawn(axum::serve(listener, app).with_graceful_shutdown(stop).into_future());
    let stream = client.send(get("/")).await;
    signal.send(()).unwrap();
    assert_eq!(text(stream).await, "event");
    server.await.unwrap().unwrap();
}

#[tokio::test]
async fn tonic_stops_once_its_calls_have_ended() {
    let (layer, (listener, client), (signal, signalled)) =
        (one_slot(), Client::listen().await, oneshot::channel());
    let (handle, backend) = (layer.handle(), Backend::new());
    let server = Server::builder().layer(layer).add_service(Echo(backend.clone()));
    let stop = handle.shutdown(signalled, Duration::ZERO);
    let server = tokio::spawn(server.serve_with_incoming_shutdown(TcpIncoming::from(listener), stop));
    let running = tokio::spawn(call(connect(&client).await, "Unary", "/hold".to_owned()));
    until("it runs", || backend.running() == 1).await;
    signal.send(()).unwrap();
    handle.closing().await;
    backend.release(1);
    assert_eq!(running.await.unwrap().unwrap(), ["/hold"]);
    server.await.unwrap().unwrap();
}

#[tokio::test]
async fn a_drain_behind_a_fallback_still_closes_the_connection() {
    let layer = ShedLayer::new();
    drop(layer.handle().drain());
    let response = App::new(layer.fallback(FallbackLayer::new(Backend::new()))).answer(get("/"));
    assert_eq!(
        [header(&response, "x-degraded"), header(&response, "connection")],
        [Some("true"), Some("close")]
    );
}
