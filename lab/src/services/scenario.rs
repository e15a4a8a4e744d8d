//! Services, and the tasks that they are given, as data.

use crate::workload::{Request, Source, Stream, Workload};
use http::StatusCode;

/// What the services are wrapped in.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Layers {
    /// `ShedLayer`, with `trust_callers` behind the edge, and `ClientLayer` on every service's client.
    Both,
    /// `ShedLayer` alone.
    ServerOnly,
}

impl Layers {
    pub const ALL: [Self; 2] = [Self::Both, Self::ServerOnly];

    pub fn name(self) -> &'static str {
        match self {
            Self::Both => "with",
            Self::ServerOnly => "without",
        }
    }
}

/// Who sends the workload.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Origin {
    /// They have no layer, and the first relay is an edge that does not trust them.
    Users,
    /// A service, which begins each task itself.
    Service,
}

/// The calls that the first service makes for one task. They share the task's cost equally.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Calls {
    /// The first failure ends the task.
    InSeries(u32),
    /// The first failure cancels the others.
    AtOnce(u32),
}

impl Calls {
    pub const ONE: Self = Self::InSeries(1);

    pub fn count(self) -> u32 {
        let (Self::InSeries(count) | Self::AtOnce(count)) = self;
        count
    }
}

/// How often each service tries a call again.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Retries {
    /// In a loop of its own, at once, after any failure or timeout.
    Own(u8),
    /// By `ClientLayer::retries`, or in that loop if it has no such layer.
    ByLayer(u8),
}

impl Retries {
    pub const NONE: Self = Self::Own(0);
}

/// A task goes through each relay in turn, and then to the backend that has its stream's resource.
/// Services are numbered in that order.
#[derive(Clone, Debug)]
pub struct Scenario {
    /// Each of its requests is a task.
    pub workload: Workload,
    pub origin: Origin,
    pub relays: usize,
    /// For each route. One that is not listed makes one call.
    pub calls: Vec<Calls>,
    /// A route whose tasks another service sends straight to their backend.
    pub bypass: Option<usize>,
    pub retries: Retries,
    /// Whether the driver says how long it will wait.
    pub sends_deadlines: bool,
    /// A fixed limit on the backends, beyond which they refuse at once.
    pub limit: Option<usize>,
    /// What a backend answers when it has done the work.
    pub status: StatusCode,
}

impl Scenario {
    /// A service that calls the backends itself.
    pub fn direct(workload: Workload) -> Self {
        Self {
            workload,
            origin: Origin::Service,
            relays: 0,
            calls: Vec::new(),
            bypass: None,
            retries: Retries::NONE,
            sends_deadlines: true,
            limit: None,
            status: StatusCode::OK,
        }
    }

    /// Users who call the first of so many relays.
    pub fn behind(relays: usize, workload: Workload) -> Self {
        Self { origin: Origin::Users, relays, ..Self::direct(workload) }
    }

    pub(super) fn without_retries(&self) -> Self {
        Self { retries: Retries::NONE, ..self.clone() }
    }

    /// Whether users call this service.
    pub(super) fn is_edge(&self, service: usize) -> bool {
        service == 0 && self.origin == Origin::Users
    }

    pub(super) fn services(&self) -> usize {
        self.relays + self.workload.resources.len()
    }
}

/// A scenario with its tasks drawn. Every process draws the same, so a call need only name its task.
pub(super) struct Script {
    pub scenario: Scenario,
    pub layers: Layers,
    /// In the order in which they are due.
    pub tasks: Vec<Request>,
}

impl Script {
    pub fn new(scenario: &Scenario, layers: Layers) -> Self {
        let (workload, mut tasks) = (&scenario.workload, Vec::new());
        for mut source in Source::all(workload).0 {
            let mut at = workload.streams[source.stream].span.start;
            while let Some(due) = source.next_due(workload, at) {
                tasks.extend(source.draw(workload, due));
                at = due;
            }
        }
        tasks.sort_by(|one, other| one.due.total_cmp(&other.due));
        Self { scenario: scenario.clone(), layers, tasks }
    }

    pub fn stream(&self, task: usize) -> &Stream {
        &self.scenario.workload.streams[self.tasks[task].stream]
    }

    pub fn calls(&self, task: usize) -> Calls {
        self.scenario.calls.get(self.stream(task).route).copied().unwrap_or(Calls::ONE)
    }

    pub fn origin(&self, task: usize) -> Origin {
        if self.bypasses(task) { Origin::Service } else { self.scenario.origin }
    }

    fn bypasses(&self, task: usize) -> bool {
        self.scenario.bypass == Some(self.stream(task).route)
    }

    /// The service that a task goes to after it has passed so many relays.
    pub fn next(&self, task: usize, passed: usize) -> usize {
        let relays = self.scenario.relays;
        if passed < relays && !self.bypasses(task) { passed } else { relays + self.stream(task).resource }
    }
}
