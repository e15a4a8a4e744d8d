//! An overload is left to the last service that queues for it.

use crate::*;
use futures_util::future::join_all;
use std::sync::Arc;
use tokio::sync::Semaphore;

const QUEUED: &str = "x-shed-queued";
const COST: Duration = ms(20);

/// Ten slots of 20 ms, so 500 a second.
fn pool() -> impl Fn() -> futures_util::future::BoxFuture<'static, ()> + Clone {
    let slots = Arc::new(Semaphore::new(10));
    move || {
        let slot = slots.clone().acquire_owned();
        Box::pin(async {
            let _slot = slot.await;
            sleep(COST).await;
        })
    }
}

/// Plays a calm load and then twice the capacity. Gives the share that was served in the end, and whether the
/// layer then has a limit.
async fn overload(service: Handler) -> (f64, bool) {
    let layer = ShedLayer::new();
    let (handle, app) = (layer.handle(), App::around(layer, service));
    play(&app, [(200, &|_| get("/"))], 0..2).await;
    let is_limited = async {
        sleep(secs(7)).await;
        handle.snapshot().adaptive_limit.is_some()
    };
    let ([tally], is_limited) = tokio::join!(play(&app, [(1000, &|_| get("/"))], 4..8), is_limited);
    (tally.share(), is_limited)
}

#[tokio::test(start_paused = true)]
async fn a_service_does_not_limit_what_the_next_one_does() {
    let work = pool();
    let next = trusting().wrap(handler(move |_| {
        let work = work();
        async {
            work.await;
            reply(200, &[])
        }
    }));
    let (share, is_limited) =
        overload(Handler::new(seeded().wrap(next).map_request(|_| get("http://next/")))).await;
    assert!(share > 0.45 && !is_limited, "{share} {is_limited}");
}

#[tokio::test(start_paused = true)]
async fn it_still_limits_a_queue_of_its_own() {
    // Of these, all the requests make a call that is queued, or one in twenty does.
    for one_in in [1, 20] {
        let (work, client) = (pool(), Fake::new(|_| reply(200, &[(QUEUED, " True")])).behind(&seeded()));
        let service = handler(move |_| {
            let (work, call) = (work(), ask(&client, get("http://next/")));
            async move {
                work.await;
                if fastrand::u8(..one_in) == 0 { call.await } else { reply(200, &[]) }
            }
        });
        let (share, is_limited) = overload(service).await;
        assert!(share > 0.45 && is_limited, "{one_in}: {share} {is_limited}");
    }
}

#[tokio::test(start_paused = true)]
async fn calls_that_wait_at_once_do_not_hide_a_queue_of_its_own() {
    let next = handler(|_| async {
        sleep(ms(200)).await;
        reply(200, &[(QUEUED, "true")])
    });
    let (work, client) = (pool(), seeded().wrap(next));
    let service = handler(move |_| {
        let (work, calls) = (work.clone(), join_all([(); 8].map(|()| ask(&client, get("http://next/")))));
        async move {
            calls.await;
            work().await;
            reply(200, &[])
        }
    });
    let (share, is_limited) = overload(service).await;
    assert!(share > 0.4 && is_limited, "{share} {is_limited}");
}

#[tokio::test(start_paused = true)]
async fn only_a_trusted_caller_is_told_that_it_has_waited() {
    for (layer, told) in [(trusting(), [None, Some("true")]), (ShedLayer::new(), [None, None])] {
        let limit = ConcurrencyLayer::new(1).queue(Queue::new(1).max_wait(secs(1)));
        let server = layer.concurrency(limit).wrap(handler(|_| async {
            sleep(ms(100)).await;
            reply(200, &[])
        }));
        let head = async |request| ask(&server, request).await.into_parts().0.headers;
        let heads = join_all([get("/"), get("/")].map(head)).await;
        assert_eq!(
            heads.iter().map(|it| it.get(QUEUED).map(|it| it.to_str().unwrap())).collect::<Vec<_>>(),
            told
        );
    }
}

#[tokio::test(start_paused = true)]
async fn that_is_passed_up_the_chain() {
    let client = Fake::new(|_| reply(200, &[(QUEUED, "true")])).behind(&seeded());
    let service = Handler::new(client.map_response(|_| reply(200, &[])));
    assert_eq!(header(&ask(&relay(trusting(), service), get("/")).await, QUEUED), Some("true"));
}
