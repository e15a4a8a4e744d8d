//! nginx with the manual's settings, in front of one replica that serves and one that is dead.

use crate::nginx::Nginx;
use crate::replica::{Replica, Server, curl};
use tokio::net::TcpSocket;
use tower_shed::Refusals;

const REQUESTS: usize = 10;
const USUAL_LIST: &str = "error http_503";

/// How many GETs and POSTs fail with this list in `proxy_next_upstream`.
async fn failures(list: &str) -> [usize; 2] {
    // A port that refuses connections, and that no other test can take.
    let dead = TcpSocket::new_v4().unwrap();
    dead.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let live = Replica::start("live", Server::Axum, Refusals::new()).await;
    let nginx = Nginx::start([dead.local_addr().unwrap(), live.address], &[(USUAL_LIST, list)]).await;
    let mut failures = [0; 2];
    for (method, failed) in ["GET", "POST"].into_iter().zip(&mut failures) {
        for _ in 0..REQUESTS {
            *failed += usize::from(curl(nginx.address, &["--request", method]).await.status != 200);
        }
    }
    failures
}

#[tokio::test]
#[ignore = "needs curl and nginx"]
async fn each_list_in_the_manual_moves_its_requests_on() {
    let (_, variant) =
        include_str!("../../docs/operations.md").split_once("`proxy_next_upstream error ").unwrap();
    for list in [USUAL_LIST, &format!("error {}", variant.split_once(';').unwrap().0)] {
        assert_eq!(failures(list).await, [0, 0], "{list}");
    }
}

#[tokio::test]
#[ignore = "needs curl and nginx"]
async fn without_error_its_share_of_the_requests_fails() {
    assert_eq!(failures("http_503 non_idempotent").await, [REQUESTS / 2; 2]);
}
