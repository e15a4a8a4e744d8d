//! A body is sent again whole, or else sent once and whole.

use crate::*;
use bytes::Bytes;
use futures_util::{StreamExt, stream};
use http_body::Frame;
use http_body_util::{BodyExt, Empty, Full, StreamBody};

const MIB: usize = 1 << 20;

/// What reaches a destination that refuses the first two attempts.
async fn attempts(body: impl http_body::Body<Data: Send> + Send + 'static) -> Vec<Seen> {
    let destination = Fake::refusing(|seen| seen.number < 2);
    let client = seeded().retries(2).layer(destination.clone());
    client.oneshot(Request::post("/").body(body).unwrap()).await.unwrap();
    destination.seen()
}

#[track_caller]
fn assert_sent(seen: Vec<Seen>, times: usize, body: impl AsRef<[u8]>) {
    assert_eq!(seen.len(), times);
    assert!(seen.iter().all(|seen| seen.body.as_deref() == Some(body.as_ref())), "the body has changed");
}

fn noise(length: usize) -> Bytes {
    (0..length).map(|index| (index % 251) as u8).collect()
}

fn chunks(chunks: Vec<Bytes>) -> Body {
    Body::from_stream(stream::iter(chunks).map(Ok::<_, Infallible>))
}

#[tokio::test(start_paused = true)]
async fn a_body_that_is_at_hand_is_sent_again() {
    assert_sent(attempts(Full::new(Bytes::from("order"))).await, 3, "order");
    assert_sent(attempts(String::from("order")).await, 3, "order");
    assert_sent(attempts(Body::from("order")).await, 3, "order");
    assert_sent(attempts(tonic::body::Body::new(Body::from("order"))).await, 3, "order");
    assert_sent(attempts(chunks(vec!["or".into(), "".into(), "der".into()])).await, 3, "order");
    assert_sent(attempts(Empty::<Bytes>::new()).await, 3, "");
    assert_sent(attempts(Body::empty()).await, 3, "");
}

#[tokio::test(start_paused = true)]
async fn one_that_must_be_copied_is_sent_again_up_to_a_mebibyte() {
    for (length, times) in [(MIB, 3), (MIB + 1, 1), (3 * MIB, 1)] {
        let data = noise(length);
        assert_sent(attempts(Body::from(data.clone())).await, times, &data);
        let pieces = data.chunks(100_000).map(Bytes::copy_from_slice).collect();
        assert_sent(attempts(chunks(pieces)).await, times, &data);
    }
    assert_sent(attempts(Full::new(noise(3 * MIB))).await, 3, noise(3 * MIB));
}

#[tokio::test(start_paused = true)]
async fn one_that_is_known_to_be_too_long_is_not_copied() {
    let data = noise(2 * MIB);
    let seen = attempts(Body::from(data.clone())).await;
    assert_eq!(seen[0].body.as_ref().unwrap().as_ptr(), data.as_ptr());
}

#[tokio::test(start_paused = true)]
async fn a_stream_is_sent_once_and_whole() {
    for ready in 0..3 {
        let pieces = stream::iter(["a", "b", "c"]).enumerate().then(move |(index, piece)| async move {
            if index >= ready {
                sleep(ms(10)).await;
            }
            Ok::<_, Infallible>(piece)
        });
        assert_sent(attempts(Body::from_stream(pieces)).await, 1, "abc");
    }
}

#[tokio::test(start_paused = true)]
async fn a_body_of_an_unknown_type_is_sent_once_and_whole() {
    assert_sent(attempts(Full::new(Bytes::from("order")).boxed()).await, 1, "order");
}

#[tokio::test(start_paused = true)]
async fn trailers_are_not_lost_to_a_retry() {
    let trailers = get("/").with("checksum", "7").headers().clone();
    let frames = [Frame::data(Bytes::from("order")), Frame::trailers(trailers.clone())];
    let seen = attempts(Body::new(StreamBody::new(stream::iter(frames.map(Ok::<_, Infallible>))))).await;
    assert_eq!(seen[0].trailers, Some(trailers));
    assert_sent(seen, 1, "order");
}

#[tokio::test(start_paused = true)]
async fn a_body_that_fails_is_never_sent_as_if_it_were_whole() {
    let seen = attempts(Body::from_stream(stream::iter([Ok("half"), Err("the disk failed")]))).await;
    assert_eq!(seen.into_iter().map(|seen| seen.body).collect::<Vec<_>>(), [None]);
}

/// tonic's unary bodies are such streams.
#[tokio::test(start_paused = true)]
async fn a_task_that_is_due_to_yield_still_has_its_retries() {
    let destination = Fake::refusing(|seen| seen.number == 0);
    let body = Body::from_stream(stream::once(async {
        tokio::task::consume_budget().await;
        Ok::<_, Infallible>("order")
    }));
    let call = ask(&destination.behind(&seeded().retries(1)), post("/").map(|_| body));
    while tokio::task::coop::has_budget_remaining() {
        tokio::task::consume_budget().await;
    }
    call.await;
    assert_sent(destination.seen(), 2, "order");
}
