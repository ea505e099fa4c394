//! Runs a range of seeds of the crash simulation, or replays one seed with its event log.

use std::process::ExitCode;

use clap::Parser;
use mini_dfs_crash::{
    Failure, PowerCut, Run, collect_sync_sites, fails_without_sync, sweep_power_cuts,
};

#[derive(Parser)]
enum Command {
    /// Run each seed from START up to END
    Search {
        start: u64,
        end: u64,
        /// For each seed divisible by SWEEP_EVERY, also inject a power loss at every disk step
        #[arg(long, default_value_t = 1000)]
        sweep_every: u64,
    },
    /// Run one seed, optionally with a power cut at STEP of DISK, and print its events
    Replay {
        seed: u64,
        #[arg(requires = "step")]
        disk: Option<usize>,
        step: Option<u64>,
    },
    /// Omit each sync in turn, and print the first seed below END that fails
    Syncs { end: u64 },
}

fn main() -> ExitCode {
    // A `Failure` includes the panic message.
    std::panic::set_hook(Box::new(|panic| tracing::error!("{panic}")));
    let failure_count = match Command::parse() {
        Command::Search { start, end, sweep_every } => {
            let mut cut_count = 0;
            let run_seed = |seed: u64| match seed.is_multiple_of(sweep_every) {
                true => sweep_power_cuts(seed).map(|count| cut_count += count).err(),
                false => Run::from_seed(seed).execute().err(),
            };
            let failure_count = print_failures((start..end).filter_map(run_seed).take(10));
            println!(
                "seeds {start} up to {end}, and {cut_count} swept power cuts: {failure_count} failures"
            );
            failure_count
        }
        Command::Syncs { end } => {
            let sites = collect_sync_sites();
            for site in sites.iter().flatten() {
                println!("{site}: {:?}", (0..end).find(|&seed| fails_without_sync(seed, site)));
            }
            print_failures(sites.err().into_iter())
        }
        Command::Replay { seed, disk, step } => {
            let subscriber = tracing_subscriber::fmt().without_time().with_target(false);
            subscriber.with_max_level(tracing::Level::DEBUG).init();
            let power_cut = disk.zip(step).map(|(disk_index, step)| PowerCut { disk_index, step });
            print_failures(Run { power_cut, ..Run::from_seed(seed) }.execute().err().into_iter())
        }
    };
    if failure_count == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

/// Returns the number of `failures`.
fn print_failures(failures: impl Iterator<Item = Failure>) -> usize {
    failures.inspect(|failure| println!("{failure}")).count()
}
