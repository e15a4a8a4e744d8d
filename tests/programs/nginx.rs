//! Two replicas behind nginx, whose configuration is read from the manual.

use crate::replica::{Answer, Replica, Server, curl};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::process::{Child, Command};
use std::{fs, time::Duration};
use tempfile::TempDir;
use tower_shed::Refusals;

const REQUESTS: u64 = 20;

/// The manual's block, with each `(from, to)` replaced.
fn documented(edits: &[(&str, &str)]) -> String {
    let (_, rest) = include_str!("../../docs/operations.md").split_once("```nginx\n").unwrap();
    let (block, _) = rest.split_once("```").unwrap();
    edits.iter().fold(block.to_owned(), |block, (from, to)| {
        assert!(block.contains(from), "the manual no longer says {from:?}");
        block.replace(from, to)
    })
}

pub struct Nginx {
    pub address: SocketAddr,
    process: Child,
    directory: TempDir,
}

impl Nginx {
    pub async fn start(replicas: [SocketAddr; 2], edits: &[(&str, &str)]) -> Self {
        let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
        let ([at_a, at_b], listen) = (replicas.map(|at| at.to_string()), format!("listen {address}"));
        let addresses = [("10.0.0.1:3000", &*at_a), ("10.0.0.2:3000", &at_b), ("listen 80", &listen)];
        let site = documented(&[&addresses, edits].concat());

        // One process that writes only to its own directory, so it needs no root and dies when killed.
        let directory = TempDir::new().unwrap();
        let paths =
            ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map(|it| format!("{it}_temp_path {it};"));
        let config = format!(
            "daemon off; master_process off; pid pid; error_log error.log warn; events {{}}
            http {{ access_log off; {}\n{site} }}",
            paths.concat()
        );
        fs::write(directory.path().join("nginx.conf"), config).unwrap();
        let mut nginx = Command::new("nginx");
        nginx.args(["-e", "error.log", "-c", "nginx.conf", "-p"]).arg(directory.path());

        let mut nginx = Self { address, process: nginx.spawn().expect("nginx is installed"), directory };
        while TcpStream::connect(address).is_err() {
            assert!(nginx.process.try_wait().unwrap().is_none(), "nginx stopped: {}", nginx.log());
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
        nginx
    }

    pub fn log(&self) -> String {
        fs::read_to_string(self.directory.path().join("error.log")).unwrap()
    }
}

impl Drop for Nginx {
    fn drop(&mut self) {
        let _ = self.process.kill().and_then(|()| self.process.wait());
    }
}

struct Fleet {
    a: Replica,
    b: Replica,
    nginx: Nginx,
}

impl Fleet {
    async fn start(edits: &[(&str, &str)]) -> Self {
        let a = Replica::start("a", Server::Axum, Refusals::new()).await;
        let b = Replica::start("b", Server::Axum, Refusals::new()).await;
        Self { nginx: Nginx::start([a.address, b.address], edits).await, a, b }
    }

    async fn send(&self, arguments: &[&str]) -> Vec<Answer> {
        let mut answers = Vec::new();
        for _ in 0..REQUESTS {
            answers.push(curl(self.nginx.address, arguments).await);
        }
        answers
    }
}

#[tokio::test]
#[ignore = "needs curl and nginx"]
async fn one_replicas_refusals_are_served_by_the_other() {
    let fleet = Fleet::start(&[]).await;
    let _overload = fleet.a.overload();

    for answer in fleet.send(&[]).await {
        assert_eq!((answer.status, &*answer.body), (200, "b 0"));
    }
    assert!(fleet.a.counts().total_refused() >= REQUESTS / 2, "nginx stopped asking the full replica");
}

#[tokio::test]
#[ignore = "needs curl and nginx"]
async fn with_both_overloaded_neither_is_marked_down() {
    let fleet = Fleet::start(&[]).await;
    let overload = (fleet.a.overload(), fleet.b.overload());

    for answer in fleet.send(&[]).await {
        assert_eq!((answer.status, &*answer.reason), (503, "concurrency_limit"));
        assert!(answer.retry_after >= Some(5), "{answer:?}");
    }
    assert_eq!([&fleet.a, &fleet.b].map(|replica| replica.counts().total_refused()), [REQUESTS; 2]);

    drop(overload);
    assert!(fleet.send(&[]).await.iter().all(|answer| answer.status == 200));
    assert_eq!([&fleet.a, &fleet.b].map(|replica| replica.counts().admitted), [REQUESTS / 2; 2]);
    assert_eq!(fleet.nginx.log(), "");
}

#[tokio::test]
#[ignore = "needs curl and nginx"]
async fn without_max_fails_0_shedding_becomes_an_outage() {
    let fleet = Fleet::start(&[(" max_fails=0", "")]).await;
    let overload = (fleet.a.overload(), fleet.b.overload());
    fleet.send(&[]).await;
    drop(overload);

    assert_eq!(curl(fleet.nginx.address, &[]).await.status, 502);
    assert!(fleet.nginx.log().contains("no live upstreams"));
}

#[tokio::test]
#[ignore = "needs curl and nginx"]
async fn a_refused_post_moves_on_only_with_non_idempotent() {
    let variant = [("error http_503", "error http_503 non_idempotent")];
    for (edits, all_served) in [(&[][..], false), (&variant, true)] {
        let fleet = Fleet::start(edits).await;
        let _overload = fleet.a.overload();
        let answers = fleet.send(&["--data", "order"]).await;
        assert_eq!(answers.iter().all(|answer| answer.body == "b 5"), all_served);
    }
}
