//! The client: one thread that sends every stream on its schedule and records what comes back.

mod connect;
mod http1;
mod http2;
mod message;
mod reply;

use std::{cell::RefCell, collections::BTreeSet, io, panic, rc::Rc, thread, time::Duration};

use fastrand::Rng;
use tokio::{
    runtime::Builder,
    sync::{mpsc, oneshot},
    task::{LocalSet, spawn_local},
    time::{Instant, sleep_until, timeout_at},
};

use super::{Server, check, machine};
use crate::{
    score::{Fate, Outcome, Record},
    workload::{Protocol, Request, Source, Workload},
};
pub use connect::tune;
use message::Message;
use reply::Reply;

/// Plays `workload` against `server`, and returns when every request has ended.
pub fn drive(server: &Server, workload: &Workload) -> io::Result<Outcome> {
    drive_with(server, workload, |_| Ok(())).map(|(outcome, ())| outcome)
}

/// As [`drive`], and calls `meanwhile` on this thread with the moment when the run began, so that it
/// can cause a fault at a set time.
pub fn drive_with<T>(
    server: &Server,
    workload: &Workload,
    meanwhile: impl FnOnce(std::time::Instant) -> io::Result<T>,
) -> io::Result<(Outcome, T)> {
    check(workload)?;
    let (began, start) = oneshot::channel();
    // On a thread of its own, because later servers would inherit the caller's pinning.
    let client = || {
        machine::pin_client();
        let runtime = Builder::new_current_thread().enable_all().build()?;
        LocalSet::new().block_on(&runtime, play(server, workload, began))
    };
    thread::scope(|scope| {
        let client = scope.spawn(client);
        let result =
            start.blocking_recv().map_err(io::Error::other).and_then(|start| meanwhile(start.into_std()));
        // A client that never began has the better error, so it comes first.
        let outcome = client.join().unwrap_or_else(|cause| panic::resume_unwind(cause))?;
        Ok((outcome, result?))
    })
}

async fn play(server: &Server, workload: &Workload, began: oneshot::Sender<Instant>) -> io::Result<Outcome> {
    let sockets =
        machine::allow_sockets().min(machine::MOST_SOCKETS).min(workload.host.sockets.unwrap_or(usize::MAX));
    machine::reserve_files(sockets);
    let (sources, pauses) = Source::all(workload);
    let client = Rc::new(Client {
        workload: workload.clone(),
        paths: workload.streams.iter().map(|stream| workload.path(stream.route)).collect(),
        http1: http1::Pool::new(server.address(), sockets),
        http2: http2::Pool::new(server.address()),
        pauses: pauses.into(),
        reasons: RefCell::default(),
        first_refusal: RefCell::default(),
        start: Instant::now(),
    });
    let _ = began.send(client.start);

    let (log, mut logged) = mpsc::unbounded_channel();
    for source in sources {
        spawn_local(client.clone().follow(source, log.clone()));
    }
    drop(log);

    if workload.host.frozen {
        freeze(server, client.instant(workload.end())).await?;
    }
    // The log closes when the last request of the last source has ended.
    let mut records = Vec::new();
    while logged.recv_many(&mut records, 1024).await > 0 {}
    Ok(Outcome {
        first_refusal: client.first_refusal.take().map(Into::into),
        ..Outcome::new(workload, records)
    })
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

type Log = mpsc::UnboundedSender<Record>;

struct Client {
    workload: Workload,
    /// The path of each stream.
    paths: Vec<String>,
    http1: http1::Pool,
    http2: http2::Pool,
    pauses: RefCell<Rng>,
    reasons: RefCell<BTreeSet<&'static str>>,
    first_refusal: RefCell<Option<String>>,
    start: Instant,
}

impl Client {
    fn now(&self) -> f64 {
        self.start.elapsed().as_secs_f64()
    }

    fn instant(&self, time: f64) -> Instant {
        self.start + Duration::from_secs_f64(time)
    }

    /// Sends a source's requests as they fall due. Only a closed loop waits for their answers.
    async fn follow(self: Rc<Self>, mut source: Source, log: Log) {
        let stream = &self.workload.streams[source.stream];
        let mut at = stream.span.start;
        while let Some(due) = source.next_due(&self.workload, at) {
            if self.now() < due {
                sleep_until(self.instant(due)).await;
            }
            at = due;
            for request in source.draw(&self.workload, due) {
                let sending = self.clone().send(request, log.clone());
                if !stream.is_closed() {
                    spawn_local(sending);
                    continue;
                }
                let served = sending.await == Fate::Served;
                at = self.now()
                    + if served { 0.0 } else { self.workload.pause(&mut self.pauses.borrow_mut()) };
            }
        }
    }

    async fn send(self: Rc<Self>, request: Request, log: Log) -> Fate {
        let lag = self.now() - request.due;
        let deadline = self.instant(request.due + self.workload.patience(&request));
        let fate = timeout_at(deadline, self.exchange(&request)).await.unwrap_or(Fate::TimedOut);
        let _ = log.send(Record { request, lag, ended: self.now(), fate });
        fate
    }

    async fn exchange(&self, request: &Request) -> Fate {
        let key = self.workload.streams[request.stream].caller.key(request);
        let message = Message::new(&self.workload, request, &self.paths[request.stream], key.as_deref());
        let reply = match message.wire.protocol {
            Protocol::Http1 => self.http1.send(message).await,
            // Boxed to keep its large state out of every HTTP/1.1 request's task.
            Protocol::Http2 | Protocol::Http2OneConnection => Box::pin(self.http2.send(message)).await,
        };
        match reply {
            Ok(Reply::Served) => Fate::Served,
            Ok(Reply::Refused { reason, headers }) => {
                self.first_refusal.borrow_mut().get_or_insert(headers);
                Fate::Refused(self.intern(reason))
            }
            Ok(Reply::Unsent) => Fate::Unsent,
            Ok(Reply::Other) | Err(_) => Fate::Failed,
        }
    }

    /// A server has only a few reasons, and each is leaked once in a run.
    fn intern(&self, reason: Box<str>) -> &'static str {
        let mut reasons = self.reasons.borrow_mut();
        let reason = reasons.get(&*reason).copied().unwrap_or_else(|| Box::leak(reason));
        reasons.insert(reason);
        reason
    }
}
