//! The client: one thread that sends every stream on its schedule and records what comes back.

mod draw;
mod http1;
mod http2;
mod wire;

use std::{cell::RefCell, io, ops::Range, panic, rc::Rc, thread, time::Duration};

use fastrand::Rng;
use tokio::{
    runtime::Builder,
    sync::{mpsc, oneshot},
    task::{LocalSet, spawn_local},
    time::{Instant, sleep_until, timeout_at},
};

use crate::{
    Protocol, Run, Scenario, Server, Stream, machine,
    scenario::Pace,
    score::{Outcome, Record},
};
use draw::Draw;
use wire::Reply;

/// Linux searches for a free port slowly once half of its 28,000 ephemeral ones are taken.
const MOST_SOCKETS: usize = 14_000;

/// Plays `scenario` against `server`, and returns when every request has ended.
pub fn drive(server: &Server, scenario: &Scenario, seed: u64) -> io::Result<Run> {
    drive_with(server, scenario, seed, |_| Ok(())).map(|(run, ())| run)
}

/// As [`drive`], and calls `meanwhile` on this thread with the moment when the run began, so that it
/// can cause a fault at a set time.
pub fn drive_with<T>(
    server: &Server,
    scenario: &Scenario,
    seed: u64,
    meanwhile: impl FnOnce(std::time::Instant) -> io::Result<T>,
) -> io::Result<(Run, T)> {
    let (began, start) = oneshot::channel();
    // On a thread of its own, because later servers would inherit the caller's pinning.
    let client = || {
        machine::pin_client();
        let runtime = Builder::new_current_thread().enable_all().build()?;
        LocalSet::new().block_on(&runtime, play(server, scenario, seed, began))
    };
    thread::scope(|scope| {
        let client = scope.spawn(client);
        let result =
            start.blocking_recv().map_err(io::Error::other).and_then(|start| meanwhile(start.into_std()));
        // A client that never began has the better error, so it comes first.
        let run = client.join().unwrap_or_else(|cause| panic::resume_unwind(cause))?;
        Ok((run, result?))
    })
}

async fn play(
    server: &Server,
    scenario: &Scenario,
    seed: u64,
    began: oneshot::Sender<Instant>,
) -> io::Result<Run> {
    let sockets = machine::allow_sockets().min(MOST_SOCKETS).min(scenario.sockets);
    machine::reserve_files(sockets);
    let client = Rc::new(Client {
        http1: http1::Pool::new(server.address(), sockets),
        http2: http2::Pool::new(server.address()),
        first_refusal: RefCell::default(),
        start: Instant::now(),
    });
    let _ = began.send(client.start);

    let (log, mut logged) = mpsc::unbounded_channel();
    let (classes, mut rng) = (scenario.classes(), Rng::with_seed(seed));
    for phase in &scenario.phases {
        for stream in &phase.streams {
            let source = Source {
                client: client.clone(),
                class: classes.partition_point(|class| class.as_str() < stream.class()),
                stream: stream.clone(),
                span: client.start + phase.span.start..client.start + phase.span.end,
                log: log.clone(),
            };
            Rc::new(source).start(&mut rng);
        }
    }
    drop(log);

    if scenario.frozen {
        freeze(server, client.start + scenario.length()).await?;
    }
    // The log closes when the last request of the last source has ended.
    let mut records = Vec::new();
    while logged.recv_many(&mut records, 1024).await > 0 {}
    Ok(Run { scenario: scenario.clone(), records, first_refusal: client.first_refusal.take() })
}

/// Lets the server run for 50 ms and stops it for 50 ms, in turn, and leaves it running.
async fn freeze(server: &Server, end: Instant) -> io::Result<()> {
    let mut turns = tokio::time::interval(Duration::from_millis(50));
    let mut frozen = false;
    while turns.tick().await < end {
        server.set_frozen(frozen)?;
        frozen = !frozen;
    }
    server.set_frozen(false)
}

struct Client {
    http1: http1::Pool,
    http2: http2::Pool,
    first_refusal: RefCell<Option<String>>,
    start: Instant,
}

impl Client {
    async fn exchange(&self, stream: &Stream, draw: Draw) -> Outcome {
        let reply = match stream.protocol {
            Protocol::Http1 => self.http1.send(stream, draw).await,
            // Boxed to keep its large state out of every HTTP/1.1 request's task.
            Protocol::Http2 | Protocol::Http2OneConnection => Box::pin(self.http2.send(stream, draw)).await,
        };
        match reply {
            Ok(Reply::Served) => Outcome::Served,
            Ok(Reply::Refused { reason, headers }) => {
                self.first_refusal.borrow_mut().get_or_insert(headers);
                Outcome::Refused { reason }
            }
            Ok(Reply::Unsent) => Outcome::Unsent,
            Ok(Reply::Other) | Err(_) => Outcome::Failed,
        }
    }
}

/// One stream during one phase.
struct Source {
    client: Rc<Client>,
    stream: Stream,
    class: usize,
    span: Range<Instant>,
    log: mpsc::UnboundedSender<Record>,
}

impl Source {
    fn start(self: Rc<Self>, rng: &mut Rng) {
        match self.stream.pace {
            Pace::Poisson { rate } => {
                spawn_local(self.open_loop(rng.fork(), move |rng| -(1.0 - rng.f64()).ln() / rate));
            }
            Pace::Even { rate } => {
                spawn_local(self.open_loop(rng.fork(), move |_| 1.0 / rate));
            }
            Pace::Closed { connections } => {
                for _ in 0..connections {
                    spawn_local(self.clone().closed_loop(rng.fork()));
                }
            }
        }
    }

    /// Sends a request after each `gap` of seconds, without waiting for answers.
    async fn open_loop(self: Rc<Self>, mut rng: Rng, gap: impl Fn(&mut Rng) -> f64) {
        // A phase begins in the middle of a gap, so an even stream stays even across phases.
        let mut seconds = gap(&mut rng) / 2.0;
        while seconds < (self.span.end - self.span.start).as_secs_f64() {
            let due = self.span.start + Duration::from_secs_f64(seconds);
            if Instant::now() < due {
                sleep_until(due).await;
            }
            let (source, draw) = (self.clone(), Draw::new(&self.stream, &mut rng));
            spawn_local(async move { source.request(due, draw).await });
            seconds += gap(&mut rng);
        }
    }

    async fn closed_loop(self: Rc<Self>, mut rng: Rng) {
        sleep_until(self.span.start).await;
        while Instant::now() < self.span.end {
            self.request(Instant::now(), Draw::new(&self.stream, &mut rng)).await;
            // A request that fails without waiting must not keep the thread from the others.
            tokio::task::consume_budget().await;
        }
    }

    async fn request(&self, due: Instant, draw: Draw) {
        let lag = due.elapsed();
        let exchange = self.client.exchange(&self.stream, draw);
        let outcome = timeout_at(due + self.stream.patience, exchange).await;
        let _ = self.log.send(Record {
            class: self.class,
            scored: self.stream.scored,
            due: due - self.client.start,
            lag,
            latency: due.elapsed(),
            cost: draw.total(),
            outcome: outcome.unwrap_or(Outcome::TimedOut),
        });
    }
}
