//! A shop whose routes share a pool, and what its layer says after some seconds of trouble.

use super::*;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use tokio::sync::{Mutex, Semaphore};

/// A flow's path, its tenant, and its requests a second.
pub type Traffic = (&'static str, &'static str, u32);

/// It keeps about four of the ten connections busy.
pub const USUAL: [Traffic; 3] = [("/item", "acme", 400), ("/order", "birch", 50), ("/report", "cedar", 5)];

#[derive(Clone, Default)]
pub struct Shop {
    /// Every so manyth order waits for the row while it has a connection, and then keeps the row for so long.
    pub row_lock: Option<(u8, Duration)>,
    /// The time is spent computing instead.
    pub computes: bool,
    /// Every query takes this long.
    pub outage: Option<Duration>,
    /// Callers wait for longer than the test, instead of two seconds.
    pub is_patient: bool,
    pub bottleneck: Option<Bottleneck>,
}

impl Shop {
    /// Plays the usual traffic, and then this with the shop's troubles. Gives a snapshot from the sixth second of that.
    pub async fn suffer<const N: usize>(self, layer: ShedLayer, traffic: [Traffic; N]) -> Snapshot {
        fastrand::seed(1);
        let layer = layer.route_key(|head| Some(head.path()));
        let (handle, is_troubled) = (layer.handle(), Arc::new(AtomicBool::new(false)));
        let is_patient = self.is_patient;
        let shared = Arc::new((self, Semaphore::new(10), Mutex::new(()), is_troubled.clone()));
        let serve = move |request: Request<Body>| {
            let shared = shared.clone();
            async move {
                let (shop, pool, row, is_troubled) = &*shared;
                respond(shop.serve(request.uri().path().into(), pool, row, is_troubled.load(Relaxed)).await)
            }
        };
        let service = layer.wrap(handler(serve));
        let stays = move |request| {
            let response = service.clone().oneshot(request);
            async move {
                if is_patient {
                    tokio::spawn(response).await.unwrap().unwrap()
                } else {
                    response.await.unwrap()
                }
            }
        };
        let app = App::around(tower::layer::util::Identity::new(), handler(stays));
        send(&app, USUAL, 5).await;
        is_troubled.store(true, Relaxed);
        let look = async {
            sleep(ms(5500)).await;
            handle.snapshot()
        };
        tokio::join!(send(&app, traffic, 6), look).1
    }

    async fn serve(
        &self,
        path: String,
        pool: &Semaphore,
        row: &Mutex<()>,
        is_troubled: bool,
    ) -> Result<(), Overloaded> {
        let millis =
            [("/order", 20), ("/report", 250)].into_iter().find(|it| it.0 == path).map_or(4, |it| it.1);
        let cost = ms(millis).mul_f64(0.5 + fastrand::f64());
        if self.computes {
            burn(cost / 10);
            return Ok(());
        }
        let _connection = match &self.bottleneck {
            Some(bottleneck) => bottleneck.wait(pool.acquire()).await?,
            None => pool.acquire().await,
        };
        match self
            .row_lock
            .filter(|&(every, _)| is_troubled && path == "/order" && fastrand::u8(..every) == 0)
        {
            Some((_, held)) => drop((row.lock().await, sleep(held).await)),
            None => sleep(self.outage.filter(|_| is_troubled).unwrap_or(cost)).await,
        }
        Ok(())
    }
}

async fn send<const N: usize>(app: &App, traffic: [Traffic; N], seconds: u64) {
    let makers = traffic.map(|(path, tenant, _)| move |_| get(path).with("x-tenant", tenant));
    play::<N>(app, std::array::from_fn(|flow| (traffic[flow].2, &makers[flow] as _)), 0..seconds).await;
}

/// The first line that begins so.
#[track_caller]
pub fn line(snapshot: &Snapshot, start: &str) -> String {
    let explanation = snapshot.explain();
    println!("{explanation}\n");
    let line = explanation.lines().map(str::trim).find(|line| line.starts_with(start));
    line.unwrap_or_else(|| panic!("no line begins with `{start}`")).into()
}
