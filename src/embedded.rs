//! The embedded cluster, which commands use when no cluster is specified.
//!
//! The first command starts a background server on Unix sockets inside the store. Later commands
//! connect to it, or to `mini-dfs serve` if that owns the store. The background server exits after
//! `IDLE_TIMEOUT` without commands. The store's file locks make this race-free.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use mini_dfs_disk::is_out_of_descriptors;
use mini_dfs_net::Endpoint;

use crate::cluster::{self, ClusterError, Lock, MiniCluster, MiniClusterBuilder, Store};

/// The environment variable that specifies the embedded cluster's directory.
pub const HOME_VARIABLE: &str = "MINI_DFS_HOME";
/// The hidden subcommand of `mini-dfs` that calls [`run_server`] with its one argument.
pub const SERVER_COMMAND: &str = "embedded-server";

/// The environment variable that marks a background server, to prevent recursive spawning.
const SERVER_VARIABLE: &str = "MINI_DFS_EMBEDDED_SERVER";
const LOG_FILE: &str = "server.log";
const MAX_LOG_BYTES: u64 = 1 << 20;
const IDLE_TIMEOUT: Duration = Duration::from_secs(3);
const POLL_INTERVAL: Duration = Duration::from_millis(50);
/// The maximum number of server starts. A ready server may be killed, or its store deleted, before
/// the command detects it.
const START_ATTEMPTS: usize = 3;

/// Returns `$MINI_DFS_HOME`, or else `mini-dfs` in the user's data directory.
pub fn get_home_directory() -> Result<PathBuf, ClusterError> {
    let configured = std::env::var_os(HOME_VARIABLE).filter(|dir| !dir.is_empty());
    let home = configured.map(PathBuf::from).or_else(|| Some(dirs::data_dir()?.join("mini-dfs")));
    let message = format!("cannot determine the user's data directory: set {HOME_VARIABLE}");
    Ok(home.ok_or_else(|| io::Error::other(message))?)
}

/// Returns the namenode endpoint of the cluster in [`get_home_directory`]. If no server is running,
/// spawns this executable as the background server, which runs at least until this process exits.
/// Spawning marks all of this process's descriptors above 2 as close-on-exec.
pub fn connect() -> Result<Endpoint, ClusterError> {
    let (home, program) = (&get_home_directory()?, &std::env::current_exe()?);
    let find_or_start = || {
        for _ in 0..START_ATTEMPTS {
            let store = Store::in_home(home)?;
            let user_lock = store.lock_as_user()?;
            if store.find_running_server()?.is_none() {
                start_server(&store, program)?;
            }
            if store.find_running_server()?.is_some() {
                std::mem::forget(user_lock);
                return Ok(Endpoint::new_unix_namenode(&store.dir));
            }
        }
        Err(io::Error::other(format!(
            "background server exited in all {START_ATTEMPTS} start attempts"
        )))
    };
    find_or_start().map_err(ClusterError::map_open_error(home))
}

/// Spawns the background server, and waits until it closes its stderr: it is then ready, has found
/// another ready server, or has written a startup error.
fn start_server(store: &Store, program: &Path) -> io::Result<()> {
    if std::env::var_os(SERVER_VARIABLE).is_some() {
        let cause = format!("{SERVER_VARIABLE} is already set: {program:?} is not mini-dfs");
        return Err(io::Error::other(cause));
    }
    // The server must not hold an inherited pipe open, or the pipe's reader would not get EOF.
    close_fds::set_fds_cloexec_threadsafe(3, &[]);
    let (stderr_reader, stderr) = io::pipe()?;
    let mut server = Command::new(program)
        .arg(SERVER_COMMAND)
        .arg(&store.dir)
        .env(SERVER_VARIABLE, "1")
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(stderr)
        .spawn()?;
    let error_text = io::read_to_string(stderr_reader)?;
    if error_text.is_empty() || store.find_running_server()?.is_some() {
        return Ok(());
    }
    server.wait()?;
    Err(io::Error::other(error_text.trim_end()))
}

/// Runs the background server of the store at `dir` until it is idle. On error, the caller prints
/// the error to stderr, which the spawning command reads, and exits.
pub fn run_server(dir: &Path) -> io::Result<()> {
    // Detach from the terminal. `setsid` fails only for a process group leader, unlike this child.
    let _ = rustix::process::setsid();
    // Relative paths never resolve into a new store that is created at the same path.
    std::env::set_current_dir(dir)?;
    let store = Store { dir: ".".into() };
    let lock = match store.lock_as_server(false) {
        Err(error) if error.kind() == io::ErrorKind::ResourceBusy => return Ok(()),
        result => result?,
    };
    let cluster = MiniClusterBuilder::for_embedded_server().start_in_store(&store, lock)?;
    rustix::stdio::dup2_stderr(open_log()?)?;

    let users_lock = wait_until_idle(&cluster, &store, dir)?;
    drop(cluster);
    drop(users_lock);
    Ok(())
}

/// Opens the log for appending, so that a retry does not erase the cause of the previous failure.
fn open_log() -> io::Result<File> {
    let open_log = || File::options().create(true).append(true).open(LOG_FILE);
    let log = cluster::create_from_reserve(Path::new("."), open_log)?;
    if log.metadata()?.len() > MAX_LOG_BYTES {
        log.set_len(0)?;
    }
    Ok(log)
}

/// Waits until the server is idle, and returns the lock that blocks new commands during shutdown,
/// or `None` if the store was deleted or taken over. `dir` is the path of `store` for commands.
fn wait_until_idle(cluster: &MiniCluster, store: &Store, dir: &Path) -> io::Result<Option<Lock>> {
    let absolute_store = Store { dir: dir.to_owned() };
    let mut last_use = None;
    let mut idle_since = Instant::now();
    loop {
        std::thread::sleep(POLL_INTERVAL);
        if !cluster.is_published_in(&absolute_store) {
            return Ok(None);
        }
        cluster.check().map_err(io::Error::other)?;
        let users_lock = store.lock_users_exclusively();
        let result = users_lock.and_then(|lock| Ok((lock, Some(store.get_last_use_time()?))));
        let (users_lock, latest_use) = match result {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            Err(error) if is_out_of_descriptors(&error) => (None, last_use),
            result => result?,
        };
        if users_lock.is_none() || latest_use != last_use || !cluster.is_idle() {
            (last_use, idle_since) = (latest_use, Instant::now());
        } else if idle_since.elapsed() >= IDLE_TIMEOUT {
            return Ok(users_lock);
        }
    }
}
