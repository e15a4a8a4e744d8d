//! Opening a socket, for either protocol.

use std::{io, net::SocketAddr, time::Duration};

use socket2::SockRef;
use tokio::net::TcpStream;

pub(super) async fn connect(address: SocketAddr) -> io::Result<TcpStream> {
    let socket = TcpStream::connect(address).await?;
    tune(&socket).map(|()| socket)
}

/// Sets a client socket's options.
pub fn tune(socket: &TcpStream) -> io::Result<()> {
    socket.set_nodelay(true)?;
    // Closing with a reset leaves no TIME_WAIT, where thousands of ports a second would pile up.
    SockRef::from(socket).set_linger(Some(Duration::ZERO))
}
