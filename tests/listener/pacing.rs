//! Handshakes take turns with other work. Here one is a byte each way, and 2 ms of the server's time.

use crate::*;
use futures_util::future::join_all;
use std::net::SocketAddr;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpSocket, TcpStream};
use tokio::task::JoinHandle;
use tokio::time::Instant;

const COST: Duration = ms(2);
const TLS_HANDSHAKE: u8 = 22;
const CROWD: [u8; 4] = [127, 0, 0, 1];

pub struct Echo {
    address: SocketAddr,
    pub handle: Handle,
}

impl Echo {
    /// It has learnt what a handshake costs.
    pub async fn start(cost: Duration) -> Self {
        let layer = ShedLayer::new();
        let mut listener = layer.listener(socket().await);
        let echo = Self { address: listener.local_addr().unwrap(), handle: layer.handle() };
        let serve = move |mut connection: Connection| async move {
            for cost in std::iter::once(cost).chain(std::iter::repeat(Duration::ZERO)) {
                let byte = connection.read_u8().await?;
                burn(cost);
                connection.write_u8(byte).await?;
            }
            std::io::Result::Ok(())
        };
        tokio::spawn(async move {
            loop {
                tokio::spawn(serve(listener.accept().await.0));
            }
        });
        for _ in 0..60 {
            assert!(echo.visit(CROWD).await.unwrap().is_some());
        }
        echo
    }

    /// Connects, and gives the connection if it is served within a second.
    pub fn visit(&self, from: [u8; 4]) -> JoinHandle<Option<TcpStream>> {
        self.visit_for(from, secs(1))
    }

    fn visit_for(&self, from: [u8; 4], patience: Duration) -> JoinHandle<Option<TcpStream>> {
        let (socket, address) = (TcpSocket::new_v4().unwrap(), self.address);
        socket.bind((from, 0).into()).unwrap();
        let visit = async move {
            let mut stream = socket.connect(address).await.ok()?;
            exchange(&mut stream).await.ok().map(|_| stream)
        };
        tokio::spawn(async move { tokio::time::timeout(patience, visit).await.ok()? })
    }

    /// Sends four times what it can serve, and calls `beside` every 100 ms. Gives how many were served.
    pub async fn flood(&self, time: Duration, mut beside: impl FnMut()) -> usize {
        let (began, mut visits, mut calls) = (Instant::now(), Vec::new(), 0);
        while began.elapsed() < time {
            while visits.len() as u128 <= 4 * began.elapsed().as_millis() / COST.as_millis() {
                let visit = self.visit(CROWD);
                visits.push(tokio::spawn(async { visit.await.unwrap().is_some() }));
            }
            if began.elapsed() >= calls * ms(100) {
                calls += 1;
                beside();
            }
            tokio::time::advance(Duration::from_micros(10)).await;
        }
        within(secs(2), join_all(visits))
            .await
            .unwrap()
            .into_iter()
            .filter(|it| *it.as_ref().unwrap())
            .count()
    }
}

async fn exchange(stream: &mut TcpStream) -> std::io::Result<u8> {
    stream.write_u8(TLS_HANDSHAKE).await?;
    stream.read_u8().await
}

fn allow_descriptors() {
    #[cfg(unix)]
    assert!(rlimit::increase_nofile_limit(20_000).unwrap() >= 10_000);
}

#[test]
fn a_burst_is_served_whole_while_an_established_connection_goes_on() {
    allow_descriptors();
    run(async {
        for is_paced in [true, false] {
            let echo = Echo::start(COST).await;
            let mut established = echo.visit(CROWD).await.unwrap().unwrap();
            echo.handle.set_enabled(is_paced);
            let burst = tokio::spawn(join_all((0..1000).map(|_| echo.visit_for(CROWD, secs(10)))));
            let mut longest = Duration::ZERO;
            while !burst.is_finished() {
                let began = Instant::now();
                exchange(&mut established).await.unwrap();
                longest = longest.max(began.elapsed());
            }
            assert!(burst.await.unwrap().into_iter().all(|visit| visit.unwrap().is_some()));
            assert_eq!(longest < ms(50), is_paced, "{longest:?}");
            assert_eq!(connections(&echo.handle).refused, 0);
        }
    });
}

/// Only Linux has all of 127.0.0.0/8 on loopback.
#[cfg(target_os = "linux")]
#[test]
fn a_flood_is_served_at_capacity_and_another_address_always_is() {
    allow_descriptors();
    run(async {
        let (echo, mut probes) = (Echo::start(COST).await, Vec::new());
        let mut explanation = String::new();
        let look = || {
            probes.push(echo.visit([127, 0, 0, 2]));
            explanation = echo.handle.snapshot().explain();
        };
        let served = echo.flood(secs(3), look).await;
        assert!(
            explanation.starts_with("Saturated: the CPU, by handshakes")
                && explanation.contains("Peers: 127.0.0.1 is"),
            "{explanation}"
        );
        println!("{explanation}");
        assert!(served > 1300, "{served} of 1,500");
        assert!(join_all(probes).await.into_iter().all(|probe| probe.unwrap().is_some()));
        pass(ms(100)).await;
        let ConnectionSnapshot { refused, waiting, handshake, .. } = connections(&echo.handle);
        assert!(refused > 3000 && waiting == 0, "{refused} {waiting}");
        assert!(handshake.abs_diff(COST) < COST / 10, "{handshake:?}");
        assert!(soon(echo.visit(CROWD)).await.unwrap().is_some());
    });
}

#[test]
fn connections_that_cost_nothing_never_wait() {
    run(async {
        let echo = Echo::start(Duration::ZERO).await;
        let burst = tokio::spawn(join_all((0..300).map(|_| echo.visit(CROWD))));
        while !burst.is_finished() {
            assert_eq!(connections(&echo.handle).waiting, 0);
            tokio::task::yield_now().await;
        }
    });
}

#[test]
fn hellos_that_come_late_and_all_at_once_take_turns_too() {
    run(async {
        let echo = Echo::start(COST).await;
        let mut established = echo.visit(CROWD).await.unwrap().unwrap();
        let mut late: Vec<_> =
            (0..100).map(|_| std::net::TcpStream::connect(echo.address).unwrap()).collect();
        pass(ms(200)).await;
        late.iter_mut().for_each(|it| std::io::Write::write_all(it, &[TLS_HANDSHAKE]).unwrap());
        let began = Instant::now();
        exchange(&mut established).await.unwrap();
        assert!(began.elapsed() < ms(20), "{:?}", began.elapsed());
    });
}

#[test]
fn silent_connections_hold_up_nobody() {
    run(async {
        let echo = Echo::start(COST).await;
        let _silent: Vec<_> = (0..100).map(|_| std::net::TcpStream::connect(echo.address).unwrap()).collect();
        let began = Instant::now();
        assert!(echo.visit(CROWD).await.unwrap().is_some() && began.elapsed() == COST);
    });
}

#[test]
fn a_client_without_tls_that_has_closed_its_side_is_still_served() {
    run(async {
        let echo = Echo::start(COST).await;
        let visit = async |_| {
            let mut stream = TcpStream::connect(echo.address).await?;
            stream.write_u8(b'G').await?;
            stream.shutdown().await?;
            stream.read_u8().await
        };
        assert!(join_all((0..50).map(visit)).await.iter().all(Result::is_ok));
    });
}
