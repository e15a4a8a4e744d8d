//! What is known of open connections, and above all which of them can be closed without losing a request.
//!
//! Under TLS a socket shows nothing of HTTP, so a connection counts as idle only on proof. That comes from the
//! `wire`, where it is readable, or from the layers, which tell a connection's `activity` of its HTTP/1 requests.

mod activity;
mod frames;
mod table;
mod wire;

pub(crate) use activity::{Activity, InRequest};
#[cfg(any(target_os = "linux", target_os = "android"))]
pub(crate) use frames::HANDSHAKE;
pub(crate) use table::{Entry, Table};
pub(crate) use wire::Wire;
