//! The server: how its process is started and stopped, what runs in it, and its one handler.

mod child;
mod commit;
mod cpu;
mod handler;
mod pool;
mod process;
mod setup;
mod work;

pub use child::{listen, run_if_child, serve, serve_accepted, serve_if_child};
pub(crate) use cpu::burn;
pub(crate) use pool::Pool;
pub use process::Server;
pub use setup::Setup;
