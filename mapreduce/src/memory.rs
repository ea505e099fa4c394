//! Divides `minidfs.job.memory`, the limit on a job's buffers for any input size.
//!
//! Half holds sorted runs in memory. The other half is divided among the threads, which use it
//! first for sorting and then for merging.

use mini_dfs_config::{SettingError, Settings};

use crate::shuffle::{FILE_READ_BYTES, MAX_FAN_IN, SortBuffer};

const MEMORY_KEY: &str = "minidfs.job.memory";
const MIB: usize = 1 << 20;
const DEFAULT_JOB_BYTES: usize = 512 * MIB;
/// The minimum sort buffer size. The thread count is reduced to keep each buffer this large.
const MIN_SORT_BYTES: usize = 6 * MIB;
/// The preferred sort buffer size. A larger buffer exceeds the CPU cache, so sorting it costs more
/// than merging extra runs.
const PREFERRED_SORT_BYTES: usize = 48 * MIB;
const PREFERRED_REDUCE_BUFFER_BYTES: usize = 16 * MIB;

/// The size of each of a job's buffers.
#[derive(Clone, Copy, Debug)]
pub struct MemoryPlan {
    /// The number of threads that run tasks concurrently.
    pub thread_count: usize,
    /// The total size of the runs that stay in memory.
    pub run_bytes: u64,
    pub sort_bytes: usize,
    pub hot_key_bytes: usize,
    pub merge_fan_in: usize,
    pub reduce_buffer_bytes: usize,
    pub max_line_bytes: usize,
}

impl MemoryPlan {
    pub fn new(settings: &Settings, max_threads: usize) -> Result<Self, SettingError> {
        let max_sort_mib = (SortBuffer::MAX_LIMIT_BYTES / MIB) as u64;
        let sort_mib = settings.get_unsigned("mapreduce.task.io.sort.mb", 1..=max_sort_mib)?;
        let sort_bytes = sort_mib.map(|mib| mib as usize * MIB);
        // A sort buffer is 3/4 of a thread's memory, and all threads together get half of the
        // job's.
        let min_job_bytes_per_thread = (sort_bytes.unwrap_or(MIN_SORT_BYTES) * 8).div_ceil(3);
        let job_bytes =
            match settings.get_size(MEMORY_KEY, min_job_bytes_per_thread as u64..=1 << 40)? {
                Some(bytes) => bytes as usize,
                None if sort_bytes.is_some() => {
                    DEFAULT_JOB_BYTES.max(min_job_bytes_per_thread * max_threads)
                }
                None => DEFAULT_JOB_BYTES,
            };
        let thread_count = max_threads.min(job_bytes / min_job_bytes_per_thread);
        let thread_bytes = job_bytes / 2 / thread_count;
        let fan_in =
            settings.get_unsigned("mapreduce.task.io.sort.factor", 2..=MAX_FAN_IN as u64)?;
        let default_fan_in = (thread_bytes / 2 / FILE_READ_BYTES).min(MAX_FAN_IN);
        let sort_bytes = sort_bytes.unwrap_or(PREFERRED_SORT_BYTES.min(thread_bytes / 4 * 3));
        Ok(Self {
            thread_count,
            run_bytes: job_bytes as u64 / 2,
            sort_bytes,
            hot_key_bytes: (thread_bytes - sort_bytes).min(SortBuffer::MAX_LIMIT_BYTES),
            merge_fan_in: fan_in.map_or(default_fan_in, |fan_in| fan_in as usize),
            reduce_buffer_bytes: PREFERRED_REDUCE_BUFFER_BYTES.min(thread_bytes / 2),
            max_line_bytes: job_bytes,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn build_plan(
        settings: &[(&str, &str)],
        core_count: usize,
    ) -> Result<MemoryPlan, SettingError> {
        MemoryPlan::new(&settings.iter().copied().collect(), core_count)
    }

    #[test]
    fn buffers_fit_memory_limit_for_any_core_count() {
        for (memory_mib, core_count) in
            [(16, 1), (16, 64), (100, 8), (512, 2), (512, 256), (8192, 16)]
        {
            let plan = build_plan(&[(MEMORY_KEY, &format!("{memory_mib}m"))], core_count).unwrap();
            let map_bytes = plan.sort_bytes + plan.hot_key_bytes;
            let reduce_bytes = plan.merge_fan_in * FILE_READ_BYTES + plan.reduce_buffer_bytes;
            assert!(plan.thread_count >= 1 && plan.merge_fan_in >= 2);
            assert!(
                plan.run_bytes as usize + plan.thread_count * map_bytes.max(reduce_bytes)
                    <= memory_mib * MIB
            );
        }
    }

    #[test]
    fn large_sort_buffer_raises_default_limit_but_not_explicit_limit() {
        let sort_setting = ("mapreduce.task.io.sort.mb", "1024");
        assert_eq!(
            build_plan(&[sort_setting], 4)
                .map(|plan| (plan.thread_count, plan.sort_bytes))
                .unwrap(),
            (4, 1024 * MIB)
        );
        assert_eq!(build_plan(&[sort_setting, (MEMORY_KEY, "6g")], 4).unwrap().thread_count, 2);
        assert_eq!(build_plan(&[sort_setting, (MEMORY_KEY, "1g")], 4).unwrap_err().key, MEMORY_KEY);
    }
}
