//! A PostgreSQL of our own, in a temporary directory and on a free loopback port.

use std::{
    fs::{self, Permissions},
    io,
    net::{Ipv4Addr, TcpListener},
    os::unix::{
        fs::{PermissionsExt, chown},
        process::CommandExt,
    },
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
};

use nix::unistd::{Uid, User};
use tempfile::TempDir;

/// The database's superuser, and the system's user that stands in for root, whom PostgreSQL refuses.
const USER: &str = "postgres";

/// Where Debian has a directory for each major version.
const DEBIAN_VERSIONS: &str = "/usr/lib/postgresql";

const OWNER_ONLY: u32 = 0o700;

// Names within the temporary directory.
const DATA: &str = "data";
const LOG: &str = "log";
const PASSWORD: &str = "password";

/// Waits for its stdin to close, and then cleans up. `$1` is `pg_ctl` and `$2` is the directory.
const CLEAN_UP: &str = r#"read -r _; "$1" stop --mode=immediate; rm -rf "$2""#;

/// A running database, which is stopped and removed when this is dropped or this process ends.
pub struct Cluster {
    programs: PathBuf,
    directory: TempDir,
    owner: Option<User>,
    port: u16,
    /// Every user of the machine can reach a loopback port.
    password: String,
    /// Runs [`CLEAN_UP`]. A destructor alone would miss Ctrl-C and other signals.
    cleaner: Option<Child>,
}

impl Cluster {
    pub fn create() -> io::Result<Self> {
        let mut cluster = Self {
            programs: programs()?,
            directory: TempDir::with_prefix("lab-postgres-")?,
            owner: owner()?,
            port: TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?.port(),
            password: format!("{:x}", fastrand::u128(..)),
            cleaner: None,
        };
        let directory = cluster.directory.path();
        fs::set_permissions(directory, Permissions::from_mode(OWNER_ONLY))?;
        fs::write(directory.join(PASSWORD), &cluster.password)?;
        if let Some(owner) = &cluster.owner {
            for path in [&directory.join(PASSWORD), directory] {
                chown(path, Some(owner.uid.as_raw()), Some(owner.gid.as_raw()))?;
            }
        }

        let mut cleaner = cluster.command(Path::new("sh"));
        cleaner.args(["-c", CLEAN_UP, "sh"]).arg(cluster.programs.join("pg_ctl")).arg(directory);
        // In a group of its own, it does not get the terminal's Ctrl-C.
        cleaner.process_group(0).stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        cluster.cleaner = Some(cleaner.spawn()?);

        cluster.run(
            "initdb",
            &["--no-sync", "--no-locale", "--auth=scram-sha-256", "--username", USER, "--pwfile", PASSWORD],
        )?;
        cluster.start()?;
        Ok(cluster)
    }

    pub fn url(&self) -> String {
        let Self { password, port, .. } = self;
        format!("postgres://{USER}:{password}@{}:{port}/postgres?sslmode=disable", Ipv4Addr::LOCALHOST)
    }

    /// Returns once it accepts connections.
    pub fn start(&self) -> io::Result<()> {
        // Without `fsync`, the disk adds nothing to the cost of a write.
        let settings = format!("-h {} -p {} -k '' -c fsync=off", Ipv4Addr::LOCALHOST, self.port);
        self.run("pg_ctl", &["start", "--log", LOG, "--options", &settings]).map_err(|error| {
            let log = fs::read_to_string(self.directory.path().join(LOG)).unwrap_or_default();
            io::Error::other(format!("{error}\n{log}"))
        })
    }

    /// Breaks off every connection, as an ordinary restart does, and returns once it has stopped.
    pub fn stop(&self) -> io::Result<()> {
        self.run("pg_ctl", &["stop", "--mode=fast"])
    }

    /// Runs `sql` as one transaction, on a connection of its own.
    pub fn execute(&self, sql: &str) -> io::Result<()> {
        let (host, port) = (Ipv4Addr::LOCALHOST.to_string(), self.port.to_string());
        self.run("psql", &["--no-psqlrc", "-h", &host, "-p", &port, "-U", USER, "-d", "postgres", "-c", sql])
    }

    fn run(&self, program: &str, arguments: &[&str]) -> io::Result<()> {
        let output = self.command(&self.programs.join(program)).args(arguments).output()?;
        if !output.status.success() {
            let message = String::from_utf8_lossy(&output.stderr);
            return Err(io::Error::other(format!(
                "{program} failed ({}): {}",
                output.status,
                message.trim()
            )));
        }
        Ok(())
    }

    fn command(&self, program: &Path) -> Command {
        let (mut command, directory) = (Command::new(program), self.directory.path());
        command.current_dir(directory).env("PGDATA", directory.join(DATA)).env("PGPASSWORD", &self.password);
        if let Some(owner) = &self.owner {
            command.uid(owner.uid.as_raw()).gid(owner.gid.as_raw());
        }
        command
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        if let Some(cleaner) = &mut self.cleaner {
            // Waiting closes its stdin first.
            let _ = cleaner.wait();
        }
    }
}

/// The user to run PostgreSQL as, if it cannot be the current one.
fn owner() -> io::Result<Option<User>> {
    if !Uid::effective().is_root() {
        return Ok(None);
    }
    let missing =
        || io::Error::other(format!("PostgreSQL does not run as root, and there is no user `{USER}`"));
    User::from_name(USER)?.ok_or_else(missing).map(Some)
}

/// The directory of the server's programs. `pg_config` may belong to a client alone.
fn programs() -> io::Result<PathBuf> {
    let configured = Command::new("pg_config").arg("--bindir").output();
    let configured = configured.map(|output| PathBuf::from(String::from_utf8_lossy(&output.stdout).trim()));
    let debian = fs::read_dir(DEBIAN_VERSIONS).into_iter().flatten().flatten();
    let mut candidates = configured.into_iter().chain(debian.map(|version| version.path().join("bin")));
    let found = candidates.find(|directory| directory.join("initdb").exists());
    found
        .ok_or_else(|| io::Error::other("PostgreSQL's server is not installed: `apt-get install postgresql`"))
}
