//! A group commit, whose throughput grows with its concurrency: the rows that arrive during one
//! batch make up the next.

use std::time::Duration;

use tokio::{
    sync::{mpsc, oneshot},
    time::sleep,
};

use crate::socket::Cost;

pub(super) struct GroupCommit {
    rows: mpsc::UnboundedSender<Row>,
}

struct Row {
    cost: Cost,
    committed: oneshot::Sender<()>,
}

impl GroupCommit {
    /// Starts the writer, which ends when this is dropped.
    pub fn start() -> Self {
        let (rows, waiting) = mpsc::unbounded_channel();
        tokio::spawn(write(waiting));
        Self { rows }
    }

    pub async fn commit(&self, cost: Cost) {
        let (committed, done) = oneshot::channel();
        let _ = self.rows.send(Row { cost, committed });
        done.await.expect("the writer outlives its callers");
    }
}

async fn write(mut waiting: mpsc::UnboundedReceiver<Row>) {
    let mut batch = Vec::new();
    while waiting.recv_many(&mut batch, usize::MAX).await > 0 {
        let rows: Duration = batch.iter().map(|row| row.cost.row).sum();
        sleep(batch[0].cost.batch + rows).await;
        for row in batch.drain(..) {
            // The caller may have given up.
            let _ = row.committed.send(());
        }
    }
}
