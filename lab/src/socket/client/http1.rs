//! Just enough HTTP/1.1 for our own server, at one write and one read for each request.

use std::{
    cell::RefCell,
    io::{self, ErrorKind, Write},
    net::SocketAddr,
    rc::Rc,
};

use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
    time::timeout_at,
};

use super::{connect::connect, message::Message, reply::Reply};
use crate::{socket::cost, workload::TENANT_HEADER};

/// How a chunked body ends. Our server's chunks never contain it.
const LAST_CHUNK: &[u8] = b"\r\n0\r\n\r\n";

pub(super) struct Pool {
    address: SocketAddr,
    idle: RefCell<Vec<Connection>>,
    /// Every connection holds a clone, so the strong count is how many there are.
    census: Rc<()>,
    most: usize,
}

impl Pool {
    pub fn new(address: SocketAddr, most: usize) -> Self {
        Self { address, idle: RefCell::default(), census: Rc::default(), most }
    }

    /// Dropping the future closes its connection.
    pub async fn send(&self, message: Message<'_>) -> io::Result<Reply> {
        let mut connection = match self.take_idle() {
            Some(connection) => connection,
            None if Rc::strong_count(&self.census) > self.most => return Ok(Reply::Unsent),
            None => Connection {
                _counted: self.census.clone(),
                socket: connect(self.address).await?,
                buffer: Vec::with_capacity(512),
            },
        };
        let sent_all = connection.write(message).await?;
        let head = connection.read(message).await?;
        if sent_all && !head.close {
            self.idle.borrow_mut().push(connection);
        }
        Ok(head.reply)
    }

    fn take_idle(&self) -> Option<Connection> {
        let mut idle = self.idle.borrow_mut();
        std::iter::from_fn(|| idle.pop()).find(Connection::is_open)
    }
}

struct Connection {
    socket: TcpStream,
    buffer: Vec<u8>,
    _counted: Rc<()>,
}

impl Connection {
    /// Makes no system call unless the socket has become readable since its last response.
    fn is_open(&self) -> bool {
        self.socket.try_read(&mut [0]).is_err_and(|error| error.kind() == ErrorKind::WouldBlock)
    }

    /// Returns whether all of the request was sent. An early answer ends a slow upload.
    async fn write(&mut self, message: Message<'_>) -> io::Result<bool> {
        let (request, method, path) = (&mut self.buffer, message.method(), message.path);
        request.clear();
        write!(*request, "{method} {path} HTTP/1.1\r\nhost: localhost\r\n")?;
        if message.wire.body > 0 {
            write!(*request, "content-length: {}\r\n", message.wire.body)?;
        }
        if let Some(key) = message.key {
            write!(*request, "{TENANT_HEADER}: {key}\r\n")?;
        }
        write!(*request, "{}: {}\r\n\r\n", cost::HEADER, message.cost)?;
        if !message.is_slow() {
            request.resize(request.len() + message.wire.body, b'x');
            return self.socket.write_all(request).await.map(|()| true);
        }
        self.socket.write_all(request).await?;
        for (due, bytes) in message.pieces() {
            if let Ok(answer) = timeout_at(due, self.socket.peek(&mut [0])).await {
                return answer.map(|_| false);
            }
            self.socket.write_all(&vec![b'x'; bytes]).await?;
        }
        Ok(true)
    }

    async fn read(&mut self, message: Message<'_>) -> io::Result<Head> {
        self.buffer.clear();
        let head = loop {
            self.fill().await?;
            if let Some(head) = Head::parse(&self.buffer)? {
                break head;
            }
        };
        let mut received = self.buffer.len();
        while !head.message_length.map_or(self.buffer.ends_with(LAST_CHUNK), |length| received >= length) {
            message.pause_reading().await;
            self.buffer.drain(..self.buffer.len().saturating_sub(LAST_CHUNK.len()));
            self.buffer.reserve(16 * 1024);
            received += self.fill().await?;
        }
        Ok(head)
    }

    async fn fill(&mut self) -> io::Result<usize> {
        match self.socket.read_buf(&mut self.buffer).await? {
            0 => Err(ErrorKind::UnexpectedEof.into()),
            bytes => Ok(bytes),
        }
    }
}

struct Head {
    reply: Reply,
    /// The bytes of the head and the body together, unless the body is chunked.
    message_length: Option<usize>,
    close: bool,
}

impl Head {
    fn parse(bytes: &[u8]) -> io::Result<Option<Self>> {
        let mut headers = [httparse::EMPTY_HEADER; 16];
        let mut response = httparse::Response::new(&mut headers);
        let httparse::Status::Complete(head_length) = response.parse(bytes).map_err(io::Error::other)? else {
            return Ok(None);
        };
        let fields = || response.headers.iter().map(|header| (header.name, header.value));
        let field = |wanted| {
            let (_, value) = fields().find(|(name, _)| name.eq_ignore_ascii_case(wanted))?;
            str::from_utf8(value).ok()
        };
        let body_length = field("content-length").and_then(|value| value.parse::<usize>().ok());
        if body_length.is_none() && field("transfer-encoding") != Some("chunked") {
            return Err(io::Error::other("a body of no known end"));
        }
        Ok(Some(Self {
            reply: Reply::new(response.code.unwrap_or_default(), fields()),
            message_length: body_length.map(|length| head_length + length),
            close: field("connection") == Some("close"),
        }))
    }
}
