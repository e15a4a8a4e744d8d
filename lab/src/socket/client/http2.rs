//! HTTP/2 with prior knowledge, over a few connections taken in turn.

use std::{cell::Cell, io, net::SocketAddr};

use bytes::Bytes;
use h2::{
    RecvStream, SendStream,
    client::{Builder, ResponseFuture, SendRequest},
};
use tokio::{sync::Mutex, time::timeout_at};

use super::{connect::connect, message::Message, reply::Reply};
use crate::{
    socket::cost,
    workload::{Protocol, TENANT_HEADER},
};

const CONNECTIONS: usize = 4;

pub(super) struct Pool {
    address: SocketAddr,
    connections: [Mutex<Option<SendRequest<Bytes>>>; CONNECTIONS],
    turn: Cell<usize>,
}

impl Pool {
    pub fn new(address: SocketAddr) -> Self {
        Self { address, connections: Default::default(), turn: Cell::new(0) }
    }

    /// Dropping the future resets its stream.
    pub async fn send(&self, message: Message<'_>) -> io::Result<Reply> {
        exchange(self.sender(message.wire.protocol).await?, message).await.map_err(io::Error::other)
    }

    /// The next connection in turn, made anew if it has broken.
    async fn sender(&self, protocol: Protocol) -> io::Result<SendRequest<Bytes>> {
        let turn = match protocol {
            Protocol::Http2OneConnection => 0,
            _ => self.turn.replace((self.turn.get() + 1) % CONNECTIONS),
        };
        let mut slot = self.connections[turn].lock().await;
        if let Some(sender) = slot.clone()
            && let Ok(sender) = sender.ready().await
        {
            return Ok(sender);
        }
        let (sender, connection) = Builder::new()
            // Slow readers must not use up the window that all streams share.
            .initial_connection_window_size(1 << 30)
            // Answers to requests that we gave up on are expected, and no protocol error.
            .max_concurrent_reset_streams(100_000)
            .max_local_error_reset_streams(None)
            .handshake(connect(self.address).await?)
            .await
            .map_err(io::Error::other)?;
        tokio::task::spawn_local(connection);
        Ok(slot.insert(sender).clone())
    }
}

async fn exchange(mut sender: SendRequest<Bytes>, message: Message<'_>) -> Result<Reply, h2::Error> {
    let mut request = http::Request::builder()
        .method(message.method())
        .uri(format!("http://localhost{}", message.path))
        .header(cost::HEADER, message.cost.to_string());
    if let Some(key) = message.key {
        request = request.header(TENANT_HEADER, key);
    }
    let request = request.body(()).expect("a scenario's paths are valid");
    let (response, mut upload) = sender.send_request(request, message.wire.body == 0)?;
    let (head, mut body) = send_body(&mut upload, message, response).await?.into_parts();
    while let Some(piece) = body.data().await {
        body.flow_control().release_capacity(piece?.len())?;
        message.pause_reading().await;
    }
    let fields = head.headers.iter().map(|(name, value)| (name.as_str(), value.as_bytes()));
    Ok(Reply::new(head.status.as_u16(), fields))
}

/// Sends the body and waits for the answer. An early answer ends a slow upload.
async fn send_body(
    upload: &mut SendStream<Bytes>,
    message: Message<'_>,
    mut response: ResponseFuture,
) -> Result<http::Response<RecvStream>, h2::Error> {
    let body = message.wire.body;
    if message.is_slow() {
        let mut left = body;
        for (due, bytes) in message.pieces() {
            if let Ok(answer) = timeout_at(due, &mut response).await {
                return answer;
            }
            left -= bytes;
            upload.send_data(vec![b'x'; bytes].into(), left == 0)?;
        }
    } else if body > 0 {
        upload.send_data(vec![0; body].into(), true)?;
    }
    response.await
}
