//! How many CPUs this process may use: the least of its threads' affinity and its cgroup quotas.
//!
//! `available_parallelism` will not do on Linux, as it rounds a quota of 1.5 down to 1, and knows
//! the affinity of only the thread that calls it.

use super::cgroup::{Cgroup, Version};
use super::files::{field, text_of};
use std::path::Path;

/// Reads `proc` and the cgroup mounts under `root`. What is missing or garbled sets no bound.
pub(super) fn read(root: &Path) -> f64 {
    let cpus = affinity(root).unwrap_or_else(|| std::thread::available_parallelism().map_or(1, usize::from));
    Cgroup::all(root, "cpu").iter().filter_map(quota).fold(cpus as f64, f64::min)
}

/// The CPUs on which any thread may run. Each has its own mask, and the use of all is counted.
fn affinity(root: &Path) -> Option<usize> {
    // A mask can include CPUs that are not plugged in.
    let online = online(root).unwrap_or(usize::MAX);
    let threads = std::fs::read_dir(root.join("proc/self/task")).ok()?;
    let (mut union, mut allowed) = (Vec::new(), 0);
    for mask in threads.filter_map(|thread| mask(&thread.ok()?.path())) {
        union.resize(union.len().max(mask.len()), 0);
        union.iter_mut().zip(mask).for_each(|(all, word)| *all |= word);
        allowed = union.iter().map(|word| word.count_ones() as usize).sum();
        if allowed >= online {
            return Some(online);
        }
    }
    (allowed > 0).then_some(allowed)
}

/// A bit for each CPU, with the lowest word first. `None` if the thread has just ended.
fn mask(thread: &Path) -> Option<Vec<u32>> {
    let status = text_of(thread.join("status"))?;
    field(&status, "Cpus_allowed:")?.rsplit(',').map(|word| u32::from_str_radix(word, 16).ok()).collect()
}

fn online(root: &Path) -> Option<usize> {
    let stat = text_of(root.join("proc/stat"))?;
    let cpus = stat.lines().filter(|line| line.starts_with("cpu") && !line.starts_with("cpu ")).count();
    (cpus > 0).then_some(cpus)
}

/// No quota is `max` in v2 and `-1` in v1, neither of which parses.
fn quota(cgroup: &Cgroup) -> Option<f64> {
    let text = match cgroup.version {
        Version::V2 => cgroup.text("cpu.max")?,
        Version::V1 => cgroup.text("cpu.cfs_quota_us")? + " " + &cgroup.text("cpu.cfs_period_us")?,
    };
    let mut numbers = text.split_whitespace().map(|number| number.parse::<u64>().ok().filter(|&n| n > 0));
    Some(numbers.next()?? as f64 / numbers.next()?? as f64)
}

#[cfg(test)]
mod tests {
    use super::read;
    use crate::signal::files::tree;

    const V2_MOUNT: &str = "30 1 0:26 / /cg rw,nosuid shared:4 - cgroup2 cgroup2 rw\n";
    const V1_MOUNTS: &str = "31 1 0:27 / /cg/cpuset rw - cgroup cgroup rw,cpuset\n\
                             32 1 0:28 / /cg/cpu rw - cgroup cgroup rw,cpu,cpuacct\n";
    const V1_CGROUPS: &str = "5:cpuset:/elsewhere\n4:cpu,cpuacct:/pod/app\n";

    /// The allowance of a process that may run on eight CPUs, unless `files` says otherwise.
    fn allowance(cgroups: &str, mounts: impl AsRef<[u8]>, files: &[(&str, &str)]) -> f64 {
        let status = b"Name:\tapp\nCpus_allowed:\t0f,0000000f\nCpus_allowed_list:\t0-3,32-35\n";
        let mut all = vec![
            ("proc/self/task/1/status", &status[..]),
            ("proc/self/cgroup", cgroups.as_bytes()),
            ("proc/self/mountinfo", mounts.as_ref()),
        ];
        all.extend(files.iter().map(|(path, content)| (*path, content.as_bytes())));
        read(tree(&all).path())
    }

    fn v2(parent: &str, own: &str) -> f64 {
        allowance("0::/pod/app\n", V2_MOUNT, &[("cg/pod/cpu.max", parent), ("cg/pod/app/cpu.max", own)])
    }

    fn v1(cgroups: &str, mounts: &str, parent: &str, own: &str) -> f64 {
        let files = [
            ("cg/cpu/pod/cpu.cfs_quota_us", parent),
            ("cg/cpu/pod/cpu.cfs_period_us", "100000\n"),
            ("cg/cpu/pod/app/cpu.cfs_quota_us", own),
            ("cg/cpu/pod/app/cpu.cfs_period_us", "100000\n"),
        ];
        allowance(cgroups, mounts, &files)
    }

