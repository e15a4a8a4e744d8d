//! Services that call each other, with `ClientLayer` and `trust_callers` or without them.
//!
//! A [`Scenario`] is played [`in_process`], in virtual time, or [`on_sockets`], with each service in a
//! process of its own. Only the transport differs: the callers, layers and handlers are the same.

mod backend;
mod caller;
mod cases;
mod driver;
mod ledger;
mod loopback;
mod run;
mod scenario;
mod service;
mod size;
mod virtual_time;

pub use cases::{CASES, Case, Figure, Mark};
pub use loopback::{on_sockets, serve_if_child};
pub use run::Run;
pub use scenario::{Layers, Scenario};
pub use size::Size;
pub use virtual_time::in_process;
