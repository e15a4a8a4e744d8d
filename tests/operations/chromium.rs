//! A page as headless Chromium renders it.

use crate::support::PATIENCE;
use std::time::Duration;
use tokio::process::Command;

/// Without these it calls Google.
const OFFLINE: [&str; 5] = [
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
];

/// The markup after the page's timers have run for so long. Their clock stops while a fetch is under way.
pub async fn rendered(url: &str, after: Duration) -> String {
    let profile = tempfile::tempdir().unwrap();
    let mut command = Command::new("chromium");
    command
        .args(["--headless", "--disable-gpu", "--dump-dom"])
        .args(OFFLINE)
        // It will not start as root with its sandbox.
        .args(rustix::process::geteuid().is_root().then_some("--no-sandbox"))
        .arg(format!("--user-data-dir={}", profile.path().display()))
        .arg(format!("--virtual-time-budget={}", after.as_millis()))
        .arg(url)
        .kill_on_drop(true);
    let output = tokio::time::timeout(PATIENCE, command.output()).await.expect("chromium ends");
    let output = output.expect("chromium is installed");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}
