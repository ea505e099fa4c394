//! Job reports and counters, which the job engine writes and the console and the simulator read.

mod counters;
mod format;
mod omissions;
mod report;
mod secrets;

pub use counters::{Counter, Counters};
pub use format::VERSION_1_PREFIX;
pub use report::{Attempt, Host, JobReport, Omissions, Split};
pub use secrets::Secrets;
