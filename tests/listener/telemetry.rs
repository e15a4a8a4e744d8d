//! The collectors of logs and metrics are global, so this has a process of its own.

use crate::pacing::Echo;
use crate::*;

#[test]
fn connections_reach_the_logs_and_the_metrics() {
    let log = alone("telemetry::connections_reach_the_logs_and_the_metrics", || {
        tracing_subscriber::fmt().without_time().with_ansi(false).with_writer(std::io::stderr).init();
        let prometheus = metrics_exporter_prometheus::PrometheusBuilder::new().install_recorder().unwrap();
        rlimit::increase_nofile_limit(20_000).unwrap();
        run(async {
            let (server, echo) = (Server::tiny(Plain).await, Echo::start(ms(2)).await);
            let _idle = server.connect().await;
            assert!(server.serves_newcomer(secs(1)).await);
            echo.flood(ms(1500), || ()).await;
            pass(secs(6)).await;
            let _open = echo.visit([127, 0, 0, 1]).await;

            let ConnectionSnapshot { accepted, refused, .. } = connections(&echo.handle);
            let counters =
                [("accepted_total", accepted + 2), ("refused_total", refused), ("evicted_total", 1)];
            for (name, value) in counters.into_iter().chain([("open", 1), ("waiting", 0)]) {
                let line = format!("\ntower_shed_connections_{name}{{layer=\"shed\"}} {value}\n");
                // The gauges' thread keeps real time.
                let scraped = std::thread::scope(|scope| {
                    scope
                        .spawn(|| paused().block_on(until(&line, || prometheus.render().contains(&line))))
                        .join()
                });
                scraped.unwrap();
            }
        });
    });
    let Some(log) = log else { return };
    let events = log.lines().filter_map(|line| {
        line.split_once("tower_shed: ")?.1.split(" closed=").next()?.split(" why=").next()
    });
    assert!(
        log.contains(r#"why="Full: 1 connections are open"#)
            && log.contains(r#"why="Saturated: the CPU, by handshakes"#),
        "{log}"
    );
    let expected = [
        r#"shedding connections layer="shed" reason="too_many_open""#,
        r#"shedding connections layer="shed" reason="too_many_handshakes""#,
        r#"connections recovered layer="shed""#,
    ];
    assert_eq!(events.collect::<Vec<_>>(), expected);
}
