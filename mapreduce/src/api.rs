//! The mapper and reducer traits that user code implements, and their arguments.

use std::borrow::Cow;
use std::marker::PhantomData;

use mini_dfs_config::Settings;
use mini_dfs_history::Split;

use crate::records::Line;
use crate::shuffle::Group;
use crate::writable::{Key, Writable};

/// The result of user code. An error or a panic fails the attempt, which is then retried.
pub type TaskResult = Result<(), Box<dyn std::error::Error + Send + Sync>>;

/// A running task's access to its output, counters and configuration.
pub trait Context<K: ?Sized, V: ?Sized> {
    /// Outputs one record.
    fn emit(&mut self, key: &K, value: &V);

    /// Adds `amount` to a user-defined counter. Only successful attempts are counted.
    fn count(&mut self, group: &str, name: &str, amount: i64);

    /// Returns the job's settings.
    fn settings(&self) -> &Settings;

    /// Returns the split that a map task reads, or `None` in a reduce task.
    fn split(&self) -> Option<&Split>;

    /// Returns the contents of the file passed to [`Job::side_file`](crate::Job::side_file) as
    /// `path`.
    fn side_file(&self, path: &str) -> Option<&[u8]>;
}

/// Maps each line of a split to records. Each attempt uses its own clone.
///
/// Attempts run concurrently in one process, so they share any statics.
pub trait Mapper: Clone + Sync {
    /// The output key type.
    type Key: Key + ?Sized;
    /// The output value type.
    type Value: Writable + ?Sized;

    /// Runs before the split's first line.
    fn setup(&mut self, _context: &mut impl Context<Self::Key, Self::Value>) -> TaskResult {
        Ok(())
    }

    /// Runs for each line, in order.
    fn map(&mut self, line: Line, context: &mut impl Context<Self::Key, Self::Value>)
    -> TaskResult;

    /// Runs after the split's last line.
    fn cleanup(&mut self, _context: &mut impl Context<Self::Key, Self::Value>) -> TaskResult {
        Ok(())
    }
}

/// Reduces each key and its values to output records. Each attempt uses its own clone.
pub trait Reducer<K: ?Sized, V: Writable + ?Sized>: Clone + Send + Sync {
    /// The output key type.
    type Key: Writable + ?Sized;
    /// The output value type.
    type Value: Writable + ?Sized;

    /// Whether [`reduce`](Self::reduce) keeps no state between keys, in fields, statics or external
    /// storage.
    ///
    /// Clones made after `setup` then reduce a task's keys concurrently on the idle cores, and the
    /// output is the same. By default one thread reduces a task's keys, in order.
    const KEYS_ARE_INDEPENDENT: bool = false;

    /// Runs before the task's first key.
    fn setup(&mut self, _context: &mut impl Context<Self::Key, Self::Value>) -> TaskResult {
        Ok(())
    }

    /// Runs once for each key, in key order.
    fn reduce(
        &mut self,
        key: &K,
        values: Values<V>,
        context: &mut impl Context<Self::Key, Self::Value>,
    ) -> TaskResult;

    /// Runs after the task's last key.
    fn cleanup(&mut self, _context: &mut impl Context<Self::Key, Self::Value>) -> TaskResult {
        Ok(())
    }
}

/// An iterator over one key's values, ordered by map task and then by emission.
pub struct Values<'a, 'runs, V: ?Sized> {
    group: Group<'a, 'runs>,
    value_type: PhantomData<fn(&V)>,
}

impl<'a, 'runs, V: Writable + ?Sized> Values<'a, 'runs, V> {
    #[inline]
    pub(crate) fn new(group: Group<'a, 'runs>) -> Self {
        Self { group, value_type: PhantomData }
    }

    /// Returns the next value, borrowed until the next call. Unlike `next`, this never copies text.
    #[inline]
    pub fn next_borrowed(&mut self) -> Option<Cow<'_, V>> {
        self.group.next_value().map(V::decode)
    }

    /// Returns the next value with its own key, which can differ within a group under
    /// [`Job::grouping`](crate::Job::grouping).
    #[inline]
    pub fn next_with_key<K: Writable + ?Sized>(&mut self) -> Option<(Cow<'_, K>, Cow<'_, V>)> {
        self.group.next_record().map(|(key, value)| (K::decode(key), V::decode(value)))
    }
}

impl<V: Writable + ?Sized> Iterator for Values<'_, '_, V> {
    type Item = V::Owned;

    #[inline(always)]
    fn next(&mut self) -> Option<V::Owned> {
        self.next_borrowed().map(Cow::into_owned)
    }
}

/// The default reducer: writes every record unchanged, so the output is the sorted map output.
#[derive(Clone, Copy, Debug)]
pub struct Identity;

impl<K: Writable + ?Sized, V: Writable + ?Sized> Reducer<K, V> for Identity {
    type Key = K;
    type Value = V;

    const KEYS_ARE_INDEPENDENT: bool = true;

    fn reduce(
        &mut self,
        _: &K,
        mut values: Values<V>,
        context: &mut impl Context<K, V>,
    ) -> TaskResult {
        while let Some((key, value)) = values.next_with_key::<K>() {
            context.emit(&key, &value);
        }
        Ok(())
    }
}
