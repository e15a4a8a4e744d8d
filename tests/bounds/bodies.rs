//! Uploads that wait, or that are refused.

use crate::*;
use bytes::Bytes;
use futures_util::{StreamExt, stream};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

static MEBIBYTE: [u8; MIB] = [0; MIB];

fn mebibytes(count: usize) -> impl futures_util::Stream<Item = Result<Bytes, Infallible>> {
    stream::iter(std::iter::repeat_n(Ok(Bytes::from_static(&MEBIBYTE)), count))
}

fn over_http2(body: Body) -> Request<Body> {
    let mut request = post("/").map(|_| body);
    *request.version_mut() = http::Version::HTTP_2;
    request
}

fn queued() -> ConcurrencyLayer {
    ConcurrencyLayer::new(1).queue(Queue::new(10_000))
}

capped!(bodies_that_are_read_ahead, 260 * MIB, {
    let (app, upload) = (hanging(queued()), || over_http2(Body::from_stream(mebibytes(1))));
    let _running = app.send(get("/"));
    let ordinary = flood(&app, 256, &["queue_full"], upload).await;
    let critical = flood(&app, 32, &["queue_full"], || upload().tier(Critical)).await;
    // Each frame's own size counts too.
    assert_eq!((ordinary.len(), critical.len()), (223, 32));
});

capped!(bodies_that_cannot_be, MIB, {
    let unknown = |request: Request<Body>| request.map(|body| http_body_util::Limited::new(body, MIB));
    let known = |request: Request<_>| request.map(Body::new);
    let (before, after) =
        (tower::util::MapRequestLayer::new(unknown), tower::util::MapRequestLayer::new(known));
    let app = hanging((before, queued(), after));
    let _running = app.send(get("/"));
    let upload = || over_http2(Body::from_stream(mebibytes(1))).with("content-length", "4096").tier(Critical);
    assert_eq!(flood(&app, 128, &["queue_full"], upload).await.len(), 128);
});

/// How many mebibytes are read of a refused upload of 640, with this pause before each.
async fn thrown_away(pause: Duration) -> usize {
    let read = Arc::new(AtomicUsize::new(0));
    let counter = read.clone();
    let pieces = mebibytes(640).then(move |piece| {
        let counter = counter.clone();
        async move {
            sleep(pause).await;
            counter.fetch_add(1, Relaxed);
            piece
        }
    });
    assert_eq!(hanging(closed()).ask(post("/").map(|_| Body::from_stream(pieces))), "queue_depth");
    sleep(secs(100)).await;
    assert_eq!(Arc::strong_count(&read), 1, "the body has been dropped");
    read.load(Relaxed)
}

capped!(a_refused_upload, MIB, {
    assert_eq!([thrown_away(ms(1)).await, thrown_away(ms(1_100)).await], [64, 9]);
});
