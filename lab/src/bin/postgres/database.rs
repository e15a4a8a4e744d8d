//! The two pools, and a query through either.

use std::time::Duration;

use axum::{http::StatusCode, response::Result};
use deadpool_postgres::{Manager, tokio_postgres::NoTls};
use sqlx::{PgPool, postgres::PgPoolOptions};
use tower_shed::{Bottleneck, Overloaded};

pub const POOL_SIZE: usize = 10;

const VALID: &str = "the cluster's URL is valid";
const FAILED: StatusCode = StatusCode::INTERNAL_SERVER_ERROR;

#[derive(Clone)]
enum Pool {
    Sqlx(PgPool),
    Deadpool(deadpool_postgres::Pool),
}

/// Clones share the pool.
#[derive(Clone)]
pub struct Database {
    pool: Pool,
    bottleneck: Option<Bottleneck>,
}

/// It has sqlx's defaults, but for its size and for `acquire_timeout` if there is one.
pub fn sqlx_pool(url: &str, acquire_timeout: Option<Duration>) -> PgPool {
    let mut pool = PgPoolOptions::new().max_connections(POOL_SIZE as u32);
    if let Some(timeout) = acquire_timeout {
        pool = pool.acquire_timeout(timeout);
    }
    pool.connect_lazy(url).expect(VALID)
}

impl From<PgPool> for Database {
    fn from(pool: PgPool) -> Self {
        Self { pool: Pool::Sqlx(pool), bottleneck: None }
    }
}

impl Database {
    pub fn sqlx(url: &str) -> Self {
        sqlx_pool(url, None).into()
    }

    /// It has deadpool's defaults, but for its size.
    pub fn deadpool(url: &str) -> Self {
        let manager = Manager::new(url.parse().expect(VALID), NoTls);
        let pool = deadpool_postgres::Pool::builder(manager).max_size(POOL_SIZE).build();
        Self {
            pool: Pool::Deadpool(pool.expect("it has no timeouts to need a runtime for")),
            bottleneck: None,
        }
    }

    /// The same pool, with a `Bottleneck` around each acquire.
    pub fn named(self) -> Self {
        Self { bottleneck: Some(Bottleneck::new("db")), ..self }
    }

    /// Runs `sql` with an item and a cost in seconds.
    pub async fn execute(&self, sql: &'static str, item: i32, cost: f64) -> Result<()> {
        match &self.pool {
            Pool::Sqlx(pool) => {
                let mut connection = self.wait(pool.acquire()).await?.map_err(|error| match error {
                    // This is how a pool sheds load, so it counts as a refusal.
                    sqlx::Error::PoolTimedOut => StatusCode::SERVICE_UNAVAILABLE,
                    _ => FAILED,
                })?;
                sqlx::query(sql).bind(item).bind(cost).execute(&mut *connection).await.or(Err(FAILED))?;
            }
            Pool::Deadpool(pool) => {
                let client = self.wait(pool.get()).await?.or(Err(FAILED))?;
                let statement = client.prepare_cached(sql).await.or(Err(FAILED))?;
                client.execute(&statement, &[&item, &cost]).await.or(Err(FAILED))?;
            }
        }
        Ok(())
    }

    async fn wait<F: Future>(&self, acquire: F) -> Result<F::Output, Overloaded> {
        match &self.bottleneck {
            Some(bottleneck) => bottleneck.wait(acquire).await,
            None => Ok(acquire.await),
        }
    }
}
