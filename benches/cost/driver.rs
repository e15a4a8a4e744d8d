//! Sends requests from tasks on tokio workers, as a server does, and times them.

use futures_util::future::{BoxFuture, join_all};
use http::Response;
use http_body::Body;
use std::future::poll_fn;
use std::hint::black_box;
use std::pin::pin;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, LazyLock};
use std::time::Duration;
use tokio::runtime::{Builder, Runtime};
use tower::Service;

/// A task yields after this many requests, so the event loop turns as it does under real traffic.
const TURN: u64 = 32;

/// A runtime for each worker, so that two tasks are sure to be on two cores.
static WORKERS: LazyLock<[Runtime; 2]> = LazyLock::new(|| {
    std::array::from_fn(|index| {
        let core = core_affinity::get_core_ids().and_then(|cores| cores.into_iter().nth_back(index));
        let pin = move || _ = core.map(core_affinity::set_for_current);
        Builder::new_multi_thread().worker_threads(1).on_thread_start(pin).enable_time().build().unwrap()
    })
});

/// Cases that are compared with each other. The first of a group is its baseline.
#[derive(Clone, Copy, PartialEq)]
pub struct Group {
    pub name: &'static str,
    pub threads: usize,
}

/// Makes the work of one thread, for a number of requests.
type Work = dyn Fn(u64) -> BoxFuture<'static, Duration>;

pub struct Case {
    pub group: Group,
    pub name: &'static str,
    /// From its first run on, every layer keeps records. So it runs only once all the others are done.
    pub keeps_records: bool,
    work: Box<Work>,
}

impl Case {
    /// `work` sends so many requests, and says how long they took.
    pub fn new<F>(group: Group, name: &'static str, work: impl Fn(u64) -> F + 'static) -> Self
    where
        F: Future<Output = Duration> + Send + 'static,
    {
        Self { group, name, keeps_records: false, work: Box::new(move |requests| Box::pin(work(requests))) }
    }

    pub fn keeping_records(self) -> Self {
        Self { keeps_records: true, ..self }
    }

    pub fn id(&self) -> String {
        format!("{}-{}/{}", self.group.name, self.group.threads, self.name)
    }

    /// The mean time that a thread takes for this many requests, while the others do the same.
    pub fn run(&self, requests: u64) -> Duration {
        let absent = Arc::new(AtomicUsize::new(self.group.threads));
        let tasks = WORKERS[..self.group.threads].iter().map(|worker| {
            let (work, absent) = ((self.work)(requests), absent.clone());
            worker.spawn(async move {
                absent.fetch_sub(1, SeqCst);
                while absent.load(SeqCst) > 0 {
                    std::thread::yield_now();
                }
                work.await
            })
        });
        let times = WORKERS[0].block_on(join_all(tasks));
        times.into_iter().map(Result::unwrap).sum::<Duration>() / self.group.threads as u32
    }
}

/// Times `step`, which is given the number of each request.
macro_rules! timed {
    ($requests:expr, |$number:pat_param| $step:expr) => {{
        let began = std::time::Instant::now();
        for number in 0..$requests {
            let $number = number;
            $step;
            if $crate::driver::ends_turn(number) {
                tokio::task::yield_now().await;
            }
        }
        began.elapsed()
    }};
}
pub(crate) use timed;

pub fn ends_turn(number: u64) -> bool {
    number % TURN == TURN - 1
}

/// Sends requests one after another and reads each response, which must have this status.
pub async fn send<S, R, B>(
    mut service: S,
    cloned: bool,
    status: u16,
    request: impl Fn(u64) -> R,
    requests: u64,
) -> Duration
where
    S: Service<R, Response = Response<B>> + Clone,
    B: Body,
{
    timed!(requests, |number| {
        let mut copy = cloned.then(|| service.clone());
        let service = black_box(copy.as_mut().unwrap_or(&mut service));
        assert!(poll_fn(|cx| service.poll_ready(cx)).await.is_ok());
        let Ok(response) = service.call(black_box(request(number))).await else { panic!("it failed") };
        assert_eq!(black_box(&response).status(), status);
        read(response.into_body());
    })
}

/// Every body here is ready at once, or when it is polled again.
fn read(body: impl Body) {
    let (mut body, mut cx) = (pin!(body), std::task::Context::from_waker(std::task::Waker::noop()));
    while !body.is_end_stream() && !matches!(body.as_mut().poll_frame(&mut cx), std::task::Poll::Ready(None))
    {
    }
}
