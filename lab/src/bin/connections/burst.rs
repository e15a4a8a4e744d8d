//! Many patient clients connect at once to a healthy server.

use crate::report::{Figure, Mark, compare};
use crate::{client::Client, identity::Identity, options::Options, play::play, server::Front};
use lab::score::{Fate, Outcome};
use lab::socket::on_client_core;
use lab::workload::{Resource, Stream, Workload};
use std::io;

const CLIENTS: usize = 2000;
/// They are all due within so many seconds.
const AT_ONCE: f64 = 0.001;
const PATIENCE: f64 = 10.0;
pub const PATH: &str = "/";

pub fn run(identity: &Identity, options: &Options) -> io::Result<()> {
    compare(&format!("A burst of {CLIENTS} connections"), options, |front, _| {
        let outcome = trial(front, identity, options.descriptors)?;
        Ok(vec![
            Figure::new(
                "lost",
                (outcome.requests() - outcome.count_of(Fate::Served)) as f64,
                Mark::AtMost(0.0),
            ),
            Figure::new("of those, with a 503", outcome.count(|it| it.is_refused()) as f64, Mark::None),
            Figure::new("p50, ms", 1e3 * outcome.delay(0.5), Mark::None),
            Figure::new("p99, ms", 1e3 * outcome.delay(0.99), Mark::None),
        ])
    })
}

fn trial(front: Front, identity: &Identity, descriptors: Option<u64>) -> io::Result<Outcome> {
    let workload = workload(CLIENTS);
    let server = front.start(&workload, identity, descriptors)?;
    visit(&Client::new(&server, identity), &workload)
}

pub fn workload(clients: usize) -> Workload {
    let stream = Stream::even(clients as f64 / AT_ONCE, 0.0);
    Workload::new([Resource::wide()], [stream], 0.0..AT_ONCE).timeout(PATIENCE).paths([PATH])
}

/// Gives each request a connection of its own.
pub fn visit(client: &Client, workload: &Workload) -> io::Result<Outcome> {
    let send = |_| {
        let client = client.clone();
        async move { client.visit(None, PATH).await }
    };
    on_client_core(async |sockets| Ok(play(workload, sockets, send).await))
}
