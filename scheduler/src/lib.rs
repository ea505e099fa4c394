//! The scheduling logic that the namenode, the job engine and the simulator share. The crate uses
//! no clock, thread or socket, so a simulation runs the same code as a real cluster.
//!
//! | Part | Purpose | In Hadoop |
//! |---|---|---|
//! | [`topology`] | Hosts, racks and locality levels | `NetworkTopology` |
//! | [`splits`] | Divides input files into one split per map | `FileInputFormat.getSplits` |
//! | [`placement`] | Chooses the hosts for a block's replicas | `BlockPlacementPolicyDefault` |
//! | [`Scheduler`] | Assigns tasks to slots | Hadoop 1's `TaskScheduler` |
//!
//! # Task scheduling
//!
//! The [`Scheduler`] is a state machine. Its driver reports events and receives the attempts to
//! launch; `now` is the time since any fixed instant. It makes three independent decisions:
//!
//! - Job order: weighted queues, with FIFO or fair order inside each ([`Sharing`]).
//! - Map placement, and whether to wait for locality: a [`Policy`], through a [`Round`].
//! - Speculative execution: the algorithm that [`Speculation`] selects.
//!
//! ```
//! use std::time::Duration;
//!
//! use mini_dfs_scheduler::policy::LocalityFirst;
//! use mini_dfs_scheduler::{Config, HostId, JobSpec, JobStatus, Scheduler, Slots, Split, Topology};
//!
//! let slots = |_| Slots { map: 2, reduce: 1 };
//! let (topology, policy) = (Topology::new_uniform(6, 2), Box::new(LocalityFirst));
//! let mut scheduler = Scheduler::new(topology, slots, Config::default(), policy);
//! let splits = vec![Split { bytes: 1024, hosts: vec![HostId(4)] }];
//! scheduler.submit_job(Duration::ZERO, JobSpec { splits, ..JobSpec::default() });
//!
//! let launches = scheduler.schedule_tasks(Duration::ZERO);
//! assert_eq!(launches[0].host, HostId(4));
//! let completion = scheduler.report_success(Duration::from_secs(3), launches[0].attempt);
//! assert_eq!(completion.job_status, Some(JobStatus::Succeeded));
//! ```

mod job;
mod pending;
pub mod placement;
pub mod policy;
mod queues;
mod round;
mod scheduler;
mod slots;
mod speculation;
pub mod splits;
mod state;
pub mod topology;
mod types;

pub use policy::Policy;
pub use round::{Choice, Round};
pub use scheduler::Scheduler;
pub use topology::{HostId, Locality, RackId, Topology};
pub use types::*;
