//! The interface between the driver and a job's code, and the context of an attempt.

use std::io::{self, Write};

use mini_dfs_client::{CreateOptions, Datanode};
use mini_dfs_history::{Counter, Counters};
use mini_dfs_protocol::lock;
use mini_dfs_scheduler::{TaskId, TaskKind};

use super::committer::OutputCommitter;
use super::error::JobError;
use super::staged_job::StagedJob;
use crate::input::MapInput;
use crate::shuffle::{GroupingComparator, Segment};
use crate::task::input::SplitReader;
use crate::task::reduce::ReduceAttempt;
use crate::task::{Monitor, Result, TaskError};

/// The parameters of one attempt.
pub struct AttemptContext<'a> {
    pub job: &'a StagedJob<'a>,
    pub id: String,
    pub task: TaskId,
    /// The datanode that is preferred for the attempt's reads and for its first written replicas.
    pub host: Option<&'a Datanode>,
    pub committer: &'a OutputCommitter<'a>,
    pub monitor: &'a Monitor,
}

/// The output of a successful attempt.
pub struct AttemptOutput {
    pub counters: Counters,
    /// A map's segments for the reducers, or `None` if the attempt wrote a part file.
    pub segments: Option<Vec<Segment>>,
}

/// Runs the attempts of a typed or a streaming job.
pub trait TaskCode: Sync {
    /// Runs once, before any attempt.
    fn prepare(&mut self, job: &StagedJob) -> Result<(), JobError>;

    /// Whether attempts may write to their [`OutputCommitter::get_side_effect_directory`].
    fn has_side_effect_files(&self) -> bool {
        false
    }

    fn run_map(&self, context: AttemptContext) -> Result<AttemptOutput>;

    fn run_reduce(&self, context: AttemptContext, segments: Vec<Segment>) -> Result<AttemptOutput>;
}

impl<'a> AttemptContext<'a> {
    /// Returns the input of a map attempt, or `None` for a reduce attempt.
    pub fn get_map_input(&self) -> Option<&'a MapInput> {
        (self.task.kind == TaskKind::Map).then(|| &self.job.maps[self.task.index as usize])
    }

    /// Opens the split of a map attempt.
    pub fn open_split(&self) -> SplitReader<'a> {
        let StagedJob { client, config, maps, .. } = self.job;
        let input = &maps[self.task.index as usize];
        let Self { host, monitor, .. } = *self;
        SplitReader { input, client, host, config, monitor, max_records: u64::MAX }
    }

    pub fn open_partition(
        &self,
        segments: Vec<Segment>,
        grouping: Option<&'a GroupingComparator>,
    ) -> ReduceAttempt<'a> {
        let StagedJob { config, budget, .. } = self.job;
        // All maps have finished, so free their sort buffers for the reducers.
        lock(&self.job.idle_buffers).clear();
        let thread_count = (config.memory.thread_count / config.reducer_count as usize).max(1);
        ReduceAttempt { segments, grouping, thread_count, budget, config, monitor: self.monitor }
    }

    pub fn write_part(
        &self,
        write_records: impl FnOnce(&mut (dyn Write + Send)) -> Result<Counters>,
    ) -> Result<AttemptOutput> {
        let config = &self.job.config;
        let options = CreateOptions {
            favored_datanodes: Vec::from_iter(self.host.cloned()),
            replication: config.output.replication,
            ..CreateOptions::default()
        };
        let file = self.committer.create_part(&self.id, &options).map_err(TaskError::Output)?;
        let mut writer = CountingWriter { file, bytes: 0 };
        let mut counters = match config.output.codec {
            Some(codec) => {
                codec.compress(&mut writer, write_records)?.map_err(TaskError::Output)?
            }
            None => write_records(&mut writer)?,
        };
        writer.file.close().map_err(|error| TaskError::Output(error.into()))?;
        counters.add(Counter::BytesWritten, writer.bytes);
        Ok(AttemptOutput { counters, segments: None })
    }
}

struct CountingWriter<W> {
    file: W,
    bytes: u64,
}

impl<W: Write> Write for CountingWriter<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file.write(bytes).inspect(|&byte_count| self.bytes += byte_count as u64)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}
