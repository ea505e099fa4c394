//! Group commit: concurrent threads that need the same slow operation share one execution of it.

use std::io;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};

use crate::lock;

/// Runs one batch at a time. Callers that arrive during a batch form the next batch, so no batching
/// delay is needed.
pub(crate) struct GroupCommit<T> {
    pending_batch: Mutex<(Vec<T>, Arc<SharedResult>)>,
    leader_lock: Mutex<()>,
}

type SharedResult = OnceLock<Result<(), Arc<io::Error>>>;

pub(crate) enum Role<'group, T> {
    /// The caller is the first of its batch, and must run the operation for the whole batch.
    Leader(Batch<'group, T>),
    /// The leader has run the operation, with this result.
    Follower(io::Result<()>),
}

pub(crate) struct Batch<'group, T> {
    pub items: Vec<T>,
    result: Arc<SharedResult>,
    _leader_guard: MutexGuard<'group, ()>,
}

impl<T> Default for GroupCommit<T> {
    fn default() -> Self {
        Self { pending_batch: Mutex::default(), leader_lock: Mutex::default() }
    }
}

impl<T> GroupCommit<T> {
    /// Adds `item` to the pending batch. A leader waits for the previous batch, and a follower for
    /// its own.
    pub fn join(&self, item: T) -> Role<'_, T> {
        let (is_leader, result) = {
            let (items, result) = &mut *lock(&self.pending_batch);
            items.push(item);
            (items.len() == 1, Arc::clone(result))
        };
        if !is_leader {
            return Role::Follower(wait_for_result(&result));
        }
        let _leader_guard = lock(&self.leader_lock);
        let (items, _) = std::mem::take(&mut *lock(&self.pending_batch));
        Role::Leader(Batch { items, result, _leader_guard })
    }
}

impl<T> Batch<'_, T> {
    /// Publishes `result` to the followers, and returns it.
    pub fn finish(self, result: io::Result<()>) -> io::Result<()> {
        self.result.get_or_init(|| result.map_err(Arc::new));
        wait_for_result(&self.result)
    }
}

impl<T> Drop for Batch<'_, T> {
    fn drop(&mut self) {
        let error = || io::Error::other("the group commit's leader published no result");
        self.result.get_or_init(|| Err(Arc::new(error())));
    }
}

fn wait_for_result(result: &SharedResult) -> io::Result<()> {
    result.wait().clone().map_err(|error| io::Error::new(error.kind(), error))
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;
    use std::thread;

    use super::*;

    #[test]
    fn each_caller_gets_result_of_its_own_batch() {
        let (group, results) = (GroupCommit::<u32>::default(), Mutex::new(HashMap::new()));
        let join = |item| match group.join(item) {
            Role::Follower(result) => result,
            Role::Leader(batch) => {
                thread::yield_now();
                let succeeds = !batch.items[0].is_multiple_of(3);
                for &item in &batch.items {
                    assert_eq!(lock(&results).insert(item, succeeds), None);
                }
                batch.finish(if succeeds { Ok(()) } else { Err(io::ErrorKind::StorageFull.into()) })
            }
        };
        thread::scope(|scope| {
            for first in (0..1600).step_by(100) {
                let (join, results) = (&join, &results);
                scope.spawn(move || {
                    for item in first..first + 100 {
                        let result = join(item).map_err(|error| error.kind());
                        let expected = lock(results)[&item].then_some(());
                        assert_eq!(result, expected.ok_or(io::ErrorKind::StorageFull));
                    }
                });
            }
        });
    }
}
