use std::process::Command;

const MARKER: &str = "TOWER_SHED_TEST_ALONE";

/// Runs `body` in a process of its own, for a test of something global, and gives its standard
/// error. `test` is the caller's full name. In that process itself, this gives `None`.
pub fn alone(test: &str, body: impl FnOnce()) -> Option<String> {
    if std::env::var_os(MARKER).is_some() {
        body();
        return None;
    }
    let mut command = Command::new(std::env::current_exe().unwrap());
    let output = command
        .args(["--exact", test, "--include-ignored", "--nocapture"])
        .env(MARKER, "1")
        .output()
        .unwrap();
    let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    assert!(output.status.success() && stdout.contains(" 1 passed"), "{stdout}{stderr}");
    Some(stderr)
}
