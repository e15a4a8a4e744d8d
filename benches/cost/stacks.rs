//! Puts a layer and a handler into axum, tonic or neither, and sends them requests from many tenants.

use crate::cases::Trivial;
use crate::driver::{Case, Group, send};
use axum::response::IntoResponse;
use bytes::Bytes;
use futures_util::{Stream, future::BoxFuture};
use http::{HeaderName, HeaderValue, Request, Response, Uri, header};
use http_body::Body;
use http_body_util::Full;
use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::task::{Context, Poll};
use tower::{Layer, Service, service_fn};
use tower_shed::{Gate, GateLayer};

const PATH: &str = "/cost.Parts/Call";

#[derive(Clone, Copy)]
pub enum Via {
    /// No framework, and so no handler.
    Tower,
    Axum,
    Tonic,
}

impl Via {
    pub fn name(self) -> &'static str {
        ["tower", "axum", "tonic"][self as usize]
    }
}

#[derive(Clone, Copy)]
pub enum Answer {
    Whole,
    /// One item, which may be pending once.
    Stream {
        waits: bool,
    },
}

#[derive(Clone, Copy)]
pub struct Stack {
    pub group: Group,
    pub via: Via,
    /// How many tenants take turns.
    pub keys: u64,
    pub answer: Answer,
}

/// What a handler does before it answers.
pub trait Work: Fn() -> Self::Future + Copy + Send + Sync + 'static {
    type Future: Future<Output = ()> + Send;
}

impl<W: Fn() -> F + Copy + Send + Sync + 'static, F: Future<Output = ()> + Send> Work for W {
    type Future = F;
}

impl Stack {
    pub fn case<G: Gate>(self, name: &'static str, layer: GateLayer<G>, work: impl Work) -> Case {
        match self.via {
            Via::Tower => self.sending(name, layer.layer(Trivial)),
            Via::Axum => {
                let handler = move || async move {
                    work().await;
                    match self.answer {
                        Answer::Whole => "hello".into_response(),
                        Answer::Stream { waits } => axum::body::Body::from_stream(one(waits)).into_response(),
                    }
                };
                let router = axum::Router::new().route(PATH, axum::routing::post(handler));
                self.sending(name, router.layer(layer).with_state::<()>(()))
            }
            Via::Tonic => {
                self.sending(name, layer.layer(tonic::service::Routes::new(Rpc(work, self.answer)).prepare()))
            }
        }
    }

    fn sending<S, B>(self, name: &'static str, service: S) -> Case
    where
        S: Service<Request<Full<Bytes>>, Response = Response<B>, Future: Send, Error: Send>,
        S: Clone + Send + 'static,
        B: Body + Send + 'static,
    {
        // A round is shorter than the tenants are many, so each goes on where the last one ended.
        let sent = Arc::new(AtomicU64::new(0));
        Case::new(self.group, name, move |requests| {
            let (service, first) = (service.clone(), sent.fetch_add(requests, Relaxed));
            let request = move |number| self.request((first + number) % self.keys);
            async move {
                if first == 0 {
                    // A key has its lasting place once it has been admitted twice.
                    send(service.clone(), true, 200, request, 2 * self.keys).await;
                }
                send(service, true, 200, request, requests).await
            }
        })
    }

    /// With its tenant both in a header of 16 bytes and in an extension.
    fn request(self, tenant: u64) -> Request<Full<Bytes>> {
        let content_type = match self.via {
            Via::Tonic => const { HeaderValue::from_static("application/grpc") },
            _ => const { HeaderValue::from_static("text/plain") },
        };
        let request = Request::post(Uri::from_static(PATH))
            .header(header::CONTENT_TYPE, content_type)
            .header(header::CONTENT_LENGTH, const { HeaderValue::from_static("5") })
            .header(const { HeaderName::from_static("x-tenant") }, 10_u64.pow(15) + tenant)
            .extension(tenant);
        request.body(Full::new(Bytes::from_static(&[0; 5]))).unwrap()
    }
}

fn one(mut waits: bool) -> impl Stream<Item = Result<String, tonic::Status>> {
    let mut item = Some(Ok("hello".to_owned()));
    futures_util::stream::poll_fn(move |cx| match std::mem::take(&mut waits) {
        true => {
            cx.waker().wake_by_ref();
            Poll::Pending
        }
        false => Poll::Ready(item.take()),
    })
}

/// A gRPC service, as tonic would generate it.
#[derive(Clone)]
struct Rpc<W>(W, Answer);

impl<W> tonic::server::NamedService for Rpc<W> {
    const NAME: &'static str = "cost.Parts";
}

impl<W: Work> Service<Request<tonic::body::Body>> for Rpc<W> {
    type Response = Response<tonic::body::Body>;
    type Error = Infallible;
    type Future = BoxFuture<'static, Result<Self::Response, Infallible>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: Request<tonic::body::Body>) -> Self::Future {
        let Self(work, answer) = *self;
        let unary = service_fn(move |request: tonic::Request<String>| async move {
            work().await;
            Ok(tonic::Response::new(request.into_inner()))
        });
        let mut grpc = tonic::server::Grpc::new(tonic_prost::ProstCodec::<String, String>::default());
        Box::pin(async move {
            Ok(match answer {
                Answer::Whole => grpc.unary(unary, request).await,
                Answer::Stream { waits } => {
                    let stream = move |reply: tonic::Response<String>| reply.map(|_| one(waits));
                    grpc.server_streaming(tower::util::MapResponse::new(unary, stream), request).await
                }
            })
        })
    }
}
