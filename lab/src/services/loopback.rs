//! Plays a scenario on loopback, with hyper-util's HTTP/1 client and a process for each service.
//!
//! The services share the first core, and the driver has the last.

use super::caller::Transport;
use super::scenario::{Layers, Retries, Scenario, Script};
use super::{Case, Run, Size, driver::drive, service};
use crate::socket::{self, Server, Setup};
use axum::{Router, body::Body};
use hyper_util::client::legacy::{Client, connect::HttpConnector};
use hyper_util::rt::{TokioExecutor, TokioIo};
use std::{io, sync::Arc};
use tokio::net::TcpStream;
use tower::{BoxError, ServiceExt};

/// Stands for the address of a service that has not started yet.
const NO_ADDRESS: &str = "unstarted.invalid";

/// The scenario must be a [`Case`]'s at [`Size::SOCKETS`], since each process makes it again from its
/// name. Only its retries and deadlines may differ. `main` must begin with [`serve_if_child`].
pub fn on_sockets(scenario: &Scenario, layers: Layers) -> io::Result<Run> {
    let (mut servers, mut addresses) = (Vec::new(), vec![NO_ADDRESS.to_owned(); scenario.services()]);
    for service in (0..scenario.services()).rev() {
        let mut setup = Setup::new(&scenario.workload, &role(scenario, layers, service));
        setup.backend = addresses.join(" ");
        let server = Server::start(&setup)?;
        addresses[service] = server.address().to_string();
        servers.push(server);
    }
    socket::on_client_core(async |most_open| {
        drive(Script::new(scenario, layers).into(), client(), &addresses, most_open as u32).await
    })
}

/// In a process started by [`on_sockets`], serves and never returns. In any other, does nothing.
pub fn serve_if_child() {
    socket::serve_if_child(|setup, _| router(setup).expect("the parent names a role"));
}

fn role(scenario: &Scenario, layers: Layers, service: usize) -> String {
    let (workload, retries) = (&scenario.workload, scenario.retries != Retries::NONE);
    format!("{} {} {retries} {} {service}", workload.name, workload.seed, layers.name())
}

fn router(setup: &Setup) -> Option<Router> {
    let [name, seed, retries, layers, service] = setup.shedder.split(' ').collect::<Vec<_>>()[..] else {
        return None;
    };
    let scenario = Case::named(name)?.scenario(Size::SOCKETS, seed.parse().ok()?);
    let scenario = if retries.parse().ok()? { scenario } else { scenario.without_retries() };
    let layers = Layers::ALL.into_iter().find(|it| it.name() == layers)?;
    let addresses: Vec<_> = setup.backend.split(' ').map(String::from).collect();
    Some(service::router(
        &Arc::new(Script::new(&scenario, layers)),
        service.parse().ok()?,
        client(),
        &addresses,
    ))
}

fn client() -> Transport {
    let connector = HttpConnector::new().map_result(|connected: Result<TokioIo<TcpStream>, _>| {
        let connection = connected?;
        socket::tune(connection.inner())?;
        Ok::<_, BoxError>(connection)
    });
    let client = Client::builder(TokioExecutor::new()).build(connector);
    Transport::new(client.map_response(|response| response.map(Body::new)).map_err(BoxError::from))
}
