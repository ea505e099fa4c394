//! Codecs and messages of Hadoop's RPC and data-transfer protocols.

#[macro_use]
pub mod messages;

pub mod acl;
pub mod checksum;
pub mod cluster;
mod exception;
mod ids;
pub mod rpc;
pub mod transfer;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use exception::{ExceptionClass, RemoteException};
pub use ids::{BlockId, GenerationStamp, InodeId};
pub use prost::Message;

/// Creates the error for bytes from a peer that violate the protocol.
pub fn invalid_data(cause: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> std::io::Error {
    std::io::Error::new(std::io::ErrorKind::InvalidData, cause)
}

/// Locks `mutex`, ignoring poisoning. Its value must stay consistent if a holder panics.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
