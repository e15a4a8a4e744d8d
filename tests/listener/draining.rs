use crate::*;

#[test]
fn a_drain_closes_idle_connections_and_waits_for_websockets() {
    run(async {
        let server = Server::start(Plain, false, |it| it).await;
        let (mut http1, mut http2, mut chat) =
            (server.http1().await, server.http2().await, server.http1().await);
        soon(async { (http1.ask("/").await, http2.ask("/").await) }).await;
        let socket = soon(chat.upgrade("/ws")).await;
        let mut drained = std::pin::pin!(server.handle.drain());
        assert!(within(secs(1), &mut drained).await.is_none());
        assert!(http1.is_closed() && http2.is_closed() && server.connections().open == 1);

        let mut prober = server.http1().await;
        assert_eq!(soon(prober.get("/healthz")).await.status(), 200);
        drop(socket);
        soon(drained).await;
    });
}

#[test]
fn it_does_not_wait_for_what_it_cannot_see_into_and_asks_that_to_close() {
    run(async {
        for obeys in [false, true] {
            let server = Server::start(Tls13, obeys, |it| it).await;
            let mut peer = soon(server.http2()).await;
            soon(peer.ask("/")).await;
            soon(server.handle.drain()).await;
            pass(ms(100)).await;
            assert_eq!(peer.is_closed(), obeys);
        }
    });
}

#[test]
fn nothing_more_is_closed_after_resume() {
    run(async {
        let server = Server::start(Plain, false, |it| it).await;
        let mut peer = server.http1().await;
        soon(peer.ask("/")).await;
        let drained = server.handle.drain();
        server.handle.resume();
        soon(drained).await;
        pass(secs(1)).await;
        assert!(!peer.is_closed());
    });
}

#[test]
fn a_client_that_keeps_calling_over_http2_is_sent_away() {
    run(async {
        let server = Server::start(Plain, false, |it| it).await;
        let mut peer = server.http2().await;
        soon(peer.ask("/")).await;
        let drained = tokio::spawn(server.handle.drain());
        assert_eq!(outcome(&soon(peer.get("/")).await), "draining");
        within(ms(60), drained).await.unwrap().unwrap();
        assert!(peer.is_closed());
    });
}
