//! The directory that contains a cluster's data, and the locks by which processes share it.
//!
//! All coordination uses file locks, which the kernel releases when a process dies, so a killed
//! process leaves no stale state:
//!
//! - The single server holds `server.lock`.
//! - Once it is ready it also locks `endpoint`, which contains its address. A server must exit when
//!   its `endpoint` file is removed.
//! - Each command holds a shared lock on `users.lock`. An exclusive lock on it guarantees that no
//!   command is running and that none can start.

use std::fs::{self, DirBuilder, File, Permissions, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use mini_dfs_disk::{Disk, RealDisk, ignore_disk_full, ignore_error};
use mini_dfs_namenode::log::EditLog;
use mini_dfs_net::Endpoint;

use super::reserve::create_from_reserve;
use super::topology::TOPOLOGY_FILE;

/// The name of the store's subdirectory in the home directory, which may contain unrelated files.
const STORE_DIRECTORY: &str = "store";
pub(super) const NAMENODE_DIRECTORY: &str = "namenode";
const SERVER_LOCK: &str = "server.lock";
const USERS_LOCK: &str = "users.lock";
const ENDPOINT_FILE: &str = "endpoint";
const PRIVATE_MODE: u32 = 0o700;

const RETRY_DELAY: Duration = Duration::from_millis(2);
/// The timeout for running commands to release a background server during a takeover.
const TAKEOVER_TIMEOUT: Duration = Duration::from_secs(5);
/// The timeout for another server to finish its startup or shutdown.
const TRANSITION_TIMEOUT: Duration = Duration::from_secs(120);

/// The directory of a store.
#[derive(Clone, Debug)]
pub(crate) struct Store {
    pub dir: PathBuf,
}

/// A ready server. Commands connect to either kind over the Unix sockets in the store.
pub(crate) enum Server {
    /// A server that a command started, and that exits when idle.
    Background,
    /// A server that also listens on the contained TCP address.
    Foreground(String),
}

/// A lock on a file, held until this is dropped.
#[derive(Debug)]
pub(crate) struct Lock(File);

impl Drop for Lock {
    fn drop(&mut self) {
        // Closing does not unlock while a child that is being spawned has a copy of the descriptor.
        let _ = self.0.unlock();
    }
}

impl Store {
    /// Opens the store in `home`. Missing directories are created with mode 0700.
    pub fn in_home(home: &Path) -> io::Result<Self> {
        let store = Self { dir: create_owned_directory(home, STORE_DIRECTORY)? };
        if store.has_foreign_files()? {
            if EditLog::get_path(&store.dir.join(NAMENODE_DIRECTORY)).exists() {
                return Err(io::Error::other(format!(
                    "{STORE_DIRECTORY}/{TOPOLOGY_FILE} is missing; nothing was changed. Create it with \
                     the store's counts, as in {{\"version\":1,\"datanodes\":6,\"racks\":2}}"
                )));
            }
            return Err(io::Error::other(format!(
                "directory `{STORE_DIRECTORY}` has files but no {TOPOLOGY_FILE}, so it is not a mini-dfs store"
            )));
        }
        make_private(&store.dir)?;
        Ok(store)
    }

    pub fn exists_in(home: &Path) -> bool {
        home.join(STORE_DIRECTORY).is_dir()
    }

    /// Whether the store has no topology file, but has files other than the lock files and a
    /// temporary topology file.
    fn has_foreign_files(&self) -> io::Result<bool> {
        let is_lock_file = |name: &str| [SERVER_LOCK, USERS_LOCK].contains(&name);
        let is_foreign = |name: &String| !is_lock_file(name) && !name.starts_with(TOPOLOGY_FILE);
        let names = RealDisk.list(&self.dir)?;
        Ok(names.iter().any(is_foreign) && !self.dir.join(TOPOLOGY_FILE).exists())
    }

    /// Acquires the server lock. With `take_over`, a background server that no command is using is
    /// stopped. Any other running server causes [`io::ErrorKind::ResourceBusy`].
    pub fn lock_as_server(&self, take_over: bool) -> io::Result<Lock> {
        let busy_error = |cause: String| Err(io::Error::new(io::ErrorKind::ResourceBusy, cause));
        let start_time = Instant::now();
        let mut users_lock = None;
        loop {
            if let Some(lock) = try_lock(self.open_lock_file(SERVER_LOCK)?)? {
                return Ok(lock);
            }
            match self.find_running_server()? {
                Some(Server::Background) if take_over => {
                    if users_lock.is_some() {
                        self.remove_endpoint()?;
                    } else if start_time.elapsed() > TAKEOVER_TIMEOUT {
                        return busy_error("other mini-dfs commands are using it".into());
                    } else {
                        // If the lock file is missing, the server is about to exit.
                        let result = self.lock_users_exclusively().map(|lock| users_lock = lock);
                        ignore_error(io::ErrorKind::NotFound, result)?;
                    }
                }
                Some(Server::Background) => return busy_error("a server holds the lock".into()),
                Some(Server::Foreground(address)) => {
                    return busy_error(format!("a server at {address} holds the lock"));
                }
                None if start_time.elapsed() > TRANSITION_TIMEOUT => {
                    let cause = format!(
                        "another server holds {SERVER_LOCK} and is not ready after {TRANSITION_TIMEOUT:?}"
                    );
                    return Err(io::Error::other(cause));
                }
                None => {}
            }
            std::thread::sleep(RETRY_DELAY);
        }
    }

    /// Prevents a background server from exiting. Blocks while one is shutting down.
    pub fn lock_as_user(&self) -> io::Result<Lock> {
        let file = self.open_lock_file(USERS_LOCK)?;
        file.lock_shared()?;
        file.set_modified(std::time::SystemTime::now())?;
        Ok(Lock(file))
    }

    /// Returns the time when the most recent command started.
    pub fn get_last_use_time(&self) -> io::Result<std::time::SystemTime> {
        fs::metadata(self.dir.join(USERS_LOCK))?.modified()
    }

    /// Blocks new commands. Returns `None` if one is running. Only commands create the lock file,
    /// so a server that polls it recreates nothing in a store that is being deleted.
    pub fn lock_users_exclusively(&self) -> io::Result<Option<Lock>> {
        try_lock(File::options().write(true).open(self.dir.join(USERS_LOCK))?)
    }

    /// Advertises that the server is ready at `endpoint`, for as long as the returned lock is held.
    pub fn publish_endpoint(&self, endpoint: &Endpoint) -> io::Result<Lock> {
        let path = self.dir.join(ENDPOINT_FILE);
        let temporary_path = path.with_added_extension("tmp");
        // On a full disk, the new file reuses the space of the previous server's.
        self.remove_endpoint()?;
        let mut file = create_from_reserve(&self.dir, || File::create(&temporary_path))?;
        file.lock()?;
        if let Endpoint::Tcp { .. } = endpoint {
            // The length identifies the server kind, even on a full disk. The text is for messages.
            let address = endpoint.to_string();
            file.set_len(address.len() as u64)?;
            ignore_disk_full(file.write_all(address.as_bytes()))?;
        }
        fs::rename(temporary_path, path)?;
        Ok(Lock(file))
    }

    fn remove_endpoint(&self) -> io::Result<()> {
        ignore_error(io::ErrorKind::NotFound, fs::remove_file(self.dir.join(ENDPOINT_FILE)))
    }

    /// Whether the endpoint file is still the one that [`Self::publish_endpoint`] locked.
    pub fn is_published(&self, endpoint_lock: &Lock) -> bool {
        let get_file_id = |metadata: fs::Metadata| (metadata.dev(), metadata.ino());
        let published_id = fs::metadata(self.dir.join(ENDPOINT_FILE)).map(get_file_id).ok();
        published_id == endpoint_lock.0.metadata().map(get_file_id).ok()
    }

    /// Returns the store's server, if one is ready.
    pub fn find_running_server(&self) -> io::Result<Option<Server>> {
        let file = match File::open(self.dir.join(ENDPOINT_FILE)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            result => result?,
        };
        let address = match file.try_lock_shared() {
            Ok(()) => return Ok(None),
            Err(TryLockError::WouldBlock) => io::read_to_string(file)?.replace('\0', "?"),
            Err(TryLockError::Error(error)) => return Err(error),
        };
        Ok(Some(if address.is_empty() { Server::Background } else { Server::Foreground(address) }))
    }

    fn open_lock_file(&self, name: &str) -> io::Result<File> {
        let path = self.dir.join(name);
        let mut options = File::options();
        options.read(true).write(true).create(true).truncate(false).mode(0o600);
        create_from_reserve(&self.dir, || options.open(&path))
    }
}

/// Creates and exclusively locks the directory of a standalone server.
pub(super) fn lock_role_directory(home: &Path, role: &str) -> io::Result<(PathBuf, Lock)> {
    let dir = create_owned_directory(home, role)?;
    let lock = try_lock(File::open(&dir)?)?;
    let lock = lock.ok_or_else(|| io::Error::other(format!("another {role} holds the lock")))?;
    make_private(&dir)?;
    Ok((dir, lock))
}

/// Durably creates the directory `name` in `home` if needed, and checks that this user owns it.
fn create_owned_directory(home: &Path, name: &str) -> io::Result<PathBuf> {
    let dir = std::path::absolute(home)?.join(name);
    let missing: Vec<_> = dir.ancestors().take_while(|dir| !dir.exists()).collect();
    DirBuilder::new().recursive(true).mode(PRIVATE_MODE).create(&dir)?;
    for parent in missing.iter().filter_map(|created| created.parent()) {
        RealDisk.sync_dir(parent)?;
    }
    let owner_uid = fs::metadata(&dir)?.uid();
    if owner_uid != rustix::process::geteuid().as_raw() {
        return Err(io::Error::other(format!("`{name}` is owned by another uid, {owner_uid}")));
    }
    Ok(dir)
}

fn make_private(dir: &Path) -> io::Result<()> {
    if fs::metadata(dir)?.mode() & 0o077 != 0 {
        fs::set_permissions(dir, Permissions::from_mode(PRIVATE_MODE))?;
    }
    Ok(())
}

fn try_lock(file: File) -> io::Result<Option<Lock>> {
    match file.try_lock() {
        Ok(()) => Ok(Some(Lock(file))),
        Err(TryLockError::WouldBlock) => Ok(None),
        Err(TryLockError::Error(error)) => Err(error),
    }
}
