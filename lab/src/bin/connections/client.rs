//! One connection's steps: TCP, TLS and a request.

use crate::identity::{HOST, Identity};
use lab::score::Fate;
use lab::socket::{self, COST_HEADER, Cost, Server};
use std::io::{self, ErrorKind};
use std::net::{Ipv4Addr, SocketAddr};
use std::time::Duration;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpSocket, TcpStream};
use tokio::time::sleep;
use tokio_rustls::{TlsConnector, client::TlsStream};

const MOST_HEADERS: usize = 16;
const ANSWER_BYTES: usize = 512;

pub type Connection = TlsStream<TcpStream>;

#[derive(Clone)]
pub struct Client {
    server: SocketAddr,
    tls: TlsConnector,
    /// The time from connecting to sending the TLS hello.
    pub hello_delay: Duration,
}

impl Client {
    pub fn new(server: &Server, identity: &Identity) -> Self {
        Self { server: server.address(), tls: identity.connector.clone(), hello_delay: Duration::ZERO }
    }

    /// Without a source address it comes from 127.0.0.1.
    pub async fn tcp(&self, source: Option<Ipv4Addr>) -> io::Result<TcpStream> {
        let socket = TcpSocket::new_v4()?;
        if let Some(source) = source {
            socket.bind((source, 0).into())?;
        }
        let stream = socket.connect(self.server).await?;
        socket::tune(&stream).map(|()| stream)
    }

    pub async fn tls(&self, source: Option<Ipv4Addr>) -> io::Result<Connection> {
        let stream = self.tcp(source).await?;
        if !self.hello_delay.is_zero() {
            sleep(self.hello_delay).await;
        }
        self.tls.connect(HOST.try_into().map_err(io::Error::other)?, stream).await
    }

    /// A connection that has had one request.
    pub async fn used(&self, path: &str) -> io::Result<Connection> {
        let mut connection = self.tls(None).await?;
        get(&mut connection, path, Cost::default()).await.map(|_| connection)
    }

    /// One request that costs nothing, on a connection of its own.
    pub async fn visit(&self, source: Option<Ipv4Addr>, path: &str) -> Fate {
        let visit = async { get(&mut self.tls(source).await?, path, Cost::default()).await };
        visit.await.unwrap_or_else(|error| match error.kind() {
            ErrorKind::AddrInUse | ErrorKind::AddrNotAvailable => Fate::Unsent,
            _ => Fate::Failed,
        })
    }
}

pub async fn get(connection: &mut Connection, path: &str, cost: Cost) -> io::Result<Fate> {
    let request = format!("GET {path} HTTP/1.1\r\nhost: {HOST}\r\n{COST_HEADER}: {cost}\r\n\r\n");
    connection.write_all(request.as_bytes()).await?;
    connection.flush().await?;
    let mut answer = Vec::with_capacity(ANSWER_BYTES);
    while connection.read_buf(&mut answer).await? > 0 {
        if let Some(fate) = parse(&answer).map_err(io::Error::other)? {
            return Ok(fate);
        }
    }
    Err(ErrorKind::UnexpectedEof.into())
}

/// `None` until the answer is whole.
fn parse(answer: &[u8]) -> Result<Option<Fate>, httparse::Error> {
    let mut headers = [httparse::EMPTY_HEADER; MOST_HEADERS];
    let mut response = httparse::Response::new(&mut headers);
    let httparse::Status::Complete(head) = response.parse(answer)? else { return Ok(None) };
    let length = response.headers.iter().find(|header| header.name.eq_ignore_ascii_case("content-length"));
    let length = length.and_then(|header| str::from_utf8(header.value).ok()?.parse().ok()).unwrap_or(0);
    Ok((answer.len() - head >= length).then_some(match response.code {
        Some(200) => Fate::Served,
        Some(503) => Fate::Refused(lab::score::UNNAMED),
        _ => Fate::Failed,
    }))
}
