//! A custom scheduling policy, compared with two built-in policies in the simulator.
//!
//! `cargo run --release --example custom_policy`
//!
//! The same policy can schedule real jobs: `job.policy(Box::new(LocalWhileYoung { timeout }))`.

use std::error::Error;
use std::time::Duration;

use mini_dfs::mapreduce::scheduler::{Locality, Policy, Round};
use mini_dfs::sim::{RunOptions, ScenarioFile};

/// Assigns a job only node-local slots until `timeout` after submission, then the nearest free
/// slot.
struct LocalWhileYoung {
    timeout: Duration,
}

impl Policy for LocalWhileYoung {
    fn assign(&mut self, round: &mut Round<'_>) {
        while let Some(job) = round.next_job() {
            let deadline = round.submitted(job) + self.timeout;
            let is_before_deadline = round.now() < deadline;
            let max_locality =
                if is_before_deadline { Locality::NodeLocal } else { Locality::OffRack };
            match round.nearest(job, max_locality) {
                Some(choice) => round.launch(choice),
                None => {
                    round.wake_at(deadline);
                    round.pass(job);
                }
            }
        }
    }
}

const SCENARIO: &str = r#"
title = "A policy of my own"
policies = ["locality-first", "delay"]
seeds = 3
cluster.nodes = 40
workload.jobs = [{ maps = 10, count = 50, every = "1s" }]
"#;

fn main() -> Result<(), Box<dyn Error>> {
    let mut experiment = ScenarioFile::new("example", SCENARIO).experiment()?;
    let timeout = Duration::from_secs(2);
    experiment.add_policy("local-while-young", move |_scenario| LocalWhileYoung { timeout });
    print!("{}", experiment.run(RunOptions::default())?.table());
    Ok(())
}