    #[test]
    fn v2_takes_the_least_of_the_quotas_and_the_affinity() {
        let none = "max 100000\n";
        assert_eq!(v2(none, "50000 100000\n"), 0.5);
        assert_eq!(v2(none, "75000 50000\n"), 1.5);
        assert_eq!(v2("100000 100000\n", "400000 100000\n"), 1.0);
        assert_eq!(v2("200000 100000\n", none), 2.0);
        assert_eq!(v2(none, "1600000 100000\n"), 8.0);
        assert_eq!(v2(none, none), 8.0);
    }

    #[test]
    fn so_do_v1_and_a_hybrid() {
        let hybrid = (format!("{V1_CGROUPS}0::/pod/app\n"), format!("{V2_MOUNT}{V1_MOUNTS}"));
        for (cgroups, mounts) in [(V1_CGROUPS, V1_MOUNTS), (&hybrid.0, &hybrid.1)] {
            assert_eq!(v1(cgroups, mounts, "-1\n", "50000\n"), 0.5);
            assert_eq!(v1(cgroups, mounts, "-1\n", "150000\n"), 1.5);
            assert_eq!(v1(cgroups, mounts, "100000\n", "400000\n"), 1.0);
            assert_eq!(v1(cgroups, mounts, "-1\n", "-1\n"), 8.0);
        }
    }

    #[test]
    fn a_container_may_see_only_its_own_subtree() {
        let files = [("cg/cpu.max", "150000 100000\n")];
        let subtree = "30 1 0:26 /docker/abc /cg rw - cgroup2 cgroup2 rw\n";
        assert_eq!(allowance("0::/\n", V2_MOUNT, &files), 1.5);
        assert_eq!(allowance("0::/docker/abc\n", subtree, &files), 1.5);
        assert_eq!(allowance("0::/docker/other\n", subtree, &files), 8.0);
        assert_eq!(allowance("0::/../other\n", V2_MOUNT, &files), 8.0);
    }

    #[test]
    fn a_subtree_may_have_spaces_and_backslashes_in_its_name() {
        let mount = r"30 1 0:26 /my\134x2dapp /c\040g rw - cgroup2 cgroup2 rw";
        assert_eq!(allowance(r"0::/my\x2dapp", mount, &[("c g/cpu.max", "150000 100000\n")]), 1.5);
    }

    #[test]
    fn affinity_is_that_of_all_threads_together() {
        let threads = [
            ("proc/self/task/1/status", "Cpus_allowed:\t00,00000001\n"),
            ("proc/self/task/2/status", "Cpus_allowed:\t00,00000003\n"),
            ("proc/self/task/3/status", "Cpus_allowed:\t01,00000000\n"),
            ("proc/self/task/4/status", "Cpus_allowed:\tjunk\n"),
            ("proc/self/task/5/ended", ""),
        ];
        assert_eq!(allowance("", "", &threads[..1]), 1.0);
        assert_eq!(allowance("", "", &threads), 3.0);
    }

    #[test]
    fn affinity_counts_only_cpus_that_are_online() {
        assert_eq!(allowance("", "", &[("proc/stat", "cpu  1 2\ncpu0 1 2\ncpu1 1 2\nintr 3\n")]), 2.0);
    }

    #[test]
    fn garbled_files_set_no_bound_and_hide_no_other() {
        for garbled in ["", "junk", "50000", "0 100000", "50000 0", "-5 100000", "NaN 1"] {
            assert_eq!(v2(garbled, garbled), 8.0, "{garbled}");
            assert_eq!(v2("200000 100000", garbled), 2.0, "{garbled}");
            assert_eq!(allowance(garbled, garbled, &[]), 8.0, "{garbled}");
        }
    }

    #[test]
    fn another_mount_whose_name_is_not_utf8_hides_no_quota() {
        let mounts = [b"29 1 8:1 / /caf\xe9 rw - ext4 /dev/sda rw\n", V2_MOUNT.as_bytes()].concat();
        assert_eq!(allowance("0::/\n", mounts, &[("cg/cpu.max", "50000 100000\n")]), 0.5);
    }

    #[test]
    fn with_no_files_it_is_what_the_standard_library_says() {
        let cpus = std::thread::available_parallelism().unwrap().get();
        assert_eq!(read(tempfile::tempdir().unwrap().path()), cpus as f64);
    }
}
