//! What a server is to be, and how that reaches its process.

use std::{collections::BTreeMap, env, process::Command};

use tower_shed::Priority;

use crate::workload::{Kind, Runtime, Workload};

/// The environment variable that makes a process the server, and carries its [`Setup`].
pub(super) const SETUP: &str = "LAB_SERVER";

/// The size of the pool where a workload has none.
const DEFAULT_SLOTS: usize = 10;

#[derive(Clone, Debug)]
pub struct Setup {
    /// The name of what to wrap the router in. Only the caller's own code gives it a meaning.
    pub shedder: String,
    /// The paths, each of which spends whatever cost a request names, and their tiers.
    pub routes: BTreeMap<String, Priority>,
    /// The address of a real backend, if any, for the caller's own handlers. It may not have a line break.
    pub backend: String,
    /// The size of the pool.
    pub slots: usize,
    pub(super) limits_streams: bool,
    pub(super) runtime: Runtime,
    /// How long a background task computes, and then sleeps. The first is zero if there is no such task.
    pub(super) background: (f64, f64),
}

impl Setup {
    /// The server that `workload` needs, behind the named shedder.
    pub fn new(workload: &Workload, shedder: &str) -> Self {
        let pool = workload.resources.iter().find(|resource| resource.kind == Kind::Pool);
        Self {
            shedder: shedder.into(),
            routes: workload
                .streams
                .iter()
                .map(|stream| (workload.path(stream.route), stream.tier))
                .collect(),
            backend: String::new(),
            slots: pool.map_or(DEFAULT_SLOTS, |pool| pool.at(0.0).slots),
            limits_streams: workload.host.limits_streams,
            runtime: workload.host.runtime,
            background: workload.background.unwrap_or_default(),
        }
    }

    pub(super) fn pass_to(&self, command: &mut Command) {
        let Self { shedder, routes, backend, slots, limits_streams, runtime, background: (busy, pause) } =
            self;
        let mut text =
            format!("{shedder}\n{slots}\n{runtime:?}\n{busy}\n{pause}\n{limits_streams}\n{backend}\n");
        text.extend(routes.iter().map(|(path, tier)| format!("{tier:?} {path}\n")));
        command.env(SETUP, text);
    }

    pub(super) fn received() -> Option<Self> {
        let text = env::var(SETUP).ok()?;
        let mut lines = text.lines();
        let route = |line: &str| {
            let (tier, path) = line.split_once(' ')?;
            Some((path.into(), named([Priority::Critical, Priority::Important, Priority::Optional], tier)?))
        };
        Some(Self {
            shedder: lines.next()?.into(),
            slots: lines.next()?.parse().ok()?,
            runtime: named(Runtime::ALL, lines.next()?)?,
            background: (lines.next()?.parse().ok()?, lines.next()?.parse().ok()?),
            limits_streams: lines.next()?.parse().ok()?,
            backend: lines.next()?.into(),
            routes: lines.map(route).collect::<Option<_>>()?,
        })
    }
}

fn named<T: std::fmt::Debug>(variants: impl IntoIterator<Item = T>, name: &str) -> Option<T> {
    variants.into_iter().find(|variant| format!("{variant:?}") == name)
}
