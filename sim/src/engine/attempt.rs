//! The state of a running task attempt, and the owners of network transfers.

use mini_dfs_scheduler::{AttemptId, HostId, Launch, TaskKind};
use rand::rngs::Xoshiro256PlusPlus;

use super::network::{Network, TransferId, scale_bytes};
use super::shuffle::Segment;

/// A job's index in the workload, and a block's index in that job's input.
pub(super) type BlockId = (u32, u32);

/// The activity that started a transfer, and that continues when it ends.
#[derive(Clone, Copy, Debug)]
pub(super) enum Owner {
    Task(AttemptId),
    Fetch(AttemptId, Segment),
    Replication { block: BlockId, source: HostId, target: HostId },
}

/// The shuffle's fraction of a reduce's progress: the first third, as in Hadoop.
const SHUFFLE_PROGRESS: f64 = 1.0 / 3.0;

#[derive(Debug)]
pub(super) enum Stage {
    Starting,
    Fetching(Fetches),
    Processing(Work),
    /// The attempt makes no progress, for example because its host stopped and is not yet dead.
    Halted {
        progress: f64,
    },
}

impl Stage {
    pub fn as_fetches(&mut self) -> Option<&mut Fetches> {
        if let Self::Fetching(fetches) = self { Some(fetches) } else { None }
    }

    pub fn as_work(&mut self) -> Option<&mut Work> {
        if let Self::Processing(work) = self { Some(work) } else { None }
    }
}

#[derive(Debug)]
pub(super) struct Attempt {
    pub launch: Launch,
    pub stage: Stage,
    pub input_bytes: u64,
    /// The relative compute speed; 1 is nominal.
    pub speed: f64,
    /// The fraction of its work after which the attempt fails; `None` if no fault is injected.
    pub fails_at: Option<f64>,
    pub rng: Xoshiro256PlusPlus,
    /// The compute time; 0 until processing starts.
    pub compute_s: f64,
    pub start_s: f64,
}

impl Attempt {
    /// Returns the progress to report to the scheduler, from 0 to 1.
    pub fn get_progress(&self, network: &Network<Owner>) -> f64 {
        match (&self.stage, self.launch.attempt.task.kind) {
            (Stage::Starting, _) => 0.0,
            (Stage::Halted { progress }, _) => *progress,
            (Stage::Fetching(fetches), _) => {
                let in_progress: u64 =
                    fetches.transfers.iter().map(|&id| network.get_progress_bytes(id)).sum();
                let fraction =
                    (fetches.fetched_bytes + in_progress) as f64 / self.input_bytes as f64;
                SHUFFLE_PROGRESS * fraction.min(1.0)
            }
            (Stage::Processing(work), TaskKind::Map) => work.get_progress(network),
            (Stage::Processing(work), TaskKind::Reduce) => {
                SHUFFLE_PROGRESS + (1.0 - SHUFFLE_PROGRESS) * work.get_progress(network)
            }
        }
    }
}

/// The shuffle state of a reduce attempt.
#[derive(Debug, Default)]
pub(super) struct Fetches {
    pub transfers: Vec<TransferId>,
    pub fetched_bytes: u64,
    pub ready_segments: Vec<Segment>,
    /// Segments on stopped hosts. They are fetched after their map is rerun.
    pub unreachable_segments: Vec<Segment>,
}

/// The maximum number of pipelines per attempt. One per block, as in HDFS, would only add events.
const MAX_PIPELINES: u64 = 8;

/// An attempt's processing, measured in bytes of input or of output, whichever is larger.
#[derive(Debug)]
pub(super) struct Work {
    pub read_bytes: u64,
    pub write_bytes: u64,
    /// Whether the attempt writes job output rather than map output.
    pub is_job_output: bool,
    pub total_bytes: u64,
    pub processed_bytes: u64,
    /// The end offset: `total_bytes`, or the failure offset. Positive, so the work is never empty.
    pub stop_at: u64,
    pub bytes_per_s: f64,
    /// The running transfer, and the number of output replicas that it writes.
    pub transfer: Option<(TransferId, u64)>,
}

impl Work {
    fn get_progress(&self, network: &Network<Owner>) -> f64 {
        let in_progress = self.transfer.map_or(0, |(id, _)| network.get_progress_bytes(id));
        (self.processed_bytes + in_progress) as f64 / self.total_bytes as f64
    }

    /// Returns the bytes read and written by the next `step_bytes` of the work.
    pub fn get_io_bytes(&self, step_bytes: u64) -> (u64, u64) {
        let (start, end, total_bytes) =
            (self.processed_bytes, self.processed_bytes + step_bytes, self.total_bytes);
        let prorate_bytes =
            |bytes| scale_bytes(bytes, end, total_bytes) - scale_bytes(bytes, start, total_bytes);
        (prorate_bytes(self.read_bytes), prorate_bytes(self.write_bytes))
    }

    /// Returns the amount of work to do before choosing a new pipeline.
    pub fn get_step_size(&self, block_size: u64) -> u64 {
        let blocks = if self.is_job_output { self.write_bytes.div_ceil(block_size) } else { 1 };
        self.total_bytes
            .div_ceil(blocks.clamp(1, MAX_PIPELINES))
            .min(self.stop_at - self.processed_bytes)
    }
}
