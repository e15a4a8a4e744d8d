//! Crowds of clients, each of which sends one request after another.

use super::Result;
use axum::body::Body;
use futures_util::future::try_join_all;
use http::{Request, StatusCode, header::AUTHORIZATION};
use http_body_util::BodyExt;
use hyper_util::client::legacy::{Client, ResponseFuture};
use hyper_util::rt::TokioExecutor;
use std::net::SocketAddr;
use std::time::{Duration, Instant};

const LENGTH: Duration = Duration::from_secs(5);
/// Between an answer and the client's next request.
const PAUSE: Duration = Duration::from_millis(100);

#[derive(Clone, Copy)]
pub struct Clients {
    pub count: usize,
    pub path: &'static str,
    /// A bearer token.
    pub key: Option<&'static str>,
}

pub struct Tally {
    pub served: usize,
    pub refused: usize,
}

/// Runs the crowds side by side, and prints a line for each. Any answer but 200 or 503 is an error.
pub async fn show_load<const N: usize>(server: SocketAddr, crowds: [Clients; N]) -> Result<[Tally; N]> {
    let crowd =
        |clients: Clients| try_join_all((0..clients.count).map(move |_| keep_asking(server, clients)));
    let answers = try_join_all(crowds.map(crowd)).await?;
    Ok(std::array::from_fn(|index| {
        let (Clients { count, path, key }, answers) = (crowds[index], answers[index].concat());
        let mut times: Vec<_> = answers.iter().flatten().collect();
        times.sort();
        let (served, refused) = (times.len(), answers.len() - times.len());
        let (name, median) = (key.unwrap_or(path), times.get(served / 2).map_or(0, |time| time.as_millis()));
        println!(
            "  {name:<9} {count:>3} at a time: {served:>4} served (median {median:>3} ms), {refused:>4} refused"
        );
        Tally { served, refused }
    }))
}

/// How long each request took, if it was served.
async fn keep_asking(server: SocketAddr, clients: Clients) -> Result<Vec<Option<Duration>>> {
    let client = Client::builder(TokioExecutor::new()).build_http();
    let (began, mut answers) = (Instant::now(), Vec::new());
    while began.elapsed() < LENGTH {
        let mut request = Request::get(format!("http://{server}{}", clients.path));
        if let Some(key) = clients.key {
            request = request.header(AUTHORIZATION, format!("Bearer {key}"));
        }
        let sent = Instant::now();
        let served = is_served(clients.path, client.request(request.body(Body::empty())?)).await?;
        answers.push(served.then(|| sent.elapsed()));
        tokio::time::sleep(PAUSE).await;
    }
    Ok(answers)
}

/// Reads the whole answer, which must be a 200 or a 503.
pub(super) async fn is_served(path: &str, response: ResponseFuture) -> Result<bool> {
    let (head, body) = response.await?.into_parts();
    body.collect().await?;
    match head.status {
        StatusCode::OK => Ok(true),
        StatusCode::SERVICE_UNAVAILABLE => Ok(false),
        status => Err(format!("GET {path} gave {status}").into()),
    }
}
