//! Plays a workload against a real axum server.
//!
//! A closed-loop client slows down with its server and so hides overload. This one sends each
//! request when it is due, whatever became of the earlier ones, and measures from that moment. It
//! sends the request's cost along for the handler to spend, so that its delay is known exactly.
//!
//! The server is the current executable, started again, on a core of its own where there is one. So
//! `main` must begin with [`serve_if_child`] or [`run_if_child`]. All traffic stays on loopback.

mod client;
mod cost;
mod machine;
mod playable;
mod server;

pub use client::{drive, drive_with, tune};
pub use cost::{Cost, HEADER as COST_HEADER};
pub use machine::{on_client_core, pin_client};
pub use playable::check;
pub(crate) use server::{Pool, burn};
pub use server::{Server, Setup, listen, run_if_child, serve, serve_accepted, serve_if_child};

use crate::{score::Outcome, workload::Workload};

/// Plays `workload` against a fresh server that is wrapped in the named shedder.
pub fn run(workload: &Workload, shedder: &str) -> std::io::Result<Outcome> {
    drive(&Server::start(&Setup::new(workload, shedder))?, workload)
}
