//! The server's process, as its parent sees it.

use std::{
    env,
    io::{self, BufRead, BufReader},
    net::{Ipv4Addr, SocketAddr},
    process::{Child, Command, Stdio},
};

use super::setup::{SETUP, Setup};

/// A running server, which ends when this is dropped or the thread that started it ends.
#[derive(Debug)]
pub struct Server {
    child: Child,
    port: u16,
}

impl Server {
    /// Starts the current executable again and waits until it listens. Its `main` must begin with
    /// [`serve_if_child`](super::serve_if_child).
    pub fn start(setup: &Setup) -> io::Result<Self> {
        Self::launch(Command::new(env::current_exe()?), setup)
    }

    /// Starts it as the last argument of a tool such as valgrind.
    pub fn start_under(mut tool: Command, setup: &Setup) -> io::Result<Self> {
        tool.arg(env::current_exe()?);
        Self::launch(tool, setup)
    }

    fn launch(mut command: Command, setup: &Setup) -> io::Result<Self> {
        if env::var_os(SETUP).is_some() {
            return Err(io::Error::other("a server may not start another: call `serve_if_child` first"));
        }
        setup.pass_to(&mut command);
        let child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;

        let mut server = Self { child, port: 0 };
        let mut line = String::new();
        BufReader::new(server.child.stdout.as_mut().expect("stdout is piped")).read_line(&mut line)?;
        server.port = line.trim().parse().map_err(|_| io::Error::other("the server did not start"))?;
        Ok(server)
    }

    /// Lets it exit by itself, so that a tool around it can write its report.
    pub fn stop(mut self) -> io::Result<()> {
        // Waiting closes its stdin first.
        self.child.wait().map(drop)
    }

    /// Where it listens.
    pub fn address(&self) -> SocketAddr {
        (Ipv4Addr::LOCALHOST, self.port).into()
    }

    /// Its process id.
    pub fn id(&self) -> u32 {
        self.child.id()
    }

    #[cfg(unix)]
    pub(crate) fn set_frozen(&self, frozen: bool) -> io::Result<()> {
        use rustix::process::{Pid, Signal, kill_process};
        // The child is not reaped before `drop`, so its id cannot have passed to another process.
        let signal = if frozen { Signal::STOP } else { Signal::CONT };
        Ok(kill_process(Pid::from_child(&self.child), signal)?)
    }

    #[cfg(not(unix))]
    pub(crate) fn set_frozen(&self, _: bool) -> io::Result<()> {
        Err(io::Error::new(io::ErrorKind::Unsupported, "freezing needs Unix signals"))
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
