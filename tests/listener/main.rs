//! The listener, with real servers and clients on loopback, and a clock that moves only when told to.

#[path = "../it/support/mod.rs"]
mod support;
#[path = "../../examples/support/tls.rs"]
mod tls;

#[cfg(unix)]
mod descriptors;
mod draining;
mod idle;
mod pacing;
mod server;
mod servers;
#[cfg(all(feature = "metrics", feature = "tracing"))]
mod telemetry;
mod time;

use server::*;
use support::*;
use time::*;
