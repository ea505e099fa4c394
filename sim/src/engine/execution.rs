//! Runs attempts: a reduce's shuffle fetches, the processing of every attempt, and its completion.
//!
//! An attempt reads, computes and writes concurrently, at the rate of the slowest of the three. A
//! map reads its block from the nearest replica; a reduce reads its fetched segments from its own
//! disk. Map output goes to the local disk, and a job's output through a replication pipeline.

use mini_dfs_scheduler::placement::{Request, choose_targets};
use mini_dfs_scheduler::{AttemptId, HostId, JobId, TaskId, TaskKind};
use rand::RngExt;

use super::attempt::{Fetches, Owner, Stage, Work};
use super::network::{Hop, TransferId, TransferResult, scale_bytes};
use super::shuffle::Segment;
use super::state::Engine;
use crate::records::AttemptStatus;

/// The number of concurrent fetches per reduce: `mapreduce.reduce.shuffle.parallelcopies`.
const PARALLEL_COPIES: usize = 5;

/// The compute time of a map whose recorded run time is no longer than `tasks.startup`.
const MIN_COMPUTE_S: f64 = 1e-6;

impl Engine<'_> {
    /// Continues the activity of a transfer that finished or was interrupted by a failure.
    pub fn handle_transfer_end(&mut self, transfer: TransferResult<Owner>) {
        let TransferResult { id, owner, bytes } = transfer;
        match owner {
            Owner::Task(attempt) => {
                self.record_work(attempt, bytes);
                self.continue_work(attempt);
            }
            Owner::Fetch(attempt, segment) => self.finish_fetch(attempt, segment, id, bytes),
            Owner::Replication { block, source, target } => {
                self.finish_replication(block, source, target, bytes);
            }
        }
    }

    /// Ends the startup stage of attempt `id`, unless it was halted or killed meanwhile.
    pub fn finish_startup(&mut self, id: AttemptId) {
        if self.attempts.get(&id).is_some_and(|attempt| matches!(attempt.stage, Stage::Starting)) {
            match id.task.kind {
                TaskKind::Map => self.start_work(id),
                TaskKind::Reduce => self.start_fetching(id),
            }
        }
    }

    /// Reports the success or failure of attempt `id` to the scheduler, and applies the response.
    fn report_attempt(&mut self, id: AttemptId, status: AttemptStatus) {
        let is_success = status == AttemptStatus::Succeeded;
        let completion = if is_success {
            self.scheduler.report_success(self.now, id)
        } else {
            self.scheduler.report_failure(id)
        };
        let launch = self.remove_attempt(id, status);
        for other in completion.to_kill {
            self.remove_attempt(other.attempt, AttemptStatus::Killed);
        }
        let TaskId { job, kind, index } = id.task;
        if is_success && kind == TaskKind::Map {
            let map = &mut self.get_job(job).maps[index as usize];
            let is_rerun = std::mem::replace(&mut map.success_locality, launch.locality).is_some();
            self.publish_map_output(job, index, launch.host, is_rerun);
        }
        if let Some(job_status) = completion.job_status {
            self.end_job(job, job_status);
        }
        if self.scenario.cluster.heartbeat_on_finish && self.heartbeats.is_some() {
            self.out_of_band.push_back(launch.host);
        }
    }

    fn start_work(&mut self, id: AttemptId) {
        let TaskId { job: job_id, kind, index } = id.task;
        let (job, tasks) = (&self.workload.jobs[job_id.index()], &self.scenario.tasks);
        let (write_bytes, rate, run_s) = match kind {
            TaskKind::Map => {
                let output = self.get_job(job_id).maps[index as usize].output.clone();
                let run_s = self.inputs[job_id.index()][index as usize].run_s;
                (output.end - output.start, tasks.map_rate, run_s)
            }
            TaskKind::Reduce => {
                let get_offset = |reduce: u32| {
                    scale_bytes(job.output_bytes, reduce.into(), job.reduce_count.into())
                };
                (get_offset(index + 1) - get_offset(index), tasks.reduce_rate, None)
            }
        };
        let attempt = self.get_attempt(id);
        let total = attempt.input_bytes.max(write_bytes).max(1);
        let recorded_s = run_s.map(|run_s| (run_s - tasks.startup.0).max(MIN_COMPUTE_S));
        let bytes_per_s = recorded_s.map_or(rate.0, |time_s| total as f64 / time_s) * attempt.speed;
        attempt.compute_s = total as f64 / bytes_per_s;
        let to_offset = |fraction| ((fraction * total as f64) as u64).clamp(1, total);
        attempt.stage = Stage::Processing(Work {
            read_bytes: attempt.input_bytes,
            write_bytes,
            is_job_output: kind == TaskKind::Reduce || job.reduce_count == 0,
            total_bytes: total,
            processed_bytes: 0,
            stop_at: attempt.fails_at.map_or(total, to_offset),
            bytes_per_s,
            transfer: None,
        });
        self.continue_work(id);
    }

    /// Starts the next transfer of attempt `id`, or ends the attempt.
    fn continue_work(&mut self, id: AttemptId) {
        let source = self.choose_source(id);
        let attempt = self.attempts.get_mut(&id).expect("the attempt is running");
        let work = attempt.stage.as_work().expect("the attempt is processing");
        if work.processed_bytes == work.total_bytes && attempt.fails_at.is_none() {
            return self.report_attempt(id, AttemptStatus::Succeeded);
        }
        let Some(source) = source.filter(|_| work.processed_bytes < work.stop_at) else {
            return self.report_attempt(id, AttemptStatus::Failed);
        };

        let (host, storage) = (attempt.launch.host, &self.scenario.storage);
        let step_bytes = work.get_step_size(storage.block_size.0);
        let (read_bytes, written_bytes) = work.get_io_bytes(step_bytes);
        let mut pipeline = Vec::new();
        if work.is_job_output && written_bytes > 0 {
            let replication = storage.output_replication.unwrap_or(storage.replication).into();
            let request = Request { replication, writer: Some(host), ..Request::default() };
            let is_live = |host| self.hosts.is_live(host);
            pipeline = choose_targets(self.topology, request, is_live, &mut attempt.rng);
        }
        let targets = if work.is_job_output { &pipeline[..] } else { std::slice::from_ref(&host) };
        let hops = std::iter::once(&host).chain(targets).zip(targets);
        let read_hops = [Hop::Disk(source), Hop::Network(source, host)];
        let write_hops: Vec<Hop>;
        let streams = if source == host && pipeline.len() <= 1 {
            // Only one disk is used, so one stream suffices. A stream needs at least one byte.
            [((read_bytes + written_bytes).max(1), &read_hops[..]), (0, &[])]
        } else {
            write_hops =
                hops.flat_map(|(&from, &to)| [Hop::Network(from, to), Hop::Disk(to)]).collect();
            [(read_bytes, &read_hops[..]), (written_bytes, &write_hops)]
        };
        let transfer =
            self.network.start_transfer(Owner::Task(id), step_bytes, work.bytes_per_s, streams);
        work.transfer = Some((transfer, pipeline.len() as u64));
    }

    /// Chooses the host to read from: for a map, a random host among the nearest live replicas.
    fn choose_source(&mut self, id: AttemptId) -> Option<HostId> {
        let attempt = self.attempts.get_mut(&id)?;
        let host = attempt.launch.host;
        if id.task.kind == TaskKind::Reduce || attempt.input_bytes == 0 {
            return Some(host);
        }
        let replicas = &self.inputs[id.task.job.index()][id.task.index as usize].replicas;
        let live_replicas = replicas.iter().copied().filter(|&host| self.hosts.is_live(host));
        live_replicas.min_by_key(|&replica| {
            (self.topology.get_locality(host, &[replica]), attempt.rng.random::<u32>())
        })
    }

    fn start_fetching(&mut self, id: AttemptId) {
        let partition = &mut self.get_job(id.task.job).shuffle.partitions[id.task.index as usize];
        partition.fetching_attempts.push(id);
        let ready_segments = partition.segments.clone();
        self.get_attempt(id).stage =
            Stage::Fetching(Fetches { ready_segments, ..Fetches::default() });
        self.schedule_fetches(id);
    }

    /// Makes the output of a finished `map` available to the reduces.
    fn publish_map_output(&mut self, job: JobId, map: u32, host: HostId, is_rerun: bool) {
        let running_job = self.get_job(job);
        if running_job.shuffle.partitions.is_empty() {
            return;
        }
        running_job.maps[map as usize].output_host = Some(host);
        if is_rerun {
            for id in running_job.shuffle.list_fetching_attempts() {
                let Fetches { ready_segments, unreachable_segments, .. } = self.get_fetches(id);
                ready_segments
                    .extend(unreachable_segments.extract_if(.., |segment| segment.map == map));
                self.schedule_fetches(id);
            }
            return;
        }
        let output = running_job.maps[map as usize].output.clone();
        for (reduce, bytes) in running_job.shuffle.partition_output(output) {
            let partition = &mut self.get_job(job).shuffle.partitions[reduce];
            partition.segments.push(Segment { map, bytes });
            for id in partition.fetching_attempts.clone() {
                self.get_fetches(id).ready_segments.push(Segment { map, bytes });
                self.schedule_fetches(id);
            }
        }
        let shuffle = &mut self.get_job(job).shuffle;
        shuffle.remaining_maps -= 1;
        if shuffle.remaining_maps == 0 {
            shuffle.list_fetching_attempts().into_iter().for_each(|id| self.schedule_fetches(id));
        }
    }

    /// Handles a fetch that finished, or that was interrupted because its source stopped.
    fn finish_fetch(&mut self, id: AttemptId, segment: Segment, transfer: TransferId, bytes: u64) {
        self.result.totals.shuffle_bytes += bytes;
        let fetches = self.get_fetches(id);
        fetches.transfers.retain(|&other| other != transfer);
        fetches.fetched_bytes += bytes;
        if bytes < segment.bytes {
            fetches.ready_segments.push(Segment { bytes: segment.bytes - bytes, ..segment });
        }
        self.schedule_fetches(id);
    }

    fn get_fetches(&mut self, id: AttemptId) -> &mut Fetches {
        self.get_attempt(id).stage.as_fetches().expect("the attempt is fetching")
    }

    /// Starts fetches in random order, as Hadoop does. Starts processing once all are complete.
    fn schedule_fetches(&mut self, id: AttemptId) {
        let job = self.jobs[id.task.job.index()].as_mut().expect("the job is running");
        let attempt = self.attempts.get_mut(&id).expect("the attempt is running");
        let fetches = attempt.stage.as_fetches().expect("the attempt is fetching");
        let host = attempt.launch.host;
        while fetches.transfers.len() < PARALLEL_COPIES && !fetches.ready_segments.is_empty() {
            let index = attempt.rng.random_range(0..fetches.ready_segments.len());
            let segment = fetches.ready_segments.swap_remove(index);
            let source = job.maps[segment.map as usize].output_host;
            let Some(source) = source.filter(|&host| self.hosts.is_live(host)) else {
                fetches.unreachable_segments.push(segment);
                continue;
            };
            let owner = Owner::Fetch(id, segment);
            fetches.transfers.push(self.network.start_copy(owner, segment.bytes, source, host));
        }
        let is_drained = fetches.transfers.is_empty() && fetches.unreachable_segments.is_empty();
        if is_drained && job.shuffle.remaining_maps == 0 {
            job.shuffle.stop_fetching(id);
            attempt.input_bytes = fetches.fetched_bytes;
            self.start_work(id);
        }
    }
}
