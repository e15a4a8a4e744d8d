//! The folders of `src/` depend in one direction, in the order that ARCHITECTURE.md lists them.

use std::fs;
use std::path::{Path, PathBuf};

fn folders() -> Vec<&'static str> {
    let rows = include_str!("../ARCHITECTURE.md").lines().filter_map(|line| line.strip_prefix("| `src/"));
    rows.filter_map(|row| Some(row.split_once('/')?.0)).collect()
}

fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path())
}

fn files(path: PathBuf) -> Vec<PathBuf> {
    if path.is_dir() { entries(&path).flat_map(files).collect() } else { vec![path] }
}

#[test]
fn each_folder_uses_only_those_above_it_and_never_the_crates_root() {
    let order = folders();
    for folder in entries(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src")).filter(|path| path.is_dir()) {
        let place = order.iter().position(|name| folder.ends_with(name));
        let allowed = &order[..=place.unwrap_or_else(|| panic!("ARCHITECTURE.md lacks {folder:?}"))];
        for file in files(folder) {
            let text = fs::read_to_string(&file).unwrap();
            for line in text.lines().filter(|line| !line.trim_start().starts_with("//")) {
                for path in line.split("crate::").skip(1) {
                    assert!(allowed.iter().any(|name| path.starts_with(name)), "{file:?}: {line}");
                }
            }
        }
    }
}
