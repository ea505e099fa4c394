//! A simulator for locality scheduling, on the product's own placement, split and scheduler code.
//!
//! A [`ScenarioFile`] is expanded into an [`Experiment`]. Each run passes a workload and a policy
//! to the discrete-event engine, which uses the flow solver for I/O. [`report`] aggregates the
//! runs.
//!
//! ```
//! use mini_dfs_sim::{RunOptions, ScenarioFile};
//!
//! let mut file = ScenarioFile::new("example", "workload.jobs = [{ maps = 40 }]");
//! let mut experiment = file.set("cluster.nodes", "10").experiment()?;
//! experiment.policies = vec!["delay".into()];
//! experiment.add_policy("custom", |_scenario| mini_dfs_scheduler::policy::Random);
//! let results = experiment.run(RunOptions::default())?;
//! assert_eq!(results.groups[1].runs[0].all.maps, 40);
//! println!("{}", results.table());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod engine;
mod experiment;
// `flow` is public only for the comparison with SimGrid.
#[doc(hidden)]
pub mod flow;
mod point;
mod records;
pub mod report;
pub mod scenario;
mod seeds;
mod text;
pub mod units;
mod workload;

pub use experiment::{
    BUILT_IN_SCENARIOS, Experiment, LoadError, RunError, RunOptions, ScenarioFile,
};
pub use point::Point;
pub use report::Results;
pub use scenario::Scenario;
pub use workload::TraceError;
