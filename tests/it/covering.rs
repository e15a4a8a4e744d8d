//! Which routes come under an adaptive limit. Each request is told its latency, so that one rule shows at a time.

use crate::support::*;
use std::ops::Range;

/// When a request arrives, its path and its latency. Times are in milliseconds.
type Event = (u64, &'static str, u64);

/// The busy routes turn slow at the first time, and are on trial by the second.
const ONSET: u64 = 9_000;
const TRIED: u64 = ONSET + 100;
/// With this latency no request turns overdue just as another arrives, where rounding would decide.
const USUAL: u64 = 11;

fn steady(path: &'static str, every: usize, latency: u64, times: Range<u64>) -> Vec<Event> {
    times.step_by(every).map(|at| (at, path, latency)).collect()
}

fn slowing(path: &'static str) -> Vec<Event> {
    [steady(path, 5, USUAL, 8_000..ONSET), steady(path, 5, 500, ONSET..TRIED)].concat()
}

/// Plays the events, and gives the layer's handle and the requests.
async fn played(flows: &[&[Event]]) -> (Handle, Vec<tokio::task::JoinHandle<Response<Body>>>) {
    let layer = ShedLayer::new().route_key(|head| Some(head.path()));
    let (handle, app, start) = (layer.handle(), Work::Sleep.behind(layer), tokio::time::Instant::now());
    let (mut events, mut calls) = (flows.concat(), Vec::new());
    events.sort();
    for (at, path, latency) in events {
        tokio::time::sleep_until(start + ms(at)).await;
        let mut request = job(latency);
        *request.uri_mut() = http::Uri::from_static(path);
        calls.push(tokio::spawn(app.request(request)));
    }
    sleep(ms(1)).await;
    (handle, calls)
}

async fn covered(flows: &[&[Event]]) -> Vec<String> {
    let routes = played(flows).await.0.snapshot().routes;
    routes.into_iter().filter_map(|(path, route)| route.limit.map(|_| path)).collect()
}

#[tokio::test(start_paused = true)]
async fn a_quiet_route_is_taken_to_share_what_has_slowed_several_unless_it_has_been_prompt() {
    let (one, three) = (slowing("/a"), [slowing("/a"), slowing("/b"), slowing("/c")].concat());
    let quiet = [steady("/quiet", 500, USUAL, 0..ONSET), vec![(TRIED, "/quiet", 500)]].concat();
    assert_eq!(covered(&[&three, &quiet]).await, ["/a", "/b", "/c", "/quiet"]);
    assert_eq!(covered(&[&one, &quiet]).await, ["/a"]);
    assert_eq!(covered(&[&three, &quiet, &[(ONSET + 25, "/quiet", USUAL)]]).await, ["/a", "/b", "/c"]);
}

#[tokio::test(start_paused = true)]
async fn a_busy_route_is_not_until_it_is_slow_itself() {
    let three = [slowing("/a"), slowing("/b"), slowing("/c")].concat();
    assert_eq!(covered(&[&three, &steady("/busy", 50, 300, 0..TRIED + 1)]).await, ["/a", "/b", "/c"]);
    let late =
        [steady("/late", 5, USUAL, 8_000..ONSET + 20), steady("/late", 5, 500, ONSET + 20..TRIED)].concat();
    assert_eq!(covered(&[&slowing("/a"), &late]).await, ["/a", "/late"]);
}

#[tokio::test(start_paused = true)]
async fn a_costly_route_is_if_it_has_surged_and_would_feel_the_delay() {
    let with = async |latency, surge, prompt_at: Option<u64>| {
        let mut costly = steady("/costly", 500, latency, 0..ONSET - 500);
        costly.extend(prompt_at.map(|at| (at, "/costly", 1)));
        costly.extend(std::iter::repeat_n((TRIED, "/costly", latency), surge));
        covered(&[&slowing("/a"), &costly]).await.len() == 2
    };
    assert!(with(50, 10, None).await);
    assert!(!with(50, 1, None).await, "it has not surged");
    assert!(!with(400, 10, None).await, "it would not feel it");
    assert!(!with(50, 10, Some(TRIED - 5)).await, "it has just been prompt");
    assert!(!with(50, 10, Some(TRIED - 30)).await, "it has been prompt since the queue began");
}

#[tokio::test(start_paused = true)]
async fn switching_the_layer_off_starts_a_limits_waiters() {
    let (handle, _calls) = played(&[&slowing("/a")]).await;
    let before = handle.snapshot();
    handle.set_enabled(false);
    sleep(ms(1)).await;
    let after = handle.snapshot();
    assert!(before.queued > 0);
    assert_eq!((after.queued, after.total.admitted), (0, before.total.admitted + before.queued as u64));
}
