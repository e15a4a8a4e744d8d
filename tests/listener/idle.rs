//! Which connections are closed to make room, and which never are.

use crate::*;
use futures_util::future::join_all;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

const ALL: [Security; 3] = [Plain, Tls12, Tls13];
/// Longer than any grace that a connection gets.
const LONG: Duration = secs(6);

/// A newcomer has to wait, and nothing is closed for it.
async fn assert_stays(server: &Server, case: &str) {
    assert!(!server.serves_newcomer(LONG).await, "{case}");
    assert_eq!((server.connections().open, server.connections().evicted), (1, 0), "{case}");
}

async fn assert_yields(server: &Server, time: Duration, case: &str) {
    assert!(server.serves_newcomer(time).await, "{case}");
    assert_eq!(server.connections().evicted, 1, "{case}");
}

#[test]
fn one_that_has_had_its_answer_yields() {
    run(async {
        for (security, path) in ALL
            .into_iter()
            .flat_map(|it| ["/", "/healthz", "/empty", "/chunks", "/none"].map(|path| (it, path)))
        {
            let server = Server::tiny(security).await;
            let mut kept = soon(server.http1()).await;
            soon(kept.ask(path)).await;
            assert_yields(&server, ms(200), &format!("{security:?} {path}")).await;
            assert!(kept.is_closed());
        }
    });
}

#[test]
fn one_that_has_made_no_request_yields() {
    run(async {
        // The end of a TLS 1.2 handshake is not recognised, so it has the time of one that is still going on.
        for (security, time) in [(Plain, ms(200)), (Tls13, ms(200)), (Tls12, LONG)] {
            let server = Server::tiny(security).await;
            let _unused = soon(server.connect()).await;
            assert_yields(&server, time, &format!("{security:?}")).await;
        }
    });
}

#[test]
fn a_handshake_has_time_to_finish() {
    run(async {
        let server = Server::start(Tls13, true, |listener| listener.max_connections(1)).await;
        let mut slow = TcpStream::connect(server.address).await.unwrap();
        slow.write_all(&[22, 3, 1, 2]).await.unwrap();
        assert!(!server.serves_newcomer(secs(4)).await);
        assert!(server.serves_newcomer(secs(2)).await);
    });
}

#[test]
fn a_new_connection_has_longer_where_clients_are_slow_to_begin() {
    run(async {
        let server = Server::tiny(Plain).await;
        let mut slow = server.http1().await;
        pass(ms(500)).await;
        soon(slow.ask("/")).await;
        drop(slow);
        let _unused = server.connect().await;
        assert!(!server.serves_newcomer(ms(1900)).await);
        assert!(server.serves_newcomer(ms(500)).await);
    });
}

#[test]
fn a_request_in_progress_a_stream_and_a_websocket_stay() {
    run(async {
        for (security, prefix) in [Plain, Tls13].into_iter().flat_map(|it| [(it, ""), (it, "/outside")]) {
            for path in ["/slow", "/stream", "/large", "/ws"] {
                let server = Server::tiny(security).await;
                let (mut busy, path) = (soon(server.http1()).await, format!("{prefix}{path}"));
                // So that it has been idle once.
                soon(busy.ask("/")).await;
                let _held = match path.ends_with("/ws") {
                    true => (Some(soon(busy.upgrade(&path)).await), None),
                    false => (None, Some(tokio::spawn(async move { (busy.get(&path).await, busy) }))),
                };
                assert_stays(&server, &format!("{security:?} {prefix}")).await;
            }
        }
    });
}

#[test]
fn half_a_request_stays() {
    run(async {
        let server = Server::tiny(Plain).await;
        let mut slow = server.raw(b"GET / HTTP/1.1\r\n\r\n").await;
        slow.write_all(b"GET / HT").await.unwrap();
        assert_stays(&server, "").await;
    });
}

#[test]
fn an_upload_that_outlasts_its_answer_stays_until_it_has_all_come() {
    run(async {
        let server = Server::tiny(Plain).await;
        let mut slow = server.raw(b"POST /import HTTP/1.1\r\ncontent-length: 4\r\n\r\nab").await;
        assert_stays(&server, "").await;
        slow.write_all(b"cd").await.unwrap();
        settle().await;
        slow.write_all(b"POST / HTTP/1.1\r\ncontent-length: 2\r\n\r\nab").await.unwrap();
        assert!(server.serves_newcomer(secs(1)).await);
    });
}

#[test]
fn a_tunnel_that_was_refused_yields() {
    run(async {
        let server = Server::tiny(Plain).await;
        let _scanner = server.raw(b"CONNECT localhost:443 HTTP/1.1\r\nhost: localhost:443\r\n\r\n").await;
        assert_yields(&server, ms(200), "").await;
    });
}

