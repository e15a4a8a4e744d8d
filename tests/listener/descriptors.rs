//! The limit on descriptors is the process's, so each test has a process of its own. Its clients count too.

use crate::*;
use std::net::TcpStream;

fn limited(test: &str, body: impl Future<Output = ()>) {
    alone(&format!("descriptors::{test}"), || {
        rlimit::Resource::NOFILE.set(256, 256).unwrap();
        run(body);
    });
}

/// Takes all descriptors but so many.
fn take_all_but(free: usize) -> Vec<std::fs::File> {
    let mut files: Vec<_> = std::iter::from_fn(|| std::fs::File::open("/dev/null").ok()).collect();
    files.truncate(files.len() - free);
    files
}

#[test]
fn the_cap_leaves_a_reserve() {
    limited("the_cap_leaves_a_reserve", async {
        assert_eq!(Server::start(Plain, false, |it| it).await.connections().limit, 224);
        assert_eq!(Server::tiny(Plain).await.connections().limit, 1);
    });
}

#[test]
fn a_shortage_closes_idle_connections_at_once() {
    limited("a_shortage_closes_idle_connections_at_once", async {
        let server = Server::start(Plain, false, |it| it).await;
        let _idle: Vec<_> = (0..100).map(|_| TcpStream::connect(server.address).unwrap()).collect();
        pass(secs(1)).await;
        let _files = take_all_but(1);
        assert!(server.serves_newcomer(ms(40)).await);
        let ConnectionSnapshot { accept_errors, evicted, limit, .. } = server.connections();
        assert!(
            accept_errors > 0 && (32..40).contains(&evicted) && limit == 68,
            "{:?}",
            server.connections()
        );
        pass(secs(3)).await;
        drop(_files);
        assert!(server.serves_newcomer(ms(40)).await && server.connections().limit == 224);
    });
}

#[test]
fn with_none_to_close_it_neither_spins_nor_oversleeps() {
    limited("with_none_to_close_it_neither_spins_nor_oversleeps", async {
        let server = Server::start(Plain, false, |it| it).await;
        let files = take_all_but(1);
        let mut newcomer = server.http1().await;
        let mut answer = std::pin::pin!(newcomer.ask("/"));
        assert!(within(secs(1), &mut answer).await.is_none());
        assert!((10..=110).contains(&server.connections().accept_errors), "{:?}", server.connections());
        drop(files);
        assert_eq!(within(ms(40), answer).await.as_deref(), Some("hello"));
    });
}

#[test]
fn connections_that_are_all_in_use_may_have_the_reserve() {
    limited("connections_that_are_all_in_use_may_have_the_reserve", async {
        let (server, mut busy) = (Server::start(Plain, false, |it| it).await, Vec::new());
        for _ in 0..80 {
            let mut peer = server.http1().await;
            busy.push((soon(peer.get("/stream")).await, peer));
        }
        let files = take_all_but(1);
        assert!(!server.serves_newcomer(ms(100)).await);
        drop(files);
        assert!(server.serves_newcomer(ms(400)).await && server.connections().limit < 80);
        assert!(!busy.iter().any(|(_, peer)| peer.is_closed()));
    });
}

#[test]
fn one_listener_closes_anothers_idle_connections() {
    limited("one_listener_closes_anothers_idle_connections", async {
        let (public, admin) =
            (Server::start(Plain, false, |it| it).await, Server::start(Plain, false, |it| it).await);
        let _idle: Vec<_> = (0..100).map(|_| TcpStream::connect(public.address).unwrap()).collect();
        pass(secs(1)).await;
        let _files = take_all_but(1);
        assert!(admin.serves_newcomer(ms(60)).await && public.connections().evicted > 0);
    });
}
