//! Reads the text files in which Linux describes a process.

use std::path::PathBuf;

/// Names of processes and mount points need not be UTF-8, and one such must not hide the rest.
pub(super) fn text_of(path: PathBuf) -> Option<String> {
    Some(String::from_utf8_lossy(&std::fs::read(path).ok()?).into_owned())
}

/// The second word of the line whose first word is `key`.
pub(super) fn field<'a>(table: &'a str, key: &str) -> Option<&'a str> {
    let mut lines = table.lines().map(str::split_whitespace);
    lines.find_map(|mut words| (words.next()? == key).then(|| words.next())?)
}

/// A root directory with these files. Of two with one path, the later counts.
#[cfg(test)]
pub(super) fn tree(files: &[(&str, impl AsRef<[u8]>)]) -> tempfile::TempDir {
    let root = tempfile::tempdir().unwrap();
    for (path, content) in files {
        let path = root.path().join(path);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, content).unwrap();
    }
    root
}
