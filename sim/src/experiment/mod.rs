//! An experiment: one run for each combination of sweep point, policy and seed.
//!
//! [`ScenarioFile`] reads it from TOML, and [`Experiment::run`] executes it on all cores.

mod file;
mod run;
mod sweep;
mod tree;

pub use file::{LoadError, ScenarioFile};
use mini_dfs_scheduler::policy::Policy;
pub use run::{RunError, RunOptions};

use crate::point::Point;
use crate::scenario::Scenario;

/// The maximum number of runs per policy: sweep points multiplied by seeds.
const MAX_RUNS: usize = 100_000;

macro_rules! built_in {
    ($($name:literal),*) => {
        [$(($name, include_str!(concat!("../../scenarios/", $name, ".toml")))),*]
    };
}

/// The built-in scenarios: each one's name and TOML text.
pub const BUILT_IN_SCENARIOS: [(&str, &str); 7] = built_in![
    "default",
    "delay-by-job-size",
    "sticky-slots",
    "replication",
    "network-speed",
    "stragglers",
    "rack-loss"
];

type PolicyFactory = Box<dyn Fn(&Scenario) -> Box<dyn Policy> + Send + Sync>;

/// The points, policies and seeds to run.
pub struct Experiment {
    /// The title of the reports.
    pub title: String,
    /// The introduction in the HTML report.
    pub description: String,
    /// The policies to compare, by name. The first is the baseline.
    pub policies: Vec<String>,
    /// The seeds. For one seed, every policy and point gets the same arrivals and placement.
    pub seeds: Vec<u64>,
    /// The keys of the swept settings.
    pub axes: Vec<String>,
    /// One point per combination of swept values; a single point if nothing is swept.
    pub points: Vec<Point>,
    custom_policies: Vec<(String, PolicyFactory)>,
}

impl Experiment {
    /// Adds a custom policy to the comparison. `factory` is called once per run.
    pub fn add_policy<P: Policy + 'static>(
        &mut self,
        name: &str,
        factory: impl Fn(&Scenario) -> P + Send + Sync + 'static,
    ) -> &mut Self {
        if !self.policies.iter().any(|listed_name| listed_name == name) {
            self.policies.push(name.to_owned());
        }
        let factory: PolicyFactory = Box::new(move |scenario| Box::new(factory(scenario)));
        self.custom_policies.push((name.to_owned(), factory));
        self
    }
}
