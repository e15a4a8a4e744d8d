//! Established connections, which are used in turn and never replaced.

use crate::client::{self, Client, Connection};
use lab::{score::Fate, socket::Cost};
use std::cell::{Cell, RefCell};
use std::{collections::VecDeque, io, rc::Rc};
use tokio::{sync::Semaphore, task::spawn_local};

pub struct Pool {
    path: &'static str,
    idle: RefCell<VecDeque<Connection>>,
    free: Semaphore,
    /// How many the server has closed.
    pub lost: Cell<usize>,
}

impl Pool {
    pub async fn open(client: &Client, path: &'static str, size: usize) -> io::Result<Rc<Self>> {
        let mut idle = VecDeque::new();
        for _ in 0..size {
            idle.push_back(client.used(path).await?);
        }
        Ok(Rc::new(Self { path, idle: idle.into(), free: Semaphore::new(size), lost: Cell::new(0) }))
    }

    /// Waits for a free connection. If it is cancelled after that, the answer is still read.
    pub async fn get(self: Rc<Self>, cost: Cost) -> Fate {
        self.free.acquire().await.expect("it is never closed").forget();
        let mut connection = self.idle.borrow_mut().pop_front().expect("there is one for each permit");
        let exchange = spawn_local(async move {
            let Ok(fate) = client::get(&mut connection, self.path, cost).await else {
                self.lost.set(self.lost.get() + 1);
                return Fate::Failed;
            };
            self.idle.borrow_mut().push_back(connection);
            self.free.add_permits(1);
            fate
        });
        exchange.await.expect("it does not panic")
    }
}
