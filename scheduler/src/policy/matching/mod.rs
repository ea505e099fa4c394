//! Assigns splits to hosts by bipartite matching, and waits only for slots predicted to free soon.
//! Hadoop has no equivalent.
//!
//! A greedy policy gives a free slot the first split local to it, so a job's last splits compete
//! for the same busy hosts. Here a `Plan` balances the splits over their hosts in advance. If no
//! split is local to an offered slot, a `Forecast` of the busy slots decides between waiting and a
//! remote read. The allowed wait is proportional to the split's size, as is the traffic that it
//! saves. It is reduced for a job's last maps, where a few remote reads shorten the whole job.

mod forecast;
mod plan;

use std::time::Duration;

use foldhash::HashMap;

use self::forecast::Forecast;
use self::plan::Plan;
use super::interface::Policy;
use crate::{Choice, JobId, Launch, Locality, Round, Split};

/// The timeout after which a job ignores the forecast, as a multiple of the allowed wait.
const TIMEOUT_FACTOR: f64 = 2.0;

/// The pending map count below which the wait before a rack-local launch shrinks proportionally.
const TAIL_MAP_COUNT: f64 = 16.0;

#[derive(Debug)]
struct JobState {
    plan: Plan,
    /// The time at which the job first declined a slot after its last node-local launch.
    waiting_since: Option<Duration>,
}

/// The `matching` policy.
#[derive(Debug)]
pub struct Matching {
    wait_factor: f64,
    forecast: Forecast,
    jobs: HashMap<JobId, JobState>,
}

impl Matching {
    /// Creates the policy. A map waits for a local slot if one is predicted within `wait_factor`
    /// times its run time.
    pub fn new(wait_factor: f64) -> Self {
        Self { wait_factor, forecast: Forecast::default(), jobs: HashMap::default() }
    }
}

impl Policy for Matching {
    fn assign(&mut self, round: &mut Round<'_>) {
        while let Some(id) = round.next_job() {
            let local = round.nearest(id, Locality::NodeLocal);
            let Some(mut choice) = local.or_else(|| round.nearest(id, Locality::OffRack)) else {
                break;
            };
            let new_job = || JobState { plan: Plan::new(id), waiting_since: None };
            let job = self.jobs.entry(id).or_insert_with(new_job);
            job.plan.assign_new_maps(round);
            if choice.locality == Locality::NodeLocal {
                choice.map = choose_local_map(round, &job.plan, choice);
                job.waiting_since = None;
            } else if let Some(deadline) =
                job.get_wait_deadline(round, &self.forecast, self.wait_factor, choice)
            {
                round.wake_at(deadline);
                round.pass(id);
                continue;
            }
            job.plan.remove(choice.map);
            round.launch(choice);
        }
    }

    fn map_finished(&mut self, launch: &Launch, split: &Split, run_time: Duration) {
        if launch.locality == Some(Locality::NodeLocal) {
            self.forecast.add_sample(launch.attempt.task.job, split.bytes, run_time.as_secs_f64());
        }
    }

    fn job_ended(&mut self, job: JobId) {
        self.jobs.remove(&job);
        self.forecast.remove_job(job);
    }
}

impl JobState {
    /// Returns the deadline for declining non-local slots, or `None` to accept the offered slot.
    fn get_wait_deadline(
        &mut self,
        round: &Round<'_>,
        forecast: &Forecast,
        wait_factor: f64,
        Choice { job, map, locality, .. }: Choice,
    ) -> Option<Duration> {
        let run_s = forecast.estimate_run_s(round, job, map);
        let tail_factor = match locality {
            Locality::OffRack => 1.0,
            _ => (round.count_pending(job) as f64 / TAIL_MAP_COUNT).min(1.0),
        };
        let allowed_s = wait_factor * run_s * tail_factor;
        let is_free_in_time = |&host| {
            let preceding_map_count = self.plan.count_other_maps(host, map);
            forecast.estimate_wait_s(round, host, preceding_map_count, run_s) < allowed_s
        };
        if !round.get_split(job, map).hosts.iter().any(is_free_in_time) {
            return None;
        }
        let limit_s = TIMEOUT_FACTOR * wait_factor * run_s;
        let max_wait = Duration::try_from_secs_f64(limit_s).unwrap_or(Duration::MAX);
        let deadline = self.waiting_since.get_or_insert(round.now()).saturating_add(max_wait);
        (round.now() < deadline).then_some(deadline)
    }
}

/// Returns the next map assigned to `host`, or else the local map whose host is most loaded.
fn choose_local_map(round: &Round<'_>, plan: &Plan, Choice { job, map, host, .. }: Choice) -> u32 {
    plan.get_next_map(host).unwrap_or_else(|| {
        let loads =
            round.iter_pending_on(job, host).map(|map| (plan.get_host_load(round, map), map));
        loads.min_by(|a, b| b.0.total_cmp(&a.0)).map_or(map, |(_, map)| map)
    })
}
