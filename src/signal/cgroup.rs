//! Finds the cgroups that bound this process: its own, and each ancestor that it can see.

use super::files::text_of;
use std::path::{Component, Path, PathBuf};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Version {
    V1,
    V2,
}

pub(super) struct Cgroup {
    pub(super) version: Version,
    directory: PathBuf,
}

impl Cgroup {
    /// Those in which `controller` may set a limit, going by `proc` and the mounts under `root`.
    pub(super) fn all(root: &Path, controller: &str) -> Vec<Self> {
        let [memberships, mounts] = ["proc/self/cgroup", "proc/self/mountinfo"]
            .map(|file| text_of(root.join(file)).unwrap_or_default());
        mounts
            .lines()
            .filter_map(|mount| Self::under(root, mount, &memberships, controller))
            .flatten()
            .collect()
    }

    /// Those under one line of `mountinfo`.
    fn under(root: &Path, mount: &str, memberships: &str, controller: &str) -> Option<Vec<Self>> {
        let has_controller = |list: &str| list.split(',').any(|item| item == controller);
        let (place, kind) = mount.split_once(" - ")?;
        let version = match kind.split(' ').collect::<Vec<_>>()[..] {
            ["cgroup2", ..] => Version::V2,
            ["cgroup", _, options, ..] if has_controller(options) => Version::V1,
            _ => return None,
        };
        let ours = memberships.lines().find_map(|line| {
            let (controllers, path) = line.split_once(':')?.1.split_once(':')?;
            match version {
                Version::V1 => has_controller(controllers).then_some(path),
                Version::V2 => controllers.is_empty().then_some(path),
            }
        })?;
        let mut fields = place.split(' ').skip(3).map(unescape);
        let (subtree, mount_point) = (fields.next()?, root.join(fields.next()?.trim_start_matches('/')));
        // A container often mounts only its own subtree. A cgroup outside that cannot be read.
        let below = Path::new(ours).strip_prefix(subtree).ok()?;
        below.components().all(|part| matches!(part, Component::Normal(_))).then_some(())?;
        Some(below.ancestors().map(|level| Self { version, directory: mount_point.join(level) }).collect())
    }

    pub(super) fn text(&self, file: &str) -> Option<String> {
        text_of(self.directory.join(file))
    }

    /// `None` also for no limit, which is written `max` or `-1`.
    pub(super) fn number(&self, file: &str) -> Option<u64> {
        self.text(file)?.trim().parse().ok()
    }
}

/// `mountinfo` writes spaces and backslashes in octal, and systemd puts backslashes in names.
fn unescape(path: &str) -> String {
    path.replace(r"\040", " ").replace(r"\134", r"\")
}
