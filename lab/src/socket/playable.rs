//! Which workloads the socket driver can play.

use std::io;

use crate::workload::{Condition, Kind, Reply, Resource, Runtime, Stream, Workload};

/// Fails if `workload` has something that only the simulation models, and says what.
pub fn check(workload: &Workload) -> io::Result<()> {
    let resources = workload.resources.iter().filter_map(|resource| resource_obstacle(workload, resource));
    let streams = workload.streams.iter().filter_map(|stream| stream_obstacle(workload, stream));
    let Some(obstacle) = resources.chain(streams).next() else { return Ok(()) };
    let message = format!("`{}` cannot be played on sockets: it has {obstacle}", workload.name);
    Err(io::Error::new(io::ErrorKind::Unsupported, message))
}

fn resource_obstacle(workload: &Workload, resource: &Resource) -> Option<&'static str> {
    let (kind, slots) = (resource.kind, resource.at(0.0).slots);
    let any = |test: &dyn Fn(&Condition) -> bool| resource.conditions.iter().any(test);
    let count = |test: fn(Kind) -> bool| workload.resources.iter().filter(|other| test(other.kind)).count();
    let computes = |kind| matches!(kind, Kind::Runtime | Kind::Shared);
    let cores = if workload.host.runtime == Runtime::TwoCores { 2 } else { 1 };
    first([
        (kind == Kind::Workers, "a job queue"),
        (any(&|condition| condition.stalled), "a resource that stalls"),
        (any(&|condition| condition.slots != slots), "a resource that changes size"),
        (any(&|condition| condition.acquire.mean() > 0.0), "a slow acquire"),
        (count(|kind| kind == Kind::Pool) > 1, "more than one pool"),
        (count(|kind| matches!(kind, Kind::Batch(_))) > 1, "more than one group commit"),
        (count(computes) > 1, "more than one resource that computes"),
        (computes(kind) && slots != cores, "a number of cores that its runtime does not have"),
    ])
}

fn stream_obstacle(workload: &Workload, stream: &Stream) -> Option<&'static str> {
    let clashes = |other: &Stream| other.route == stream.route && other.tier != stream.tier;
    first([
        (stream.fails, "a handler that fails"),
        (stream.retries > 0, "callers that retry"),
        (matches!(stream.reply, Reply::Events { .. }), "idle event streams"),
        (stream.reply.works_in_body() && stream.lead.mean() > 0.0, "a wait before a body that works"),
        (workload.streams.iter().any(clashes), "two tiers on one route"),
    ])
}

fn first<const N: usize>(obstacles: [(bool, &'static str); N]) -> Option<&'static str> {
    obstacles.into_iter().find_map(|(found, obstacle)| found.then_some(obstacle))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::workload::Time;
    use tower_shed::Priority;

    #[test]
    fn what_only_the_simulation_models_is_named() {
        let plain = Workload::named("plain", [Resource::pool(4)]).scored_phase(1.0, [Stream::new(1.0, 0.1)]);
        check(&plain).unwrap();
        let refuses = |obstacle: &str, change: fn(&mut Workload)| {
            let mut workload = plain.clone();
            change(&mut workload);
            let message = check(&workload).unwrap_err().to_string();
            assert!(message.contains("`plain`") && message.contains(obstacle), "{message}");
        };
        refuses("job queue", |it| it.resources[0].kind = Kind::Workers);
        refuses("stalls", |it| it.resources[0].stall(0.2..0.4));
        refuses("changes size", |it| it.resources[0].resize(0.5, 2));
        refuses("one pool", |it| it.resources.push(Resource::pool(1)));
        refuses("cores", |it| it.resources[0].kind = Kind::Shared);
        refuses("slow acquire", |it| it.resources[0].slow_acquire(0.5, Time::Uniform(0.1, 0.2)));
        refuses("idle", |it| {
            it.streams[0].reply = Reply::Events { lasts: Time::NONE, heartbeat: 1.0, ends: true }
        });
        refuses("fails", |it| it.streams[0].fails = true);
        refuses("retry", |it| it.streams[0].retries = 1);
        refuses("two tiers", |it| it.streams.push(Stream::new(1.0, 0.1).tier(Priority::Critical)));
    }
}