#[test]
fn http2_is_sent_goaway_after_its_answer_and_a_request_that_crosses_that_is_not_run() {
    let request = |stream| [0, 0, 6, 1, 5, 0, 0, 0, stream, 0x82, 0x86, 0x84, 0x41, 1, b'a'];
    run(async {
        let server = Server::tiny(Plain).await;
        let opening = [b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n", &[0, 0, 0, 4, 0, 0, 0, 0, 0][..], &request(1)];
        let mut deaf = server.raw(&opening.concat()).await;
        assert!(!server.serves_newcomer(secs(1)).await);
        deaf.write_all(&request(3)).await.unwrap();
        let mut heard = Vec::new();
        within(LONG, deaf.read_to_end(&mut heard)).await.unwrap().unwrap();
        assert!(heard.ends_with(b"hello\0\0\x08\x07\0\0\0\0\0\0\0\0\x01\0\0\0\0"), "{heard:?}");
    });
}

#[test]
fn one_newcomer_has_one_connection_asked_to_close() {
    run(async {
        let server = Server::start(Tls13, true, |listener| listener.max_connections(5)).await;
        let mut peers = soon(join_all([(); 5].map(|()| server.http2()))).await;
        soon(join_all(peers.iter_mut().map(|peer| peer.ask("/")))).await;
        assert_yields(&server, secs(1), "").await;
        pass(secs(1)).await;
        assert_eq!(peers.iter().filter(|peer| peer.is_closed()).count(), 1);
    });
}

#[test]
fn http2_yields_once_its_last_stream_has_ended() {
    run(async {
        for path in ["/stream", "/outside/stream", "/large"] {
            let server = Server::tiny(Plain).await;
            let mut peer = soon(server.http2()).await;
            let open = soon(peer.get(path)).await;
            for done in ["/", "/empty", "/chunks"] {
                soon(peer.ask(done)).await;
            }
            assert_stays(&server, path).await;
            drop(open);
            assert!(server.serves_newcomer(secs(1)).await && peer.is_closed(), "{path}");
        }
    });
}

#[test]
fn http2_under_tls_is_only_ever_asked_to_close() {
    run(async {
        for (obeys, path, yields) in [(false, "/", false), (true, "/", true), (true, "/stream", false)] {
            let server = Server::start(Tls13, obeys, |listener| listener.max_connections(1)).await;
            let mut peer = soon(server.http2()).await;
            let _response = soon(peer.get(path)).await;
            assert_eq!([server.serves_newcomer(LONG).await, peer.is_closed()], [yields; 2], "{obeys} {path}");
        }
    });
}

#[test]
fn the_longest_idle_goes_first_and_only_for_a_newcomer() {
    run(async {
        let server = Server::start(Plain, false, |listener| listener.max_connections(3)).await;
        let mut peers = soon(join_all([(); 3].map(|()| server.http1()))).await;
        for number in [0, 1, 2, 0] {
            soon(peers[number].ask("/")).await;
            pass(secs(1)).await;
        }
        assert!(!peers.iter().any(Peer::is_closed));
        assert!(server.serves_newcomer(ms(20)).await);
        assert_eq!(peers.iter().map(Peer::is_closed).collect::<Vec<_>>(), [false, true, false]);
    });
}

#[test]
fn ten_times_the_cap_are_each_served_at_once_and_no_more_stay_open() {
    run(async {
        let (server, mut peers) =
            (Server::start(Plain, false, |it| it.max_connections(20)).await, Vec::new());
        for _ in 0..10 {
            for _ in 0..20 {
                let mut peer = server.http1().await;
                assert_eq!(within(ms(40), peer.ask("/")).await.as_deref(), Some("hello"));
                peers.push(peer);
                assert!(server.connections().open <= 20);
            }
            pass(secs(1)).await;
        }
        assert_eq!(peers.iter().filter(|peer| peer.is_closed()).count(), 180);
    });
}

#[test]
fn a_request_that_has_arrived_unnoticed_is_not_lost() {
    run(async {
        let mut listener = ShedLayer::new().listener(socket().await).max_connections(1);
        let connect = || std::net::TcpStream::connect(listener.local_addr().unwrap()).unwrap();
        let (mut first, _second) = (connect(), connect());
        let (mut connection, _) = soon(listener.accept()).await;
        assert!(within(ms(200), listener.accept()).await.is_none());
        // It has been told to close, and the runtime has not looked at the sockets since this.
        std::io::Write::write_all(&mut first, b"G").unwrap();
        assert_eq!(soon(connection.read_u8()).await.unwrap(), b'G');
    });
}

#[test]
fn nothing_is_closed_or_held_while_the_layer_is_off_or_observing() {
    run(async {
        for switch in [|it: &Handle| it.set_enabled(false), |it: &Handle| it.set_observe_only(true)] {
            let server = Server::tiny(Plain).await;
            switch(&server.handle);
            let _idle = server.connect().await;
            pass(secs(1)).await;
            assert!(server.serves_newcomer(Duration::ZERO).await && server.connections().evicted == 0);
        }
    });
}

#[test]
fn any_bytes_in_any_pieces_leave_nothing_behind() {
    let starts: [&[u8]; 4] = [b"", &[22, 3, 1], b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n", b"GET / HTTP/1.1\r\n"];
    run(async {
        let (server, mut rng) = (Server::start(Plain, false, |it| it).await, fastrand::Rng::with_seed(1));
        for start in starts.repeat(25) {
            let mut stream = server.connect().await;
            let _ = stream.write_all(start).await;
            for _ in 0..4 {
                // Small values make plausible lengths and types.
                let piece: Vec<_> =
                    (0..rng.usize(..20)).map(|_| rng.choice([0, 0, 0, 1, 3, 23, 255]).unwrap()).collect();
                let _ = stream.write_all(&piece).await;
                settle().await;
            }
        }
        pass(ms(20)).await;
        assert_eq!((server.connections().open, server.connections().accepted), (0, 100));
    });
}

#[test]
#[should_panic(expected = "max_connections")]
fn room_for_none_is_a_mistake() {
    run(async { drop(ShedLayer::new().listener(socket().await).max_connections(0)) });
}
