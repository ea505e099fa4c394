//! Write leases: HDFS's `LeaseManager`.
//!
//! An open file belongs to one client while that client renews its lease. After the soft limit
//! another client can trigger lease recovery, and after the hard limit the namenode starts it. The
//! recovered file retains every flushed byte.
//!
//! As in HDFS, the namespace stores each open file's lease holder. Renewal times are kept only
//! here, so a restart renews every lease.

use std::collections::{BTreeMap, BTreeSet};

use ecow::EcoString;
use mini_dfs_protocol::ExceptionClass::{AlreadyBeingCreated, RecoveryInProgress};
use mini_dfs_protocol::{ExceptionClass, InodeId, RemoteException};

use crate::context::{MAX_IDENTIFIER_BYTES, Now, Peer, RpcResult, reject};
use crate::namespace::Namespace;
use crate::table::Slot;

/// Hadoop's name for the lease holder during lease recovery.
pub const RECOVERY_HOLDER: &str = "HDFS_NameNode";
const SOFT_LIMIT_MS: u64 = 60_000;

/// An operation that requires a closed file, and may trigger lease recovery.
#[derive(Clone, Copy)]
pub struct RecoverLeaseOp<'a> {
    /// The operation's name in Hadoop's messages.
    pub name: &'static str,
    pub src: &'a str,
    pub client_name: &'a str,
    pub peer: &'a Peer,
}

impl RecoverLeaseOp<'_> {
    pub fn reject<T>(self, class: ExceptionClass, reason: &str) -> RpcResult<T> {
        let (Self { name, src, client_name, .. }, address) = (self, &self.peer.address);
        let message =
            format!("Failed to {name} {src} for {client_name} on {address} because {reason}");
        Err(RemoteException::new(class, message))
    }
}

#[derive(Debug)]
pub struct LeaseManager {
    /// The uptime of each holder's latest renewal. The default is 0, the namenode's start.
    renewed_at_ms: BTreeMap<EcoString, u64>,
    hard_limit_ms: u64,
}

impl LeaseManager {
    pub fn new(hard_limit_ms: u64) -> Self {
        Self { renewed_at_ms: BTreeMap::new(), hard_limit_ms }
    }

    pub fn renew_lease(&mut self, holder: &str, now: Now) {
        self.renewed_at_ms.insert(holder.into(), now.uptime_ms);
    }

    /// Renews the lease and returns `true` if `client_name` is a file's lease `holder`.
    pub fn renew_if_holder(&mut self, holder: &str, client_name: &str, now: Now) -> bool {
        let is_holder = holder == client_name && holder != RECOVERY_HOLDER;
        if is_holder {
            self.renew_lease(holder, now);
        }
        is_holder
    }

    /// Returns the file with inode `id` or path `src`, if `client_name` holds its lease. Renews it.
    pub fn check_lease(
        &mut self,
        namespace: &Namespace,
        src: &str,
        id: u64,
        client_name: &str,
        now: Now,
    ) -> RpcResult<Slot> {
        let file = namespace.resolve_writer_file(src, id, client_name)?;
        let Some(holder) = namespace.get_lease_holder(file) else {
            return reject!(LeaseExpired, "File is not open for writing: {src} (inode {id})");
        };
        if self.renew_if_holder(holder, client_name, now) {
            return Ok(file);
        }
        reject!(LeaseExpired, "Client (={client_name}) is not the lease owner (={holder}: {src}")
    }

    /// Checks that `operation` may recover the lease of `holder`: its soft limit has expired.
    pub fn check_recoverable(
        &self,
        holder: &str,
        operation: RecoverLeaseOp,
        now: Now,
    ) -> RpcResult<()> {
        let (class, reason) = if holder == operation.client_name {
            (AlreadyBeingCreated, format!("{holder} is already the current lease holder."))
        } else if holder == RECOVERY_HOLDER {
            (RecoveryInProgress, format!("another recovery is in progress by {holder}"))
        } else if self.get_lease_age_ms(holder, now) <= SOFT_LIMIT_MS {
            (AlreadyBeingCreated, format!("this file lease is currently owned by {holder}"))
        } else {
            return Ok(());
        };
        operation.reject(class, &reason)
    }

    /// Returns the files that are past the hard limit or in recovery, and drops unused leases.
    pub fn collect_expired_files(&mut self, namespace: &Namespace, now: Now) -> Vec<InodeId> {
        let holders: BTreeSet<_> = namespace.lease_holders().values().collect();
        self.renewed_at_ms.retain(|holder, _| holders.contains(holder));
        let expired_leases = namespace.lease_holders().iter().filter(|(_, holder)| {
            *holder == RECOVERY_HOLDER || self.get_lease_age_ms(holder, now) > self.hard_limit_ms
        });
        expired_leases.map(|(&id, _)| id).collect()
    }

    fn get_lease_age_ms(&self, holder: &str, now: Now) -> u64 {
        now.get_elapsed_ms(self.renewed_at_ms.get(holder).copied().unwrap_or(0))
    }

    pub fn check_invariants(&self, namespace: &Namespace) {
        for holder in self.renewed_at_ms.keys().chain(namespace.lease_holders().values()) {
            assert!(holder.len() <= MAX_IDENTIFIER_BYTES, "{holder} exceeds MAX_IDENTIFIER_BYTES");
        }
        for (id, (file, _)) in namespace.blocks().under_construction() {
            assert!(namespace.lease_holders().contains_key(file), "{id} is open without a lease");
        }
    }
}
