//! hyper-util's client, a tonic channel and reqwest, against servers on loopback.

use crate::support::grpc::{Echo, connect};
use crate::*;
use axum::Router;
use futures_util::{Stream, stream};
use http_body_util::BodyExt;
use hyper_util::{client::legacy, rt::TokioExecutor};
use tonic::transport::{Channel, Server, server::TcpIncoming};
use tonic::{Code, Status};
use tonic_prost::ProstCodec;
use tower_reqwest::HttpClientLayer;

fn on_hyper(layer: &ClientLayer) -> Handler {
    let client = layer.layer(legacy::Client::builder(TokioExecutor::new()).build_http());
    handler(move |request| {
        let response = client.clone().oneshot(request);
        async { response.await.unwrap().map(Body::new) }
    })
}

fn on_reqwest(layer: &ClientLayer) -> Handler {
    let client = (layer, HttpClientLayer).layer(reqwest::Client::builder().no_proxy().build().unwrap());
    handler(move |request: Request<Body>| {
        let client = client.clone();
        async move {
            let (head, body) = request.into_parts();
            let body = reqwest::Body::from(body.collect().await.unwrap().to_bytes());
            client.oneshot(Request::from_parts(head, body)).await.unwrap().map(Body::new)
        }
    })
}

async fn url_of(service: Handler) -> String {
    // A router's services must be `Sync`.
    let service = std::sync::Arc::new(std::sync::Mutex::new(service));
    let router = Router::new().fallback(move |request| ask(&service.lock().unwrap(), request));
    format!("http://{}/", serve(router).await.address)
}

async fn serve_fake(destination: &Fake) -> String {
    url_of(Handler::new(destination.clone())).await
}

/// A server that makes one call to `next` for each request.
async fn hop(layer: ShedLayer, client: Handler, next: String) -> String {
    url_of(layer.wrap(Handler::new(client.map_request(move |_| get(&next))))).await
}

#[tokio::test]
async fn a_task_passes_through_three_services() {
    for on in [on_hyper, on_reqwest] {
        let (layer, last) = (seeded(), Fake::healthy());
        let third = url_of(trusting().wrap(last.clone())).await;
        let second = hop(trusting(), on(&layer), third).await;
        let first = hop(trusting(), on(&layer), second).await;
        let request = get(&first).with(TIER, "critical").with(COHORT, "42").with(TIMEOUT, "20S");
        let plain = legacy::Client::builder(TokioExecutor::new()).build_http();
        assert_eq!(plain.request(request).await.unwrap().status(), 200);
        let seen = last.last();
        assert_eq!((seen.head.extensions.get(), &*seen.header(COHORT)), (Some(&Critical), "042"));
        let left = seen.head.extensions.get::<Deadline>().unwrap().remaining();
        assert!(secs(10) < left && left < secs(20), "{left:?}");
    }
}

#[tokio::test]
async fn a_server_that_refuses_is_throttled_and_its_neighbour_is_not() {
    for on in [on_hyper, on_reqwest] {
        let client = on(&seeded());
        let sick = url_of(trusting().gauge(closed()).wrap(Backend::new())).await;
        let well = url_of(trusting().wrap(Backend::new())).await;
        let began = std::time::Instant::now();
        while outcome(&ask(&client, get(&sick)).await) != "throttled" {
            assert!(began.elapsed() < PATIENCE);
        }
        for _ in 0..10 {
            assert_eq!(text(ask(&client, get(&well)).await).await, "done");
            assert_eq!(text(ask(&client, get(&sick).tier(Critical)).await).await, "done");
        }
    }
}

#[tokio::test]
async fn hyper_sends_a_body_again_with_its_length() {
    let destination = Fake::refusing(|seen| seen.number == 0);
    let request = post(&serve_fake(&destination).await).map(|_| Body::from("order"));
    assert_eq!(ask(&on_hyper(&seeded().retries(1)), request).await.status(), 200);
    let sent = |seen: &Seen| (seen.header("content-length"), seen.body.clone().unwrap());
    assert_eq!(
        destination.seen().iter().map(sent).collect::<Vec<_>>(),
        vec![("5".into(), "order".into()); 2]
    );
}

#[tokio::test]
async fn reqwests_body_is_sent_once_and_whole() {
    let destination = Fake::full();
    let request = post(&serve_fake(&destination).await).map(|_| Body::from("order"));
    assert_eq!(outcome(&ask(&on_reqwest(&seeded().retries(1)), request).await), "queue_full");
    assert_eq!((destination.calls(), destination.last().body), (1, Some("order".into())));
}

