//! The implementation of [`Context`] that is passed to user code.

use std::io::Write;

use mini_dfs_config::Settings;
use mini_dfs_history::{Counters, Split};

use super::error::TaskError;
use crate::api::{Context, TaskResult};
use crate::combiner::Combiner;
use crate::config::JobConfig;
use crate::output::RecordWriter;
use crate::shuffle::Collector;
use crate::writable::Writable;

/// Receives emitted records. `emit` returns no `Result`, which keeps user code short, so an error
/// is deferred until `check_error`.
pub trait Sink<K: ?Sized, V: ?Sized> {
    fn emit_record(&mut self, key: &K, value: &V);

    fn check_error(&mut self) -> Result<(), TaskError>;
}

impl<K: Writable + ?Sized, V: Writable + ?Sized, C: Combiner<K, V>> Sink<K, V>
    for Collector<'_, K, V, C>
{
    #[inline(always)]
    fn emit_record(&mut self, key: &K, value: &V) {
        self.collect(key, value);
    }

    #[inline]
    fn check_error(&mut self) -> Result<(), TaskError> {
        Ok(self.take_error()?)
    }
}

impl<K: Writable + ?Sized, V: Writable + ?Sized, W: Write> Sink<K, V>
    for RecordWriter<'_, K, V, W>
{
    #[inline(always)]
    fn emit_record(&mut self, key: &K, value: &V) {
        self.write(key, value);
    }

    #[inline]
    fn check_error(&mut self) -> Result<(), TaskError> {
        self.take_error().map_err(TaskError::Output)
    }
}

pub struct TaskContext<'a, S> {
    pub sink: S,
    pub counters: Counters,
    config: &'a JobConfig,
    pub split: Option<&'a Split>,
    has_too_many_counters: bool,
}

impl<'a, S> TaskContext<'a, S> {
    pub fn new(sink: S, config: &'a JobConfig, split: Option<&'a Split>) -> Self {
        Self { sink, counters: Counters::default(), config, split, has_too_many_counters: false }
    }

    /// Runs `user_code`. Fails if it fails, exceeds the counter limit, or causes an error in
    /// `sink`.
    #[inline(always)]
    pub fn run_user_code<K: ?Sized, V: ?Sized>(
        &mut self,
        user_code: impl FnOnce(&mut Self) -> TaskResult,
    ) -> Result<(), TaskError>
    where
        S: Sink<K, V>,
    {
        user_code(self).map_err(TaskError::UserCode)?;
        if self.has_too_many_counters {
            return Err(TaskError::TooManyCounters(self.config.max_counters));
        }
        self.sink.check_error()
    }
}

impl<K: ?Sized, V: ?Sized, S: Sink<K, V>> Context<K, V> for TaskContext<'_, S> {
    #[inline(always)]
    fn emit(&mut self, key: &K, value: &V) {
        self.sink.emit_record(key, value);
    }

    fn count(&mut self, group: &str, name: &str, amount: i64) {
        if self.counters.add_custom(group, name, amount) {
            self.has_too_many_counters = self.counters.count_custom() > self.config.max_counters;
        }
    }

    fn settings(&self) -> &Settings {
        &self.config.settings
    }

    fn split(&self) -> Option<&Split> {
        self.split
    }

    fn side_file(&self, path: &str) -> Option<&[u8]> {
        self.config.side_files.get(path).map(|contents| contents.as_slice())
    }
}
