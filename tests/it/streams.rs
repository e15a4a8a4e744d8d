//! The adaptive limit before work that happens after the response's head.

use crate::support::*;
use futures_util::{FutureExt, StreamExt, stream};
use http_body_util::BodyExt;
use tokio::task::JoinSet;

/// The pool serves 200 a second.
fn exports(layer: &ShedLayer) -> App {
    Work::pool(10).streamed().behind(layer)
}

#[tokio::test(start_paused = true)]
async fn bodies_that_overload_a_pool_are_limited_and_other_routes_spared() {
    let layer = ShedLayer::new().route_key(|head| Some(head.path()));
    let (handle, app) = (layer.handle(), exports(&layer));
    play(&app, [(50, &|_| job(50))], 0..5).await;
    let [exports, pages] = play(&app, [(600, &|_| job(50)), (20, &|_| get("/page"))], 8..18).await;
    assert!(exports.served >= 1700 && pages.served == pages.sent, "{exports:?} {pages:?}");
    assert!(handle.snapshot().total.total_refused() >= 3000, "the rest are refused before their heads");

    let [calm] = play(&app, [(100, &|_| job(50))], 2..7).await;
    assert_eq!((calm.served, handle.snapshot().in_flight, handle.snapshot().queued), (calm.sent, 0, 0));
}

#[tokio::test(start_paused = true)]
async fn bodies_within_capacity_are_all_served() {
    let [tally] = play(&exports(&ShedLayer::new()), [(160, &|_| job(50))], 0..20).await;
    assert_eq!(tally.served, tally.sent);
}

/// Opens 100 bodies a second for 20 seconds, under a ceiling of 10. Each has five frames, which take
/// `making(step)` to make and `reading(step)` to read.
async fn assert_unlimited(making: fn(u64) -> Duration, reading: fn(u64) -> Duration) {
    let layer = ShedLayer::new().concurrency(ConcurrencyLayer::adaptive().ceiling(10));
    let frames = async |request: Request<Body>| {
        let time: Duration = *request.extensions().get().unwrap();
        let frame = move |()| sleep(time).map(|()| Ok::<_, Infallible>("frame"));
        Response::new(Body::from_stream(stream::iter([(); 5]).then(frame)))
    };
    let (handle, app, mut readers) = (layer.handle(), App::around(layer, handler(frames)), JoinSet::new());
    for step in 0..2000 {
        let mut request = get("/");
        request.extensions_mut().insert(making(step));
        let response = app.request(request);
        readers.spawn(async move {
            let mut body = response.await.into_body();
            while body.frame().await.is_some() {
                sleep(reading(step)).await;
            }
        });
        sleep(ms(10)).await;
        let now = handle.snapshot();
        assert_eq!((now.queued, now.total.total_refused()), (0, 0), "at step {step}: {now:?}");
    }
    assert!(handle.snapshot().in_flight > 100);
    readers.join_all().await;
    assert_eq!((handle.snapshot().in_flight, handle.snapshot().adaptive_limit), (0, None));
}

#[tokio::test(start_paused = true)]
async fn idle_streams_are_neither_limited_nor_under_the_ceiling() {
    assert_unlimited(|_| secs(3), |_| ms(0)).await;
    assert_unlimited(|_| secs(600), |_| ms(0)).await;
}

#[tokio::test(start_paused = true)]
async fn nor_are_readers_that_grow_slower_and_slower() {
    assert_unlimited(|_| ms(5), |step| ms(step.saturating_sub(500))).await;
}

#[tokio::test(start_paused = true)]
async fn readers_that_stall_during_an_overload_do_not_use_up_its_limit() {
    let layer = ShedLayer::new();
    let app = exports(&layer);
    play(&app, [(50, &|_| job(50))], 0..5).await;
    let stall = async {
        sleep(secs(6)).await;
        let mut unread = JoinSet::new();
        for _ in 0..100 {
            let response = app.request(job(50).tier(Critical));
            unread.spawn(async {
                let mut body = response.await.into_body();
                (body.frame().await, body)
            });
            sleep(ms(10)).await;
        }
        assert!(layer.handle().snapshot().adaptive_limit.is_some());
        unread
    };
    let ([tally], _unread) = tokio::join!(play(&app, [(600, &|_| job(50))], 8..18), stall);
    assert!(tally.served >= 1700, "{tally:?}");
}

/// As reports of a job's progress do, when the jobs get longer.
#[tokio::test(start_paused = true)]
async fn streams_that_only_get_longer_are_not_held_back() {
    let began = tokio::time::Instant::now();
    let beats = move |_| async move {
        let beats = stream::repeat(()).take(if began.elapsed() < secs(10) { 2 } else { 20 });
        Response::new(Body::from_stream(
            beats.then(|()| sleep(ms(500)).map(|()| Ok::<_, Infallible>("beat"))),
        ))
    };
    let layer = ShedLayer::new();
    let (handle, app, mut readers) = (layer.handle(), App::around(layer, handler(beats)), JoinSet::new());
    for _ in 0..2000 {
        let response = app.request(get("/"));
        readers.spawn(async move { response.await.into_body().collect().await.is_ok() });
        sleep(ms(20)).await;
        assert_eq!(handle.snapshot().queued, 0);
    }
}

/// Reads so many of two frames that take 100 ms each, and pauses after the first. Then waits 50 ms for the next, and
/// leaves. Gives the route's requests in flight, and their slot time in milliseconds.
async fn after_reading(frames: usize, pause: Duration) -> (usize, u128) {
    let frame = |()| sleep(ms(100)).map(|()| Ok::<_, Infallible>("frame"));
    let two = move |_| async move { Response::new(Body::from_stream(stream::iter([(); 2]).then(frame))) };
    let layer = ShedLayer::new();
    let (handle, app) = (layer.handle(), App::around(layer, handler(two)));
    let mut body = app.request(get("/")).await.into_body();
    for pause in [pause, ms(0)].into_iter().take(frames) {
        body.frame().await;
        sleep(pause).await;
    }
    let _ = tokio::time::timeout(ms(50), body.frame()).await;
    drop(body);
    let route = &handle.snapshot().routes["other"];
    (route.in_flight, (route.slot_time + Duration::from_micros(1)).as_millis())
}

#[tokio::test(start_paused = true)]
async fn a_streams_time_is_its_own_and_not_its_readers() {
    assert_eq!(after_reading(2, ms(30)).await, (0, 200));
    assert_eq!(after_reading(1, ms(30)).await, (0, 150));
    assert_eq!(after_reading(2, ms(300)).await, (0, 0), "a slow reader's stream says nothing");
}
