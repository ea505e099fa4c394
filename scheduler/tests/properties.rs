//! Invariants of every policy, checked against a reference model on random clusters and jobs.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use mini_dfs_scheduler::policy::{self, Options, Wait};
use mini_dfs_scheduler::topology::{HostId, Locality, Topology};
use mini_dfs_scheduler::{
    Completion, Config, JobId, JobSpec, JobStatus, Launch, Scheduler, Sharing, Slots, Speculation,
    Split, TaskId, TaskKind,
};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::IteratorRandom;
use rand::{RngExt, SeedableRng};

/// A driver that tracks the expected state, and checks every scheduler result against it.
struct Model {
    scheduler: Scheduler,
    policy: &'static str,
    topology: Topology,
    slots: Vec<Slots>,
    config: Config,
    rng: Xoshiro256PlusPlus,
    now: Duration,
    jobs: BTreeMap<JobId, JobSpec>,
    launches: Vec<Launch>,
    completed_tasks: BTreeMap<TaskId, HostId>,
    failure_counts: BTreeMap<TaskId, u32>,
    lost_host: Option<HostId>,
}

fn generate_job(rng: &mut Xoshiro256PlusPlus, topology: &Topology, max_maps: usize) -> JobSpec {
    let map_count = rng.random_range(1..=max_maps);
    let mut generate_split = |_| {
        let replica_count = rng.random_range(0..=3);
        let hosts = topology.hosts().sample(rng, replica_count);
        Split { bytes: rng.random_range(0..1 << 28), hosts }
    };
    let splits = (0..map_count).map(&mut generate_split).collect();
    JobSpec { splits, queue: rng.random_range(0..2), reduces: rng.random_range(0..4) }
}

impl Model {
    fn new(seed: u64, policy: &'static str) -> Self {
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
        let topology = Topology::new_uniform(rng.random_range(2..12), rng.random_range(1..4));
        let mut slots: Vec<Slots> = (topology.hosts())
            .map(|_| Slots { map: rng.random_range(0..4), reduce: rng.random_range(0..3) })
            .collect();
        slots[0] = Slots { map: 2, reduce: 1 };
        let config = Config {
            sharing: if rng.random() { Sharing::Fair } else { Sharing::Fifo },
            queue_weights: vec![1.0, 2.5],
            slow_start: [0.0, 0.05, 0.5, 1.0][rng.random_range(0..4)],
            max_attempts: rng.random_range(2..5),
            speculation: [Speculation::Off, Speculation::Hadoop, Speculation::Late]
                [seed as usize % 3],
            heartbeats: None,
            seed,
        };
        let mut options = Options { delay_restarts: rng.random(), ..Options::default() };
        if rng.random() {
            options.delay = Wait::Offers { node: 7, rack: 3 };
        }
        let built_in = policy::create_policy(policy, &options).expect("the policy is built in");
        Self {
            scheduler: Scheduler::new(
                topology.clone(),
                |host| slots[host.index()],
                config.clone(),
                built_in,
            ),
            now: Duration::ZERO,
            jobs: BTreeMap::new(),
            launches: Vec::new(),
            completed_tasks: BTreeMap::new(),
            failure_counts: BTreeMap::new(),
            lost_host: None,
            policy,
            topology,
            slots,
            config,
            rng,
        }
    }

    fn submit_job(&mut self, job: JobSpec) {
        self.jobs.insert(self.scheduler.submit_job(self.now, job.clone()), job);
    }

    fn count_free_slots(&self, host: HostId, kind: TaskKind) -> u32 {
        let host_launches = self
            .launches
            .iter()
            .filter(|launch| launch.host == host && launch.attempt.task.kind == kind);
        let slot_count =
            if self.lost_host == Some(host) { 0 } else { self.slots[host.index()][kind] };
        slot_count.checked_sub(host_launches.count() as u32).expect("no host is over capacity")
    }

    fn list_attempt_hosts(&self, task: TaskId) -> Vec<HostId> {
        self.launches
            .iter()
            .filter(|launch| launch.attempt.task == task)
            .map(|launch| launch.host)
            .collect()
    }

    fn count_completed(&self, job: JobId, kind: TaskKind) -> usize {
        self.completed_tasks.keys().filter(|task| task.job == job && task.kind == kind).count()
    }

