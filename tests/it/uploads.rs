//! Requests that wait with their bodies on one HTTP/2 connection, under hyper's default window.

use crate::support::grpc::{Echo, call, connect};
use crate::support::*;
use bytes::Bytes;
use futures_util::stream;
use http_body::Frame;
use http_body_util::{BodyExt, Limited, StreamBody};
use hyper::body::Incoming;
use hyper::client::conn::http2::SendRequest;
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::service::TowerToHyperService;
use tokio::sync::Mutex;
use tokio::task::JoinSet;
use tokio::time::timeout;
use tonic::transport::{Server, server::TcpIncoming};

const MIB: usize = 1 << 20;

/// The budgets for bodies are the whole process's.
static ALONE: Mutex<()> = Mutex::const_new(());

/// No request waits out its time.
fn queued_behind(limiter: &Limiter) -> ConcurrencyLayer {
    ConcurrencyLayer::from(limiter.clone()).queue(Queue::new(200).max_wait(PATIENCE))
}

/// Answers with the length of the body, a checksum of it, and its trailer.
async fn summarise<B: http_body::Body>(request: Request<B>) -> Result<Response<String>, Infallible> {
    let declared =
        request.headers().get("content-length").map(|length| length.to_str().unwrap().parse().unwrap());
    assert_eq!(request.body().size_hint().exact().filter(|_| declared.is_some()), declared);
    let Ok(body) = request.into_body().collect().await else { return Ok(Response::new("broken".into())) };
    let trailer = body.trailers().map(|trailers| trailers["x-last"].to_str().unwrap().to_owned());
    Ok(Response::new(summary(&body.to_bytes(), trailer.as_deref())))
}

fn summary(body: &[u8], trailer: Option<&str>) -> String {
    let sum =
        body.iter().step_by(97).fold(0_u32, |sum, &byte| sum.wrapping_mul(31).wrapping_add(byte.into()));
    format!("{} {sum} {trailer:?}", body.len())
}

fn random(length: usize) -> Bytes {
    let mut bytes = vec![0; length];
    fastrand::Rng::with_seed(1).fill(&mut bytes);
    bytes.into()
}

/// Serves one connection, and gives its client.
async fn connection<S, B>(service: S) -> SendRequest<Body>
where
    S: Service<Request<Incoming>, Response = Response<B>, Error = Infallible, Future: Send>
        + Clone
        + Send
        + 'static,
    B: http_body::Body<Data: Send, Error: Into<tower::BoxError>> + Send + 'static,
{
    let (listener, client) = Client::listen().await;
    let (ours, theirs) = tokio::join!(tokio::net::TcpStream::connect(client.address), listener.accept());
    let [ours, theirs] = [ours.unwrap(), theirs.unwrap().0].map(|socket| {
        socket.set_nodelay(true).unwrap();
        TokioIo::new(socket)
    });
    let server = hyper::server::conn::http2::Builder::new(TokioExecutor::new());
    tokio::spawn(server.serve_connection(theirs, TowerToHyperService::new(service)));
    let (sender, connection) =
        hyper::client::conn::http2::handshake(TokioExecutor::new(), ours).await.unwrap();
    tokio::spawn(connection);
    sender
}

/// Gives the reason for a refusal, and otherwise the answer.
fn send(sender: &mut SendRequest<Body>, tier: Priority, body: Body) -> impl Future<Output = String> + use<> {
    let request = post("http://localhost/").with("x-priority", format!("{tier:?}")).map(|_| body);
    let response = timeout(PATIENCE, sender.send_request(request));
    async {
        let response = response.await.expect("the connection has stalled").unwrap().map(Body::new);
        if response.status() == 200 { text(response).await } else { outcome(&response) }
    }
}

fn tiers() -> PriorityLayer {
    PriorityLayer::new().trust_header("x-priority")
}

/// Fills the window several times over with waiters, and has a critical request pass them.
async fn assert_no_stall(mut sender: SendRequest<Body>, limiter: &Limiter, handle: Handle) {
    for (size, count) in [(1 << 10, 20), (20 << 10, 150), (5 * MIB, 3)] {
        let (slot, data) = (limiter.try_acquire().unwrap(), random(size));
        let waiters: JoinSet<_> =
            (0..count).map(|_| send(&mut sender, Important, data.clone().into())).collect();
        until("all wait", || handle.snapshot().queued == count).await;

        let (last, _) = get("/").with("x-last", "yes").into_parts();
        let frames = [Frame::data(data.clone()), Frame::data(Bytes::new()), Frame::trailers(last.headers)];
        let undeclared = Body::new(StreamBody::new(stream::iter(frames.map(Ok::<_, Infallible>))));
        let critical = tokio::spawn(send(&mut sender, Critical, undeclared));
        until("it waits too", || handle.snapshot().queued == count + 1).await;
        drop(slot);
        assert_eq!(critical.await.unwrap(), summary(&data, Some("yes")));
        assert_eq!(waiters.join_all().await, vec![summary(&data, None); count]);
        until("the slot is back", || limiter.in_flight() == 0).await;
    }
}

#[tokio::test]
async fn under_hyper() {
    let (_alone, limiter) = (ALONE.lock().await, Limiter::new(1));
    let layer = ShedLayer::new().priority(tiers()).concurrency(queued_behind(&limiter));
    assert_no_stall(connection(layer.layer(service_fn(summarise))).await, &limiter, layer.handle()).await;
}

