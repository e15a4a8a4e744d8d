//! The TLS server, from both sides of its process.

use crate::identity::{self, Identity};
use axum::{Router, serve::Listener};
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::{server::conn::auto, service::TowerToHyperService};
use lab::socket::{self, Server, Setup};
use lab::workload::Workload;
use std::{io, path::Path, time::Duration};
use sysinfo::{Pid, ProcessRefreshKind, ProcessesToUpdate, System};
use tokio_rustls::TlsAcceptor;
use tower_shed::ShedLayer;

/// What accepts the connections. Both have the same layer behind them.
#[derive(Clone, Copy)]
pub enum Front {
    Bare,
    Listener,
}

impl Front {
    pub const ALL: [Self; 2] = [Self::Bare, Self::Listener];

    pub fn name(self) -> &'static str {
        match self {
            Self::Bare => "bare",
            Self::Listener => "listener",
        }
    }

    pub fn start(
        self,
        workload: &Workload,
        identity: &Identity,
        descriptors: Option<u64>,
    ) -> io::Result<Server> {
        let mut setup = Setup::new(workload, self.name());
        let limit = descriptors.map(|limit| limit.to_string()).unwrap_or_default();
        setup.backend = format!("{limit} {}", identity.folder.path().display());
        Server::start(&setup)
    }
}

/// The seconds of CPU that a server has used.
pub fn cpu_time(server: &Server) -> io::Result<f64> {
    let (mut system, id) = (System::new().map_err(io::Error::other)?, Pid::from_u32(server.id()));
    let wanted = ProcessRefreshKind::nothing().with_cpu();
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[id]), true, wanted);
    let process = system.process(id).ok_or_else(|| io::Error::other("the server is gone"))?;
    Ok(Duration::from_millis(process.accumulated_cpu_time()).as_secs_f64())
}

/// What runs in the process that [`Front::start`] starts.
pub async fn serve(setup: &Setup, router: Router) -> io::Result<()> {
    let (limit, folder) = setup.backend.split_once(' ').expect("the parent writes both");
    if let Ok(limit) = limit.parse() {
        rlimit::Resource::NOFILE.set(limit, limit)?;
    }
    let (tls, shed) = (identity::acceptor(Path::new(folder))?, ShedLayer::new());
    let (socket, router) = (socket::listen()?, router.layer(shed.clone()).with_state(()));
    if setup.shedder == Front::Listener.name() {
        accept(shed.listener(socket), tls, router).await
    } else {
        accept(socket, tls, router).await
    }
}

/// On a plain socket, axum deals with a failed `accept` by pausing for a second.
async fn accept(mut listener: impl Listener, tls: TlsAcceptor, router: Router) -> ! {
    loop {
        let (stream, _) = listener.accept().await;
        let (tls, service) = (tls.clone(), TowerToHyperService::new(router.clone()));
        tokio::spawn(async move {
            let Ok(stream) = tls.accept(stream).await else { return };
            let http = auto::Builder::new(TokioExecutor::new()).http1_only();
            let _ = http.serve_connection(TokioIo::new(stream), service).await;
        });
    }
}
