//! A Prometheus server on loopback, which ends when it is dropped.

use crate::support::{PATIENCE, until};
use serde_json::{Value, json};
use std::net::{SocketAddr, TcpListener};
use std::path::Path;
use std::process::Stdio;
use std::time::{Duration, UNIX_EPOCH};
use tempfile::TempDir;
use tokio::process::{Child, Command};

const SCRAPE_EVERY: &str = "1s";

pub struct Prometheus {
    address: SocketAddr,
    client: reqwest::Client,
    _process: Child,
    _folder: TempDir,
}

impl Prometheus {
    pub const JOB: &str = "example";

    /// Returns once it has scraped the target.
    pub async fn start(target: SocketAddr, rules: &Path) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let config = json!({
            "global": { "scrape_interval": SCRAPE_EVERY },
            "rule_files": [rules],
            "scrape_configs": [{ "job_name": Self::JOB, "static_configs": [{ "targets": [target] }] }],
        });
        std::fs::write(folder.path().join("config.yml"), config.to_string()).unwrap();
        let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
        let process = Command::new("prometheus")
            .args(["--config.file=config.yml", "--storage.tsdb.path=data", "--log.level=error"])
            .arg(format!("--web.listen-address={address}"))
            .current_dir(&folder)
            .stdin(Stdio::null())
            .kill_on_drop(true)
            .spawn()
            .expect("prometheus is installed");
        let client = reqwest::Client::builder().no_proxy().timeout(PATIENCE).build().unwrap();
        let server = Self { address, client, _process: process, _folder: folder };
        until("a scrape", async || {
            let answer = server.ask("query", &[("query", "up == 1")]).await;
            answer.is_some_and(|it| it["data"]["result"][0].is_object())
        })
        .await;
        server
    }

    async fn ask(&self, path: &str, parameters: &[(&str, &str)]) -> Option<Value> {
        let url =
            reqwest::Url::parse_with_params(&format!("http://{}/api/v1/{path}", self.address), parameters);
        let response = self.client.get(url.unwrap()).send().await.ok()?;
        serde_json::from_slice(&response.bytes().await.ok()?).ok()
    }

    /// The data of a call that must succeed.
    pub async fn api(&self, path: &str, parameters: &[(&str, &str)]) -> Value {
        let mut answer = self.ask(path, parameters).await.expect("Prometheus answers");
        assert_eq!(answer["status"], "success", "{parameters:?} gave {answer}");
        answer["data"].take()
    }

    /// All that a plot of the query would show over the last `span`.
    pub async fn values(&self, query: &str, span: Duration) -> Vec<f64> {
        let now = UNIX_EPOCH.elapsed().unwrap();
        let [start, end] = [now - span, now].map(|time| time.as_secs().to_string());
        let parameters = [("query", query), ("start", &start), ("end", &end), ("step", SCRAPE_EVERY)];
        let data = self.api("query_range", &parameters).await;
        let points =
            data["result"].as_array().unwrap().iter().flat_map(|it| it["values"].as_array().unwrap());
        points.map(|point| point[1].as_str().unwrap().parse().unwrap()).collect()
    }
}
