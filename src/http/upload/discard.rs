//! Reads and discards the body of a refused HTTP/1 request.
//!
//! hyper closes a connection whose request body was dropped unread. A client that is still sending
//! then gets a reset, often before it has read the refusal.

use super::{Known, is_open};
use crate::http::Head;
use http::{Request, header::EXPECT};
use http_body_util::BodyExt;
use std::any::Any;
use std::time::Duration;

/// Past either bound the connection is closed after all. A connection has one upload at a time.
const MOST_BYTES: usize = 64 << 20;
const LONGEST: Duration = Duration::from_secs(10);

pub(crate) fn discard<B: 'static>(request: Request<B>) {
    // HTTP/2 resets just the stream, and a client that awaits `100 Continue` has sent nothing.
    if is_open(&request) && Head::of(&request).is_http1() && !request.headers().contains_key(EXPECT) {
        let mut body = Some(request.into_body());
        for_known!(discard_as(&mut body));
    }
}

#[cold]
fn discard_as<K: Known>(body: &mut dyn Any) -> Option<()> {
    let body = body.downcast_mut::<Option<K>>()?.take()?;
    let runtime = tokio::runtime::Handle::try_current().ok()?;
    runtime.spawn(async { tokio::time::timeout(LONGEST, read_to_end(body)).await });
    Some(())
}

async fn read_to_end(mut body: impl Known) {
    let mut read = 0;
    while read < MOST_BYTES
        && let Some(frame) = body.frame().await.and_then(Result::ok)
    {
        read += frame.data_ref().map_or(0, |data| data.len());
    }
}
