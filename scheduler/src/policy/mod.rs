//! Scheduling policies: which map runs on which host, and when to wait for data locality.
//!
//! A policy implements [`Policy::assign`]. The built-in policies use only the public API.

mod delay;
mod greedy;
mod interface;
mod matching;
mod spark;
mod yarn;

use std::time::Duration;

pub use delay::{Delay, Wait};
pub use greedy::{LocalityFirst, Random};
pub use interface::Policy;
pub use matching::Matching;
pub use spark::Spark;
pub use yarn::YarnCapacity;

/// The name of the default policy.
pub const DEFAULT: &str = "locality-first";

/// The default wait of `delay` and `spark` at each locality level.
pub const DEFAULT_WAIT: Duration = Duration::from_secs(3);

/// The names that [`create_policy`] accepts.
pub const NAMES: [&str; 6] = ["random", DEFAULT, "delay", "yarn-capacity", "spark", "matching"];

/// The settings of the built-in policies.
#[derive(Clone, Debug, PartialEq)]
pub struct Options {
    /// The wait of `delay` at each locality level.
    pub delay: Wait,
    /// Whether `delay` resets to node-local after every launch.
    pub delay_restarts: bool,
    /// The wait of `spark` at each locality level: `spark.locality.wait`.
    pub spark_wait: Duration,
    /// The value of `yarn.scheduler.capacity.node-locality-delay`.
    pub yarn_node_delay: u32,
    /// The value of `yarn.scheduler.capacity.rack-locality-additional-delay`; `None` for -1.
    pub yarn_rack_extra_delay: Option<u32>,
    /// The maximum wait of `matching` for a node-local slot, as a multiple of the map's run time.
    pub matching_wait_factor: f64,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            delay: Wait::Time { node: DEFAULT_WAIT, rack: DEFAULT_WAIT },
            delay_restarts: false,
            spark_wait: DEFAULT_WAIT,
            yarn_node_delay: 40,
            yarn_rack_extra_delay: None,
            matching_wait_factor: 1.0,
        }
    }
}

/// A name that is not one of [`NAMES`].
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("no policy is named {0:?}; expected one of {names}", names = NAMES.join(", "))]
pub struct UnknownPolicy(pub String);

/// Creates the built-in policy `name` with `options`.
pub fn create_policy(name: &str, options: &Options) -> Result<Box<dyn Policy>, UnknownPolicy> {
    Ok(match name {
        "random" => Box::new(Random),
        DEFAULT => Box::new(LocalityFirst),
        "delay" => Box::new(Delay::new(options.delay, options.delay_restarts)),
        "yarn-capacity" => {
            Box::new(YarnCapacity::new(options.yarn_node_delay, options.yarn_rack_extra_delay))
        }
        "spark" => Box::new(Spark::new(options.spark_wait)),
        "matching" => Box::new(Matching::new(options.matching_wait_factor)),
        _ => return Err(UnknownPolicy(name.to_owned())),
    })
}