    fn iter_pending_splits(&self, job: JobId) -> impl Iterator<Item = &Split> {
        let is_pending = move |index| {
            let task = TaskId { job, kind: TaskKind::Map, index };
            !self.completed_tasks.contains_key(&task) && self.list_attempt_hosts(task).is_empty()
        };
        let splits = (0..).zip(&self.jobs[&job].splits);
        splits.filter(move |&(map, _)| is_pending(map)).map(|(_, split)| split)
    }

    /// Returns the best locality that a pending map of `job` could have in any free slot.
    fn find_best_locality(&self, job: JobId) -> Option<Locality> {
        let hosts =
            self.topology.hosts().filter(|&host| self.count_free_slots(host, TaskKind::Map) > 0);
        let iter_localities = |host| {
            self.iter_pending_splits(job)
                .map(move |split| self.topology.get_locality(host, &split.hosts))
        };
        hosts.flat_map(iter_localities).min()
    }

    fn check_launch(&self, launch: &Launch) {
        let task @ TaskId { job, kind, index } = launch.attempt.task;
        let splits = &self.jobs[&job].splits;
        assert!(self.count_free_slots(launch.host, kind) > 0);
        assert!(
            !self.completed_tasks.contains_key(&task),
            "{task:?} was launched after it completed"
        );
        let other_hosts = self.list_attempt_hosts(task);
        assert_eq!(other_hosts.len(), usize::from(launch.is_speculative));
        assert!(!other_hosts.contains(&launch.host));
        if kind == TaskKind::Map {
            let hosts = &splits[index as usize].hosts;
            assert_eq!(launch.locality, Some(self.topology.get_locality(launch.host, hosts)));
        }
        if launch.is_speculative {
            return;
        }
        if kind == TaskKind::Reduce {
            let required_map_count = (self.config.slow_start * splits.len() as f64).ceil();
            assert!(self.count_completed(job, TaskKind::Map) as f64 >= required_map_count);
        } else if self.policy == policy::DEFAULT {
            assert_eq!(
                launch.locality,
                self.find_best_locality(job),
                "a more local split was pending"
            );
        } else if self.policy != "random" && launch.locality != Some(Locality::NodeLocal) {
            assert_ne!(self.find_best_locality(job), Some(Locality::NodeLocal));
        }
    }

    fn schedule_and_check(&mut self) -> Vec<Launch> {
        self.scheduler.check_speculation(self.now, |id| f64::from(id.task.index % 10) / 10.0);
        let launches = self.scheduler.schedule_tasks(self.now);
        for launch in &launches {
            self.check_launch(launch);
            self.launches.push(*launch);
        }
        if ["random", policy::DEFAULT].contains(&self.policy) {
            let is_saturated = self.jobs.keys().all(|&job| self.find_best_locality(job).is_none());
            assert!(is_saturated, "{} left a slot free while a map was pending", self.policy);
        }
        launches
    }

    fn end_random_attempt(&mut self) {
        let can_end = |launch: &Launch| {
            let TaskId { job, kind, .. } = launch.attempt.task;
            kind == TaskKind::Map
                || self.count_completed(job, TaskKind::Map) == self.jobs[&job].splits.len()
        };
        let candidates: Vec<Launch> = self.launches.iter().copied().filter(can_end).collect();
        let Some(launch) = candidates.into_iter().choose(&mut self.rng) else {
            self.now =
                self.scheduler.get_next_wakeup().expect("a waiting policy requests a wakeup");
            return;
        };
        self.now += Duration::from_millis(self.rng.random_range(0..8000));
        self.launches.retain(|other| *other != launch);
        let task = launch.attempt.task;
        let (completion, expected) = if self.rng.random_bool(0.1) {
            let failure_count = self.failure_counts.entry(task).or_default();
            *failure_count += 1;
            let is_fatal = *failure_count == self.config.max_attempts;
            (self.scheduler.report_failure(launch.attempt), is_fatal.then_some(JobStatus::Failed))
        } else {
            assert_eq!(
                self.completed_tasks.insert(task, launch.host),
                None,
                "{task:?} finished twice"
            );
            let job = &self.jobs[&task.job];
            let completed_counts = TaskKind::ALL.map(|kind| self.count_completed(task.job, kind));
            let is_last = completed_counts == [job.splits.len(), job.reduces as usize];
            (
                self.scheduler.report_success(self.now, launch.attempt),
                is_last.then_some(JobStatus::Succeeded),
            )
        };
        assert_eq!((completion.accepted, completion.job_status), (true, expected));
        for killed_attempt in &completion.to_kill {
            self.launches.retain(|other| other != killed_attempt);
            assert_eq!(
                self.scheduler.report_success(self.now, killed_attempt.attempt),
                Completion::default()
            );
        }
        assert!(
            !self.completed_tasks.contains_key(&task) || self.list_attempt_hosts(task).is_empty()
        );
        if completion.job_status.is_some() {
            self.jobs.remove(&task.job);
            self.completed_tasks.retain(|completed_counts, _| completed_counts.job != task.job);
            assert!(self.launches.iter().all(|other| other.attempt.task.job != task.job));
        }
    }

