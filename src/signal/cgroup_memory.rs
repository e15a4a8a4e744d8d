//! How near this process's cgroups are to the OOM kill.
//!
//! The kill comes when a cgroup is at its limit and the kernel can free nothing. So use is all that
//! is charged, less the caches that would be dropped first. Subtracting keeps in every other kind
//! of memory, whichever of them this kernel itemises.

use super::cgroup::{Cgroup, Version};
use super::files::{field, text_of};
use std::path::Path;

const KIB: u64 = 1024;

/// The greatest share of its limit that any of them uses, or `None` if none has a limit below the
/// host's `total` bytes. An ancestor's use includes that of our siblings.
pub(super) fn pressure(root: &Path, total: u64) -> Option<f64> {
    let shares = Cgroup::all(root, "memory").into_iter().filter_map(|cgroup| {
        let limit = limit(&cgroup).filter(|limit| (1..total).contains(limit))?;
        Some(used(&cgroup, root)? as f64 / limit as f64)
    });
    shares.reduce(f64::max)
}

fn limit(cgroup: &Cgroup) -> Option<u64> {
    match cgroup.version {
        Version::V2 => cgroup.number("memory.max"),
        // This covers the ancestors that a container cannot see.
        Version::V1 => number(&cgroup.text("memory.stat")?, "hierarchical_memory_limit"),
    }
}

/// The lists of file pages hold neither tmpfs nor locked pages, unlike the totals `file` and `cache`.
fn used(cgroup: &Cgroup, root: &Path) -> Option<u64> {
    let stat = cgroup.text("memory.stat")?;
    let stat = |key| number(&stat, key);
    let (charged, caches) = match cgroup.version {
        Version::V2 => (
            cgroup.number("memory.current")?,
            [stat("active_file")?, stat("inactive_file")?, stat("slab_reclaimable").unwrap_or(0)],
        ),
        Version::V1 => (
            cgroup.number("memory.usage_in_bytes")?,
            [stat("total_active_file")?, stat("total_inactive_file")?, v1_kernel_caches(cgroup, root)],
        ),
    };
    Some(caches.into_iter().fold(charged, u64::saturating_sub))
}

/// v1 does not say how much of its kernel memory is cached directory entries and inodes, which can
/// fill a healthy cgroup. So this is the most that they can be: all of it, up to the host's total.
fn v1_kernel_caches(cgroup: &Cgroup, root: &Path) -> u64 {
    let kernel = cgroup.number("memory.kmem.usage_in_bytes").unwrap_or(0);
    let host = text_of(root.join("proc/meminfo")).and_then(|meminfo| number(&meminfo, "SReclaimable:"));
    // A container's imitation of `meminfo` may say 0 for what it does not know.
    host.filter(|&kib| kib > 0).map_or(kernel, |kib| kernel.min(kib.saturating_mul(KIB)))
}

fn number(table: &str, key: &str) -> Option<u64> {
    field(table, key)?.parse().ok()
}

#[cfg(test)]
mod tests {
    use crate::signal::files::tree;

    /// Sizes in these tests are in GiB, so that they do not fit in 32 bits.
    const GIB: u64 = 1 << 30;
    const HOST: u64 = 1000;
    const V1_NO_LIMIT: u64 = i64::MAX as u64 / GIB;
    const MOUNTS: &str = "30 1 0:26 / /v2 rw - cgroup2 cgroup2 rw\n\
                          31 1 0:27 / /v1 rw - cgroup cgroup rw,memory\n";

    type Files = Vec<(String, String)>;

    fn file(path: &str, text: &str) -> Files {
        vec![(path.into(), text.into())]
    }

    fn cgroup(directory: &str, numbers: &[(&str, u64)], stat: &[(&str, u64)]) -> Files {
        let numbers = numbers.iter().map(|(name, size)| (*name, format!("{}\n", size * GIB)));
        let stat = stat.iter().map(|(key, size)| format!("{key} {}\n", size * GIB)).collect();
        numbers
            .chain([("memory.stat", stat)])
            .map(|(name, text)| (format!("{directory}/{name}"), text))
            .collect()
    }

    fn v2(directory: &str, limit: u64, charged: u64, stat: &[(&str, u64)]) -> Files {
        let stat = [stat, &[("active_file", 0), ("inactive_file", 0)]].concat();
        cgroup(directory, &[("memory.max", limit), ("memory.current", charged)], &stat)
    }

