//! Makes hyper's `Incoming` from another body.
//!
//! Only a connection can make one. So the body is written as an HTTP/1 request, and a connection in
//! memory reads it back. That can keep its length or its trailers, but not both.

use super::BoxBody;
use bytes::Bytes;
use http::{HeaderMap, Request, Response};
use http_body::{Body, Frame};
use hyper::body::Incoming;
use hyper::rt::{Read, ReadBufCursor, Write};
use std::collections::VecDeque;
use std::convert::Infallible;
use std::io;
use std::pin::Pin;
use std::task::{Context, Poll, Waker, ready};

const LINE_END: &str = "\r\n";

pub(super) fn from_body(body: BoxBody, has_trailers: bool) -> Incoming {
    let (sender, receiver) = std::sync::mpsc::channel();
    let service = hyper::service::service_fn(move |request: Request<Incoming>| {
        let _ = sender.send(request.into_body());
        std::future::ready(Ok::<_, Infallible>(Response::new(String::new())))
    });
    let length = body.size_hint().exact().filter(|_| !has_trailers);
    let framing =
        length.map_or("transfer-encoding: chunked".into(), |length| format!("content-length: {length}"));
    let head = format!("POST / HTTP/1.1\r\n{framing}\r\n\r\n");
    let wire = Wire { unread: [head.into()].into(), body: Some(body), is_chunked: length.is_none() };
    let mut connection = Box::pin(hyper::server::conn::http1::Builder::new().serve_connection(wire, service));
    if connection.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_pending() {
        tokio::spawn(connection);
    }
    receiver.try_recv().expect("the head is there from the start")
}

/// The client's side of the connection. It ignores the response, and closes after the body.
struct Wire {
    unread: VecDeque<Bytes>,
    body: Option<BoxBody>,
    is_chunked: bool,
}

impl Wire {
    fn encode(&mut self, frame: Option<Frame<Bytes>>) {
        match frame.unwrap_or_else(|| Frame::trailers(HeaderMap::new())).into_data() {
            Ok(data) if data.is_empty() => {}
            Ok(data) if !self.is_chunked => self.unread.push_back(data),
            Err(_) if !self.is_chunked => self.body = None,
            Ok(data) => self.unread.extend([format!("{:x}\r\n", data.len()).into(), data, LINE_END.into()]),
            Err(last) => {
                let mut end = b"0\r\n".to_vec();
                for (name, value) in last.trailers_ref().into_iter().flatten() {
                    end.extend(
                        [name.as_str().as_bytes(), b": ", value.as_bytes(), LINE_END.as_bytes()].concat(),
                    );
                }
                self.unread.extend([end.into(), LINE_END.into()]);
                self.body = None;
            }
        }
    }
}

impl Read for Wire {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        mut buffer: ReadBufCursor<'_>,
    ) -> Poll<io::Result<()>> {
        while self.unread.is_empty()
            && let Some(body) = &mut self.body
        {
            let frame = ready!(Pin::new(body).poll_frame(cx)).transpose().map_err(io::Error::other)?;
            self.encode(frame);
        }
        while buffer.remaining() > 0
            && let Some(bytes) = self.unread.front_mut()
        {
            buffer.put_slice(&bytes.split_to(bytes.len().min(buffer.remaining())));
            if bytes.is_empty() {
                self.unread.pop_front();
            }
        }
        Poll::Ready(Ok(()))
    }
}

impl Write for Wire {
    fn poll_write(self: Pin<&mut Self>, _: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        Poll::Ready(Ok(bytes.len()))
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }
}