    fn toggle_random_host(&mut self) {
        if let Some(host) = self.lost_host.take() {
            return self.scheduler.restore_host(host);
        }
        let host = HostId(self.rng.random_range(1..self.slots.len() as u32));
        self.lost_host = Some(host);
        let lost_work = self.scheduler.remove_host(host);
        let on_host =
            self.launches.extract_if(.., |launch| launch.host == host).map(|launch| launch.attempt);
        assert_eq!(
            BTreeSet::from_iter(on_host),
            lost_work.attempts.iter().map(|launch| launch.attempt).collect()
        );
        let feeds_reduces =
            |task: &TaskId| task.kind == TaskKind::Map && self.jobs[&task.job].reduces > 0;
        let outputs = self
            .completed_tasks
            .extract_if(.., |task, output_host| *output_host == host && feeds_reduces(task));
        assert_eq!(Vec::from_iter(outputs.map(|(task, _)| task)), lost_work.map_outputs);
    }

    fn run_to_completion(mut self) -> Vec<Launch> {
        let mut launches = Vec::new();
        for step in 0..5000 {
            if step < 40 && (step == 0 || self.rng.random_bool(0.1)) {
                let job = generate_job(&mut self.rng, &self.topology, 25);
                self.submit_job(job);
            }
            if step < 100 && self.rng.random_bool(0.05) {
                self.toggle_random_host();
            }
            launches.extend(self.schedule_and_check());
            if self.jobs.is_empty() {
                return launches;
            }
            self.end_random_attempt();
        }
        panic!("{} jobs are unfinished after 5000 steps", self.jobs.len());
    }
}

/// Returns the maximum number of simultaneously node-local splits, by Kuhn's algorithm.
fn compute_maximum_matching(splits: &[Split], slots: &[HostId]) -> usize {
    type Matching<'a> = [Option<&'a Split>];
    fn try_augment<'a>(
        split: &'a Split,
        slots: &[HostId],
        matching: &mut Matching<'a>,
        visited_slots: &mut [bool],
    ) -> bool {
        (0..slots.len()).any(|slot| {
            let is_candidate = split.hosts.contains(&slots[slot])
                && !std::mem::replace(&mut visited_slots[slot], true);
            let is_matched = is_candidate
                && matching[slot]
                    .is_none_or(|other| try_augment(other, slots, matching, visited_slots));
            if is_matched {
                matching[slot] = Some(split);
            }
            is_matched
        })
    }
    let mut matching = vec![None; slots.len()];
    splits
        .iter()
        .filter(|split| try_augment(split, slots, &mut matching, &mut vec![false; slots.len()]))
        .count()
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 100,
        rng_seed: RngSeed::Fixed(2),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn every_policy_completes_each_task_once_within_slot_limits(seed: u64) {
        for name in policy::NAMES {
            Model::new(seed, name).run_to_completion();
        }
    }

    #[test]
    fn scheduling_is_deterministic(seed: u64, policy in 0..policy::NAMES.len()) {
        let run_to_completion = || Model::new(seed, policy::NAMES[policy]).run_to_completion();
        prop_assert_eq!(run_to_completion(), run_to_completion());
    }

    #[test]
    fn matching_launches_maximum_node_local_maps(seed: u64) {
        let mut model = Model::new(seed, "matching");
        let job = generate_job(&mut model.rng, &model.topology, 20);
        let slots_of = |host: HostId| vec![host; model.slots[host.index()].map as usize];
        let max_local_count = compute_maximum_matching(&job.splits, &Vec::from_iter(model.topology.hosts().flat_map(slots_of)));
        model.submit_job(job);
        let local_launches = model.schedule_and_check().into_iter().filter(|launch| launch.locality == Some(Locality::NodeLocal));
        prop_assert_eq!(local_launches.count(), max_local_count);
    }
}