    fn v1(directory: &str, limit: u64, charged: u64, kernel: u64, stat: &[(&str, u64)]) -> Files {
        let rest =
            [("hierarchical_memory_limit", limit), ("total_active_file", 0), ("total_inactive_file", 0)];
        let numbers = [("memory.usage_in_bytes", charged), ("memory.kmem.usage_in_bytes", kernel)];
        cgroup(directory, &numbers, &[stat, &rest].concat())
    }

    /// For a process in `/pod/app`, on a host that mounts both versions.
    fn pressure(files: &[Files]) -> Option<f64> {
        let process =
            [("proc/self/cgroup", "4:memory:/pod/app\n0::/pod/app\n"), ("proc/self/mountinfo", MOUNTS)];
        let files = files.iter().flatten().map(|(path, text)| (&**path, &**text));
        super::pressure(tree(&process.into_iter().chain(files).collect::<Vec<_>>()).path(), HOST * GIB)
    }

    #[test]
    fn v2_counts_tmpfs_sockets_and_the_kernel() {
        let kinds: [&[_]; 4] = [
            &[("file", 80), ("shmem", 80)],
            &[("file", 80), ("unevictable", 80)],
            &[("sock", 80)],
            &[("kernel", 80), ("slab", 80), ("slab_unreclaimable", 80)],
        ];
        for kind in kinds {
            assert_eq!(pressure(&[v2("v2/pod/app", 100, 90, &[kind, &[("anon", 10)]].concat())]), Some(0.9));
        }
    }

    #[test]
    fn v1_counts_tmpfs() {
        let stat = [("total_rss", 10), ("total_cache", 80), ("total_shmem", 80)];
        assert_eq!(pressure(&[v1("v1/pod/app", 100, 90, 0, &stat)]), Some(0.9));
    }

    #[test]
    fn caches_are_not_counted() {
        let stat = [("anon", 10), ("inactive_file", 40), ("active_file", 30), ("slab_reclaimable", 20)];
        assert_eq!(pressure(&[v2("v2/pod/app", 100, 100, &stat)]), Some(0.1));
        let stat = [("inactive_file", 1), ("total_inactive_file", 60), ("total_active_file", 30)];
        assert_eq!(pressure(&[v1("v1/pod/app", 100, 100, 0, &stat)]), Some(0.1));
        // The cache shrank between the reads of two files.
        assert_eq!(pressure(&[v2("v2/pod/app", 100, 10, &[("active_file", 50)])]), Some(0.0));
    }

    #[test]
    fn v1_counts_the_kernel_memory_that_cannot_be_cache() {
        for (host_caches, expected) in [(20, 0.7), (500, 0.1), (0, 0.1)] {
            let meminfo = file("proc/meminfo", &format!("SReclaimable:  {} kB\n", host_caches * GIB / 1024));
            assert_eq!(pressure(&[v1("v1/pod/app", 100, 90, 80, &[]), meminfo]), Some(expected));
        }
    }

    #[test]
    fn the_fullest_of_the_cgroup_and_its_ancestors_counts() {
        for (pod, expected) in [(180, 0.9), (20, 0.2)] {
            let both = [v2("v2/pod", 200, pod, &[]), v2("v2/pod/app", 100, 20, &[])];
            assert_eq!(pressure(&both), Some(expected));
            let both = [v1("v1/pod", 200, pod, 0, &[]), v1("v1/pod/app", 100, 20, 0, &[])];
            assert_eq!(pressure(&both), Some(expected));
        }
        assert_eq!(
            pressure(&[v2("v2/pod", 200, 100, &[]), file("v2/pod/app/memory.max", "max\n")]),
            Some(0.5)
        );
    }

    #[test]
    fn without_a_limit_below_the_hosts_memory_there_is_no_reading() {
        assert_eq!(pressure(&[v2("v2/pod/app", 100, 50, &[]), file("v2/pod/app/memory.max", "max\n")]), None);
        assert_eq!(pressure(&[v2("v2/pod/app", 2 * HOST, 50, &[])]), None);
        assert_eq!(pressure(&[v1("v1/pod/app", V1_NO_LIMIT, 50, 0, &[])]), None);
        assert_eq!(super::pressure(tempfile::tempdir().unwrap().path(), HOST * GIB), None);
    }

    #[test]
    fn a_garbled_cgroup_is_passed_over() {
        for name in ["memory.max", "memory.current", "memory.stat"] {
            for garbled in ["", "junk", "-5", "active_file"] {
                let garbled = file(&format!("v2/pod/app/{name}"), garbled);
                let files = [v2("v2/pod", 200, 100, &[]), v2("v2/pod/app", 100, 99, &[]), garbled];
                assert_eq!(pressure(&files), Some(0.5), "{name}");
            }
        }
    }
}
