//! What a service received and spent for each task, and how the driver gets to see that.

use super::caller::Transport;
use http::Request;
use http_body_util::BodyExt;
use std::sync::Mutex;
use tower::{BoxError, ServiceExt};

/// Where a service shows its ledger, outside its layer.
pub(super) const PATH: &str = "/ledger";

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Entry {
    /// The calls that reached the service, refused or not.
    pub received: u32,
    /// The seconds spent on its resource, for calls that were cancelled too.
    pub work: f64,
}

pub(super) struct Ledger(Mutex<Vec<Entry>>);

impl Ledger {
    pub fn new(tasks: usize) -> Self {
        Self(vec![Entry::default(); tasks].into())
    }

    pub fn receive(&self, task: usize) {
        self.0.lock().unwrap()[task].received += 1;
    }

    pub fn spend(&self, task: usize, seconds: f64) {
        self.0.lock().unwrap()[task].work += seconds;
    }

    /// A line for each task.
    pub fn text(&self) -> String {
        self.0.lock().unwrap().iter().map(|entry| format!("{} {}\n", entry.received, entry.work)).collect()
    }
}

pub(super) async fn fetch(transport: Transport, address: &str) -> Result<Vec<Entry>, BoxError> {
    let request = Request::get(format!("http://{address}{PATH}")).body(String::new())?;
    let response = transport.oneshot(request).await?;
    let text = response.into_body().collect().await?.to_bytes();
    let entry = |line: &str| {
        let (received, work) = line.split_once(' ').ok_or("a ledger's line has two numbers")?;
        Ok(Entry { received: received.parse()?, work: work.parse()? })
    };
    str::from_utf8(&text)?.lines().map(entry).collect()
}