#[tokio::test]
async fn under_axum() {
    let (_alone, limiter) = (ALONE.lock().await, Limiter::new(1));
    let layer = queued_behind(&limiter);
    let app = axum::Router::new().fallback_service(service_fn(summarise)).layer((tiers(), layer.clone()));
    assert_no_stall(connection(app).await, &limiter, layer.handle()).await;
}

#[tokio::test]
async fn under_tonic() {
    let (_alone, limiter, (listener, client)) = (ALONE.lock().await, Limiter::new(1), Client::listen().await);
    let layer = ShedLayer::new().priority(tiers()).concurrency(queued_behind(&limiter));
    let (handle, server) = (layer.handle(), Server::builder().layer(layer).add_service(Echo(Backend::new())));
    tokio::spawn(server.serve_with_incoming(TcpIncoming::from(listener).with_nodelay(Some(true))));
    let (channel, slot) = (connect(&client).await, limiter.try_acquire().unwrap());
    let message = format!("/{}", "a".repeat(60_000));
    let mut calls: JoinSet<_> = (0..60).map(|_| call(channel.clone(), "Unary", message.clone())).collect();
    until("all wait", || handle.snapshot().queued == 60).await;
    let mut critical = tonic::Request::new(message.clone());
    critical.metadata_mut().insert("x-priority", "critical".parse().unwrap());
    calls.spawn(call(channel, "Unary", critical));
    until("it waits too", || handle.snapshot().queued == 61).await;
    drop(slot);
    for replies in timeout(PATIENCE / 2, calls.join_all()).await.expect("the connection has stalled") {
        assert!(replies.unwrap() == [message.clone()]);
    }
}

#[tokio::test]
async fn a_body_that_goes_on_after_the_wait_or_breaks_is_passed_on_as_it_is() {
    let (_alone, limiter) = (ALONE.lock().await, Limiter::new(1));
    let (layer, (seen, mut reports)) = (queued_behind(&limiter), tokio::sync::mpsc::unbounded_channel());
    // The reading goes on in a task of its own, since hyper drops the handler of a broken stream.
    let handler = service_fn(move |request: Request<Incoming>| {
        let seen = seen.clone();
        tokio::spawn(async move { seen.send(summarise(request).await.unwrap().into_body()) });
        std::future::pending::<Result<Response<String>, Infallible>>()
    });
    let mut sender = connection(layer.layer(handler)).await;
    for (rest, expected) in [(Ok("second"), summary(b"first second", None)), (Err("broken"), "broken".into())]
    {
        until("the slot is back", || limiter.in_flight() == 0).await;
        let (slot, (pieces, mut body)) =
            (limiter.try_acquire().unwrap(), tokio::sync::mpsc::unbounded_channel());
        pieces.send(Ok("first ")).unwrap();
        let body = Body::from_stream(stream::poll_fn(move |cx| body.poll_recv(cx)));
        let _response = sender.send_request(post("http://localhost/").map(|_| body));
        until("it waits", || layer.handle().snapshot().queued == 1).await;
        drop(slot);
        let before = layer.handle().snapshot().total.admitted;
        until("it starts", || layer.handle().snapshot().total.admitted > before).await;
        pieces.send(rest).unwrap();
        drop(pieces);
        assert_eq!(timeout(PATIENCE, reports.recv()).await.unwrap(), Some(expected));
    }
}

#[tokio::test]
async fn bodies_of_an_unknown_type_wait_only_within_half_the_window() {
    let (_alone, limiter) = (ALONE.lock().await, Limiter::new(1));
    let layer = queued_behind(&limiter);
    let wrapping = layer
        .layer(service_fn(summarise))
        .map_request(|request: Request<Incoming>| request.map(|body| Limited::new(body, MIB)));
    let (mut sender, slot, data) =
        (connection(wrapping).await, limiter.try_acquire().unwrap(), random(128 << 10));
    let mut calls: JoinSet<_> = (0..20).map(|_| send(&mut sender, Important, data.clone().into())).collect();
    for _ in 0..17 {
        assert_eq!(calls.join_next().await.unwrap().unwrap(), "queue_full");
    }
    drop(slot);
    assert_eq!(calls.join_all().await, vec![summary(&data, None); 3]);
}

#[tokio::test(start_paused = true)]
async fn a_body_without_end_is_refused_at_the_bound_and_gives_its_room_back() {
    let _alone = ALONE.lock().await;
    let app = App::new(ConcurrencyLayer::new(1).queue(Queue::new(5)));
    let upload = |mebibytes| {
        let pieces = std::iter::repeat_n(Ok::<_, Infallible>(Bytes::from(vec![0; MIB])), mebibytes);
        let mut request = post("/").map(|_| Body::from_stream(stream::iter(pieces)));
        *request.version_mut() = http::Version::HTTP_2;
        request
    };
    let _running = app.send(get("/hold"));
    assert_eq!(app.ask(upload(usize::MAX)), "queue_full");
    let mut large = app.send(upload(220));
    assert_eq!(
        [large.outcome(), app.ask(upload(8)), app.ask(upload(8).tier(Critical))],
        ["pending", "queue_full", "pending"]
    );
}

#[tokio::test]
async fn nor_does_a_wait_for_the_inner_service_stall() {
    let _alone = ALONE.lock().await;
    let inner = tower::limit::ConcurrencyLimit::new(service_fn(summarise), 1);
    let (mut sender, data) = (connection(ShedLayer::new().layer(inner)).await, random(500_000));
    let calls: JoinSet<_> = (0..10).map(|_| send(&mut sender, Important, data.clone().into())).collect();
    assert_eq!(calls.join_all().await, vec![summary(&data, None); 10]);
}