#[tokio::test]
async fn reqwest_retries_a_body_that_is_converted_below_the_layer() {
    let destination = Fake::refusing(|seen| seen.number == 0);
    let reqwest = HttpClientLayer.layer(reqwest::Client::builder().no_proxy().build().unwrap());
    let client =
        seeded().retries(1).layer(reqwest.map_request(|it: Request<String>| it.map(reqwest::Body::from)));
    let request = post(&serve_fake(&destination).await).map(|_| String::from("order"));
    assert_eq!(outcome(&client.oneshot(request).await.unwrap()), "200");
    assert_eq!((destination.calls(), destination.last().body), (2, Some("order".into())));
}

/// Refuses so many requests, and then admits.
#[derive(Clone)]
struct Refuses(std::sync::Arc<tokio::sync::Semaphore>);

impl Gate for Refuses {
    type Hold = ();

    fn check(&self, _: &mut Arrival<'_>, (): &mut ()) -> Decision {
        match self.0.try_acquire().map(|refusal| refusal.forget()) {
            Ok(()) => Decision::Refuse(Reason::QueueFull),
            Err(_) => Decision::Admit,
        }
    }
}

async fn echo_after(refusals: usize) -> Channel {
    let (listener, client) = Client::listen().await;
    let layer = trusting().gate(Refuses(tokio::sync::Semaphore::new(refusals).into()));
    let server = Server::builder().layer(layer).add_service(Echo(Backend::new()));
    tokio::spawn(server.serve_with_incoming(TcpIncoming::from(listener).with_nodelay(Some(true))));
    connect(&client).await
}

async fn grpc(channel: &ShedClient<Channel>) -> tonic::client::Grpc<ShedClient<Channel>> {
    let mut grpc = tonic::client::Grpc::new(channel.clone());
    grpc.ready().await.unwrap();
    grpc
}

async fn unary(channel: &ShedClient<Channel>) -> Result<String, Status> {
    let (message, path) = (tonic::Request::new("/hello".to_owned()), "/test.Echo/Unary".parse().unwrap());
    Ok(grpc(channel).await.unary(message, path, ProstCodec::default()).await?.into_inner())
}

async fn upload(
    channel: &ShedClient<Channel>,
    messages: impl Stream<Item = String> + Send + 'static,
) -> Result<String, Status> {
    let (messages, path) = (tonic::Request::new(messages), "/test.Echo/Unary".parse().unwrap());
    Ok(grpc(channel).await.client_streaming(messages, path, ProstCodec::default()).await?.into_inner())
}

#[tokio::test]
async fn a_channels_local_refusal_is_unavailable_and_spares_other_channels() {
    let layer = seeded();
    let (sick, well) = (layer.layer(echo_after(1 << 24).await), layer.layer(echo_after(0).await));
    let began = std::time::Instant::now();
    while layer.snapshot().throttled < 20 {
        let before = layer.snapshot().throttled;
        let status = unary(&sick).await.unwrap_err();
        let reason = if layer.snapshot().throttled > before { "throttled" } else { "queue_full" };
        assert_eq!((status.code(), status.message()), (Code::Unavailable, reason));
        assert_eq!(unary(&well).await.unwrap(), "/hello");
        assert!(began.elapsed() < PATIENCE);
    }
}

#[tokio::test]
async fn a_unary_call_is_retried_and_a_stream_is_not() {
    let layer = seeded().retries(1);
    assert_eq!(unary(&layer.layer(echo_after(1).await)).await.unwrap(), "/hello");
    assert_eq!(layer.snapshot().retried, 1);

    let messages = || {
        stream::once(async {
            sleep(ms(5)).await;
            "/late".to_owned()
        })
    };
    let channel = layer.layer(echo_after(1).await);
    let status = upload(&channel, messages()).await.unwrap_err();
    assert_eq!(status.code(), Code::Unavailable, "{status:?}");
    assert_eq!(upload(&channel, messages()).await.unwrap(), "/late");
    assert_eq!(layer.snapshot().retried, 1);
}

#[tokio::test]
async fn a_channel_passes_the_task_on() {
    let (listener, client) = Client::listen().await;
    let last = Fake::new(|_| reply(200, &[("content-type", "application/grpc"), ("grpc-status", "5")]));
    let router = Router::new().fallback_service(last.clone()).layer(trusting());
    tokio::spawn(axum::serve(listener, router).into_future());
    let channel = seeded().layer(connect(&client).await);
    let server = trusting().wrap(handler(move |_| {
        let channel = channel.clone();
        async move { Response::new(format!("{:?}", unary(&channel).await.unwrap_err().code()).into()) }
    }));
    let request = get("/").with(TIER, "optional").with(COHORT, "42").with(TIMEOUT, "20S");
    assert_eq!(text(ask(&server, request).await).await, "NotFound");
    let seen = last.last();
    assert_eq!((seen.head.extensions.get(), &*seen.header(COHORT)), (Some(&Optional), "042"));
    assert!((secs(10)..secs(20)).contains(&seen.time_left().unwrap()));
}
