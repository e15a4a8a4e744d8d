//! Logs and metrics. Their collectors are global, so each test has a process of its own.

use crate::support::*;

#[cfg(feature = "tracing")]
#[test]
fn a_spell_of_refusals_is_logged_by_name() {
    let log = alone("telemetry::a_spell_of_refusals_is_logged_by_name", || {
        tracing_subscriber::fmt().without_time().with_ansi(false).with_writer(std::io::stderr).init();
        paused().block_on(async {
            let db = Bottleneck::new("db").max_wait(ms(10));
            for _ in 0..3 {
                assert!(db.wait(sleep(secs(1))).await.is_err() && db.wait(async {}).await.is_ok());
            }
            sleep(secs(6)).await;
            db.wait(async {}).await.unwrap();
        });
    });
    let Some(log) = log else { return };
    let lines: Vec<_> = log.lines().map(|line| line.split(" seconds=").next().unwrap().trim()).collect();
    let spell = [
        r#"WARN tower_shed: bottleneck saturated bottleneck="db" reason="queue_timeout""#,
        r#"INFO tower_shed: bottleneck recovered bottleneck="db" refused=3"#,
    ];
    assert_eq!(lines, spell);
}

#[cfg(feature = "metrics")]
#[test]
fn its_metrics_have_its_name() {
    alone("telemetry::its_metrics_have_its_name", || {
        let prometheus = metrics_exporter_prometheus::PrometheusBuilder::new().install_recorder().unwrap();
        paused().block_on(async {
            let (db, layer) = (Bottleneck::new("db"), ShedLayer::new().name("api"));
            let _blocker = crate::block(&db).await;
            Work::named(&db.clone().max_wait(ms(10)), 1).behind(&layer).request(job(1)).await;
            let app = Work::named(&db, 1).behind(&layer);
            let _held = [(); 2].map(|()| app.send(job(1)));
            let expected = [
                r#"overloaded_total{layer="api",route="other",tier="important"} 1"#,
                r#"bottleneck_refused_total{bottleneck="db"} 1"#,
                r#"bottleneck_pending{bottleneck="db"} 4"#,
                r#"bottleneck_queued{bottleneck="db"} 2"#,
                r#"bottleneck_wait_seconds{bottleneck="db"} "#,
            ];
            for line in expected.map(|line| format!("\ntower_shed_{line}")) {
                until(&line, || prometheus.render().contains(&line)).await;
            }
        });
    });
}
