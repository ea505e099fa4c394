//! The process's limit on file descriptors.

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

/// The descriptors of an idle embedded server, plus a margin.
const BASE_DESCRIPTORS: u64 = 56;
/// The descriptors per thread: a connection to the namenode and each datanode, and 3 replica files.
const DESCRIPTORS_PER_THREAD: u64 = 10;

/// Raises the soft limit, which is usually 256 or 1,024, to the hard limit.
pub fn raise_descriptor_limit() {
    // The maximum that macOS allows when the hard limit is "unlimited".
    const OPEN_MAX: u64 = 10_240;
    let limit = getrlimit(Resource::Nofile);
    let soft_limit = limit.maximum.or(Some(OPEN_MAX)).max(limit.current);
    let _ = setrlimit(Resource::Nofile, Rlimit { current: soft_limit, ..limit });
}

/// Returns `requested_count`, reduced to the thread count that fits this process's descriptor
/// limit. An embedded server inherits at least that limit.
pub fn limit_thread_count(requested_count: usize) -> usize {
    let limit = getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX);
    let max_threads = limit.saturating_sub(BASE_DESCRIPTORS) / DESCRIPTORS_PER_THREAD;
    (requested_count as u64).min(max_threads).max(1) as usize
}
