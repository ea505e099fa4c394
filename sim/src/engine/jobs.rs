//! Splits and places a job's input, submits the job, and records its result.

use mini_dfs_scheduler::placement::{Request, choose_targets};
use mini_dfs_scheduler::splits::{self, SplitLimits};
use mini_dfs_scheduler::{HostId, JobId, JobSpec, JobStatus, Split};
use rand::RngExt;

use super::network::scale_bytes;
use super::shuffle::Shuffle;
use super::state::{Block, Engine, MapState, RunningJob};
use crate::records::JobRecord;
use crate::seeds;
use crate::workload::Input;

impl Engine<'_> {
    /// Splits and places the input of `job`. The result depends only on the seed and `job`.
    pub fn place_input(&self, job: usize) -> Vec<Block> {
        let storage = &self.scenario.storage;
        let mut rng = seeds::create_rng(self.seed, "placement", job as u64);
        let mut place_block = |bytes, recorded_replicas: &[HostId], run_s| {
            let request = Request { replication: storage.replication.into(), ..Request::default() };
            let replicas = match recorded_replicas {
                [] if bytes > 0 => choose_targets(self.topology, request, |_| true, &mut rng),
                _ => recorded_replicas.to_vec(),
            };
            Block { bytes, replication: replicas.len(), replicas, run_s }
        };
        let mut blocks: Vec<Block> = match &self.workload.jobs[job].input {
            Input::File(bytes) => {
                let split_size = SplitLimits::default().compute_split_size(storage.block_size.0);
                let splits = splits::compute_splits(*bytes, split_size);
                splits.map(|split| place_block(split.end - split.start, &[], None)).collect()
            }
            Input::Splits(splits) => splits
                .iter()
                .map(|split| place_block(split.bytes, &split.replicas, split.run_s))
                .collect(),
        };
        splits::sort_largest_first(&mut blocks, |block| block.bytes);
        blocks
    }

    pub fn submit_job(&mut self, index: usize) {
        if self.inputs[index].is_empty() {
            self.inputs[index] = self.place_input(index);
        }
        let (job, blocks) = (&self.workload.jobs[index], &self.inputs[index]);
        let to_split = |block: &Block| {
            let hosts = block.replicas.iter().copied().filter(|&host| !self.hosts.is_dead(host));
            Split { bytes: block.bytes, hosts: hosts.collect() }
        };
        let splits = blocks.iter().map(to_split).collect();
        let spec = JobSpec { queue: job.queue, splits, reduces: job.reduce_count };
        self.scheduler.submit_job(self.now, spec);

        let map_output = if job.reduce_count == 0 { job.output_bytes } else { job.shuffle_bytes };
        self.result.jobs.push(JobRecord { map_count: blocks.len() as u64, ..JobRecord::default() });
        self.jobs.push(Some(Box::new(RunningJob {
            maps: divide_output(blocks, map_output),
            shuffle: Shuffle::new(job, blocks.len(), self.scenario.tasks.shuffle),
            has_launched: false,
            // The stream's name is hashed into the seed, so changing it changes the results.
            attempt_seed: seeds::create_rng(self.seed, "luck", index as u64).random(),
        })));
    }

    pub fn end_job(&mut self, id: JobId, status: JobStatus) {
        let job = self.jobs[id.index()].take().expect("the job is running");
        let record = &mut self.result.jobs[id.index()];
        record.finish_s = self.network.now_s();
        record.is_failed = status == JobStatus::Failed;
        for (map, block) in job.maps.iter().zip(&self.inputs[id.index()]) {
            if let Some(locality) = map.success_locality {
                record.maps_by_locality[locality as usize] += 1;
                record.bytes_by_locality[locality as usize] += block.bytes;
            }
        }
        if !self.keeps_all_inputs() {
            self.inputs[id.index()] = Vec::new();
        }
        self.unfinished_jobs -= 1;
    }
}

/// Divides `bytes` among the maps in proportion to their input, or equally if there is no input.
fn divide_output(blocks: &[Block], bytes: u64) -> Vec<MapState> {
    let has_input = blocks.iter().any(|block| block.bytes > 0);
    let get_weight = |block: &Block| if has_input { block.bytes } else { 1 };
    let total_weight = blocks.iter().map(get_weight).sum();
    let (mut cumulative_weight, mut end) = (0, 0);
    let create_map = |block| {
        let start = end;
        cumulative_weight += get_weight(block);
        end = scale_bytes(bytes, cumulative_weight, total_weight);
        MapState { output: start..end, ..MapState::default() }
    };
    blocks.iter().map(create_map).collect()
}
