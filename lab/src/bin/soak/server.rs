//! The server under test: its layers, its troublesome routes, and a way to ask for its counts.

use std::{
    alloc::System,
    convert::Infallible,
    error::Error,
    io::{self, Write},
    net::TcpStream,
    panic,
    time::{Duration, Instant},
};

use axum::{
    Extension, Router,
    body::{Body, Bytes},
    http::{Request, header::CONTENT_LENGTH},
    response::IntoResponse,
    routing::{MethodRouter, get},
};
use cap::Cap;
use futures_util::stream;
use lab::{
    socket::{self, Server, Setup},
    workload::{TENANT_HEADER, Workload},
};
use tower::{Layer, ServiceExt};
use tower_shed::{Bottleneck, ClientLayer, ConcurrencyLayer, Head, Queue, ShedLayer};

pub const DOWNLOAD: &str = "/download";
pub const PANIC: &str = "/panic";
pub const RELAY: &str = "/relay";
const COUNTS: &str = "/counts";

/// Counts live bytes. A small leak would hide from RSS in the heap that a surge leaves free.
#[global_allocator]
static HEAP: Cap<System> = Cap::new(System, usize::MAX);

pub fn start(workload: &Workload) -> io::Result<Server> {
    let mut setup = Setup::new(workload, "shed");
    setup.routes.retain(|path, _| ![DOWNLOAD, PANIC, RELAY].contains(&path.as_str()));
    Server::start(&setup)
}

pub async fn serve(setup: &Setup, router: Router) -> io::Result<()> {
    let name = |head: &Head<'_>| Some(head.headers.get(TENANT_HEADER)?.to_str().ok()?.into());
    let shed = ShedLayer::new().fair_by_header(TENANT_HEADER).name_callers(name);
    let mut listener = shed.listener(socket::listen()?);
    socket::serve_accepted(wrap(router, shed), setup, async || listener.accept().await.0).await
}

fn wrap(router: Router, shed: ShedLayer) -> Router {
    let limit = ConcurrencyLayer::new(16).queue(Queue::new(64));
    let handles = [shed.handle(), limit.handle()];
    let counts = async move || {
        let snapshots = handles.map(|handle| handle.snapshot());
        let in_flight: usize = snapshots.iter().map(|snapshot| snapshot.in_flight).sum();
        let queued: usize = snapshots.iter().map(|snapshot| snapshot.queued).sum();
        format!("{in_flight} {queued} {}", HEAP.allocated() / 1024)
    };
    router
        .route(DOWNLOAD, get(download))
        .route(PANIC, get(fail))
        .route(RELAY, relay())
        .layer(Extension(Bottleneck::new("pool")))
        .layer(limit)
        .layer(shed)
        // Added after the layers, so that asking is not counted.
        .route(COUNTS, get(counts))
}

/// The requests in flight and those queued, summed over both layers, and the live heap in KiB.
pub fn counts(server: &Server) -> Result<[usize; 3], Box<dyn Error>> {
    let mut socket = TcpStream::connect(server.address())?;
    socket.set_read_timeout(Some(Duration::from_secs(10)))?;
    write!(socket, "GET {COUNTS} HTTP/1.0\r\n\r\n")?;
    let response = io::read_to_string(socket)?;
    let body = response.lines().last().unwrap_or_default();
    let counts: Vec<_> = body.split(' ').map(str::parse).collect::<Result<_, _>>()?;
    Ok(counts[..].try_into()?)
}

/// More than the socket's buffers take, so that a slow reader keeps the body and its slot waiting.
async fn download() -> impl IntoResponse {
    static PIECE: [u8; 16 * 1024] = [0; _];
    const PIECES: usize = 384;
    let pieces = (0..PIECES).map(|_| Ok::<_, Infallible>(Bytes::from_static(&PIECE)));
    ([(CONTENT_LENGTH, PIECE.len() * PIECES)], Body::from_stream(stream::iter(pieces)))
}

/// Calls a service in the same process that refuses much, under ever new names, with retries.
fn relay() -> MethodRouter {
    const NAMES: u32 = 50;
    let next = Router::new().route("/", get(|| tokio::time::sleep(Duration::from_millis(50))));
    let next = next
        .layer(ShedLayer::new().trust_callers().concurrency(ConcurrencyLayer::new(1)))
        .with_state::<()>(());
    let (client, began) = (ClientLayer::new().retries(2).layer(next), Instant::now());
    get(async move || {
        let address = format!("http://next-{}-{}/", began.elapsed().as_secs(), fastrand::u32(..NAMES));
        let Ok(response) =
            client.oneshot(Request::get(address).body(Body::empty()).expect("it is an address")).await;
        response.status()
    })
}

async fn fail() {
    // Unwinds as `panic!` does, without printing thousands of messages.
    panic::resume_unwind(Box::new("the handler failed"));
}
