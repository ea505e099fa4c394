//! A deterministic simulation of a cluster on one thread, which checks that no acknowledged byte is
//! lost.
//!
//! The namenode's state, edit log and images, the datanodes' stores, and both sides of the write
//! pipeline (`DataStreamer` and `BlockReceiver`) are the product's code. Each machine has a
//! [`FakeDisk`](mini_dfs_disk::fake::FakeDisk). This crate replaces only I/O and threads: `socket`
//! is the network, `writer` and `receiver` execute the actions of the pipeline's state machines,
//! `pipeline` schedules them, and `session` simulates the datanodes' other threads. `workload`
//! generates the operations, and `model` checks their results.
//!
//! Every choice comes from the seed, so a [`Run`] is reproducible.

mod cluster;
mod datanode;
mod fault_injector;
mod full_disk;
mod machine;
mod model;
mod namenode;
mod pipeline;
mod receiver;
mod run;
mod session;
mod simulation;
mod socket;
#[cfg(test)]
mod tests;
mod workload;
mod writer;

use std::collections::BTreeSet;
use std::fmt;
use std::panic::catch_unwind;

use mini_dfs_disk::fake::SyncSite;
use typed_arena::Arena;

use crate::model::DataLoss;
pub use crate::run::{Coverage, PipelineKind, PowerCut, Run, Summary};
use crate::simulation::Simulation;

/// A failed check, or a panic in the code under test.
#[derive(Debug)]
pub struct Failure {
    run: Run,
    cause: String,
    /// A file or a replica is shorter than its acknowledged length.
    pub is_data_loss: bool,
}

impl fmt::Display for Failure {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { run: Run { seed, power_cut, .. }, cause, .. } = self;
        write!(
            formatter,
            "seed {seed}: {cause}\nReplay: cargo run --example crash -p mini-dfs-crash -- replay {seed}"
        )?;
        power_cut.map_or(Ok(()), |cut| write!(formatter, " {} {}", cut.disk_index, cut.step))
    }
}

impl Run {
    /// Runs the simulation to its end.
    pub fn execute(self) -> Result<Summary, Failure> {
        catch_unwind(|| Simulation::new(self, &Arena::new()).run_workload()).map_err(|panic| {
            let data_loss = panic.downcast_ref::<DataLoss>().map(|loss| &loss.0);
            let message = data_loss.or(panic.downcast_ref::<String>()).map(String::as_str);
            let cause =
                message.or(panic.downcast_ref::<&str>().copied()).unwrap_or("unknown panic");
            Failure { run: self, cause: cause.to_owned(), is_data_loss: data_loss.is_some() }
        })
    }
}

/// Returns the source locations of the syncs that the simulation reaches.
pub fn collect_sync_sites() -> Result<BTreeSet<SyncSite>, Failure> {
    let summaries: Vec<_> =
        (0..40).map(|seed| Run::from_seed(seed).execute()).collect::<Result<_, _>>()?;
    Ok(summaries.into_iter().flat_map(|summary| summary.sync_sites).collect())
}

/// Returns whether `seed` fails if the sync at `site` is omitted.
pub fn fails_without_sync(seed: u64, site: SyncSite) -> bool {
    Run { omitted_sync: Some(site), ..Run::from_seed(seed) }.execute().is_err()
}

/// Runs `seed` once for each step of each disk, with a power cut at that step. Returns the run
/// count.
pub fn sweep_power_cuts(seed: u64) -> Result<u64, Failure> {
    let Summary { step_counts, .. } = Run::from_seed(seed).execute()?;
    for (disk_index, &step_count) in step_counts.iter().enumerate() {
        for step in 0..step_count {
            Run { power_cut: Some(PowerCut { disk_index, step }), ..Run::from_seed(seed) }
                .execute()?;
        }
    }
    Ok(step_counts.iter().sum())
}
