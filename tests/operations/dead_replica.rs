//! nginx with the manual's settings, in front of one replica that serves and one that is dead.

use crate::support::{PATIENCE, manual, serve, status};
use axum::{Router, routing::any};
use http::Method;
use std::time::{Duration, Instant};
use tokio::net::{TcpSocket, TcpStream};
use tokio::process::Command;
use tower_shed::ShedLayer;

const REQUESTS: usize = 10;

/// A port that refuses connections, and that no other test can take.
fn closed_port() -> TcpSocket {
    let socket = TcpSocket::new_v4().unwrap();
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    socket
}

/// How many GETs and POSTs fail with this list in `proxy_next_upstream`.
async fn failures(list: &str) -> [usize; 2] {
    let (dead, front) = (closed_port(), closed_port().local_addr().unwrap());
    let live = serve(Router::new().route("/", any(async || ())).layer(ShedLayer::new())).await;
    let site = manual("```nginx\n", "```")
        .replace("10.0.0.1:3000", &dead.local_addr().unwrap().to_string())
        .replace("10.0.0.2:3000", &live.to_string())
        .replace("listen 80", &format!("listen {front}"))
        .replace(usual_list(), list);
    let servers = site.lines().filter(|line| line.contains("max_fails") || line.contains("listen "));
    assert!(servers.map(|line| line.contains(" 127.0.0.1:")).eq([true; 3]), "the manual's addresses changed");

    let directory = tempfile::tempdir().unwrap();
    let paths =
        ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map(|it| format!("{it}_temp_path {it};"));
    let http = format!("http {{ access_log off; {}\n{site} }}", paths.concat());
    let config = format!("daemon off; master_process off; pid pid; error_log log; events {{}} {http}");
    std::fs::write(directory.path().join("nginx.conf"), config).unwrap();
    let mut nginx = Command::new("nginx");
    nginx.args(["-e", "log", "-c", "nginx.conf", "-p"]).arg(directory.path()).kill_on_drop(true);
    let (_nginx, began) = (nginx.spawn().expect("nginx is installed"), Instant::now());
    while TcpStream::connect(front).await.is_err() {
        assert!(began.elapsed() < PATIENCE, "nginx did not start");
        tokio::time::sleep(Duration::from_millis(10)).await;
    }

    let mut failures = [0; 2];
    for (method, failed) in [Method::GET, Method::POST].into_iter().zip(&mut failures) {
        for _ in 0..REQUESTS {
            *failed += usize::from(status(method.clone(), front, "/").await != 200);
        }
    }
    failures
}

fn usual_list() -> &'static str {
    manual("    proxy_next_upstream ", ";")
}

#[tokio::test]
#[ignore = "needs nginx"]
async fn each_list_in_the_manual_moves_its_requests_on() {
    for list in [usual_list(), manual("`proxy_next_upstream ", ";`")] {
        assert_eq!(failures(list).await, [0, 0], "{list}");
    }
}

#[tokio::test]
#[ignore = "needs nginx"]
async fn without_error_its_share_of_the_requests_fails() {
    assert_eq!(failures("http_503 non_idempotent").await, [REQUESTS / 2; 2]);
}
