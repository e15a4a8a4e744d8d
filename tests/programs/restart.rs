//! A rolling restart of two replicas behind nginx, under load.

use crate::nginx::Nginx;
use axum::{Router, body::Body};
use http::{Method, Request};
use http_body_util::BodyExt;
use hyper_util::{client::legacy::Client, rt::TokioExecutor};
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;
use tokio::task::{JoinHandle, JoinSet};
use tokio::{net::TcpListener, sync::oneshot, time::sleep};
use tower_shed::{Handle, ShedLayer};

const CALLERS: usize = 16;
const WORK: Duration = Duration::from_millis(5);
const NOTICE: Duration = Duration::from_millis(200);
/// Each replica serves this many before the next step, so that there is load at every step.
const SERVED: u64 = 100;
const RESTARTS: usize = 6;
const LONGEST: Duration = Duration::from_secs(60);

struct Replica {
    address: SocketAddr,
    handle: Handle,
    signal: oneshot::Sender<()>,
    server: JoinHandle<std::io::Result<()>>,
}

impl Replica {
    async fn start(address: SocketAddr) -> Self {
        let (shed, (signal, signalled)) = (ShedLayer::new(), oneshot::channel());
        let (handle, listener) = (shed.handle(), TcpListener::bind(address).await.unwrap());
        let (address, app) =
            (listener.local_addr().unwrap(), Router::new().fallback(|| sleep(WORK)).layer(shed));
        let server = axum::serve(listener, app).with_graceful_shutdown(handle.shutdown(signalled, NOTICE));
        Self { address, handle, signal, server: tokio::spawn(server.into_future()) }
    }

    async fn restart(self) -> Self {
        while self.handle.snapshot().total.admitted < SERVED {
            sleep(WORK).await;
        }
        self.signal.send(()).unwrap();
        self.server.await.unwrap().unwrap();
        sleep(NOTICE).await;
        Self::start(self.address).await
    }
}

/// Sends one request after another, and gives their statuses.
async fn caller(nginx: SocketAddr, method: Method, done: Arc<AtomicBool>) -> Vec<u16> {
    let (client, mut statuses) = (Client::builder(TokioExecutor::new()).build_http(), Vec::new());
    while !done.load(Relaxed) {
        let request = Request::builder().method(&method).uri(format!("http://{nginx}/")).body(Body::empty());
        let (head, body) = client.request(request.unwrap()).await.unwrap().into_parts();
        body.collect().await.unwrap();
        statuses.push(head.status.as_u16());
    }
    statuses
}

#[tokio::test]
#[ignore = "needs nginx"]
async fn no_request_fails() {
    let any = "127.0.0.1:0".parse().unwrap();
    let (mut next, mut other) = (Replica::start(any).await, Replica::start(any).await);
    let (nginx, done) =
        (Nginx::start([next.address, other.address], &[]).await, Arc::<AtomicBool>::default());
    let methods = [Method::GET, Method::PUT].into_iter().cycle().take(CALLERS);
    let callers: JoinSet<_> = methods.map(|method| caller(nginx.address, method, done.clone())).collect();
    for _ in 0..RESTARTS {
        (next, other) = (other, tokio::time::timeout(LONGEST, next.restart()).await.unwrap());
    }
    done.store(true, Relaxed);
    let statuses = callers.join_all().await.concat();
    let failed = statuses.iter().filter(|&&status| status != 200).count();
    assert_eq!(failed, 0, "of {}: {}", statuses.len(), nginx.log());
    assert!(nginx.log().contains("Connection refused"), "nginx never met a replica that was down");
}
