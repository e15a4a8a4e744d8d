//! The server's process, from the inside.

use std::{io, net::Ipv4Addr, process, thread, time::Duration};

use axum::Router;
use hyper_util::{
    rt::{TokioExecutor, TokioIo},
    server::conn::auto,
    service::TowerToHyperService,
};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::{TcpListener, TcpSocket},
    runtime::Builder,
    task::LocalSet,
};

use super::{Setup, cpu, handler};
use crate::{socket::machine, workload::Runtime};

const BACKLOG: u32 = 4096;

/// More streams than the client ever opens, so that HTTP/2's own limits shed nothing.
const STREAMS: u32 = 100_000;

const MANY_WORKERS: usize = 16;

/// In a process started by [`Server::start`](super::Server::start), serves the router as `wrap`
/// returns it, and never returns. In any other process, does nothing.
pub fn serve_if_child(wrap: impl FnOnce(&Setup, Router) -> Router) {
    run_if_child(async |setup, router| serve(wrap(setup, router), setup).await);
}

/// As [`serve_if_child`], for a server with its own accept loop, which gets its socket from [`listen`].
pub fn run_if_child(run: impl AsyncFnOnce(&Setup, Router) -> io::Result<()>) {
    let Some(setup) = Setup::received() else {
        return;
    };
    end_with_parent();
    machine::allow_sockets();
    if setup.runtime != Runtime::TwoCores {
        machine::pin_server();
    }
    let server = async {
        let (busy, pause) = setup.background;
        if busy > 0.0 {
            tokio::spawn(cpu::background(Duration::from_secs_f64(busy), Duration::from_secs_f64(pause)));
        }
        run(&setup, handler::router(&setup)).await
    };
    let ended = runtime(setup.runtime).and_then(|runtime| match setup.runtime {
        Runtime::LocalSet => LocalSet::new().block_on(&runtime, server),
        _ => runtime.block_on(server),
    });
    if let Err(error) = ended {
        eprintln!("the server failed: {error}");
    }
    process::exit(1);
}

fn end_with_parent() {
    // The parent holds the other end of stdin, however it ends.
    thread::spawn(|| {
        let _ = io::copy(&mut io::stdin(), &mut io::sink());
        process::exit(0);
    });
    // A frozen process cannot notice that, so ask the kernel too.
    #[cfg(target_os = "linux")]
    let _ = rustix::process::set_parent_process_death_signal(Some(rustix::process::Signal::KILL));
}

fn runtime(kind: Runtime) -> io::Result<tokio::runtime::Runtime> {
    let workers = match kind {
        Runtime::CurrentThread => return Builder::new_current_thread().enable_all().build(),
        Runtime::OneWorker | Runtime::LocalSet => 1,
        Runtime::TwoWorkers | Runtime::TwoCores => 2,
        Runtime::ManyWorkers => MANY_WORKERS,
    };
    Builder::new_multi_thread().worker_threads(workers).enable_all().build()
}

/// Binds a port on loopback, and tells the parent which.
pub fn listen() -> io::Result<TcpListener> {
    let socket = TcpSocket::new_v4()?;
    socket.set_nodelay(true)?;
    socket.bind((Ipv4Addr::LOCALHOST, 0).into())?;
    let listener = socket.listen(BACKLOG)?;
    println!("{}", listener.local_addr()?.port());
    Ok(listener)
}

/// What `axum::serve` does, with the HTTP/2 settings that it does not expose.
pub async fn serve(router: Router, setup: &Setup) -> io::Result<()> {
    let listener = listen()?;
    let accept = async || loop {
        match listener.accept().await {
            Ok((socket, _)) => {
                let _ = socket.set_nodelay(true);
                break socket;
            }
            // Out of files, most likely, until some connections end.
            Err(_) => tokio::time::sleep(Duration::from_millis(1)).await,
        }
    };
    serve_accepted(router, setup, accept).await
}

/// The same, for the connections that `accept` gives.
pub async fn serve_accepted<T: AsyncRead + AsyncWrite + Unpin + Send + 'static>(
    router: Router,
    &Setup { runtime, limits_streams, .. }: &Setup,
    mut accept: impl AsyncFnMut() -> T,
) -> io::Result<()> {
    // `with_state` applies the layers once, here, instead of for each request.
    let router: Router = router.with_state(());
    let mut http = auto::Builder::new(TokioExecutor::new());
    if !limits_streams {
        http.http2().max_concurrent_streams(STREAMS).max_pending_accept_reset_streams(STREAMS as usize);
    }
    loop {
        let service = TowerToHyperService::new(router.clone());
        let connection = http.serve_connection(TokioIo::new(accept().await), service).into_owned();
        match runtime {
            Runtime::LocalSet => tokio::task::spawn_local(connection),
            _ => tokio::spawn(connection),
        };
    }
}
