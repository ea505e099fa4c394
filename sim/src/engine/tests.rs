//! Invariants of whole runs on random scenarios, checked after every event.

use std::collections::BTreeMap;

use mini_dfs_scheduler::Topology;
use mini_dfs_scheduler::policy::NAMES;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use rand::RngExt;

use super::*;
use crate::flow::LinkId;
use crate::records::AttemptStatus;
use crate::scenario::{Failure, HostClass, Sharing, ShuffleModel, Speculation};
use crate::units::{Bytes, Fraction, Rate, Seconds};
use crate::workload::{Input, Job};

/// Generates a random scenario. With `has_faults`, it has host failures, attempt failures and
/// speculative execution of stragglers.
fn generate_scenario(seed: u64, has_faults: bool) -> (Scenario, Workload) {
    let mut rng = seeds::create_rng(seed, "case", 0);
    let (host_count, rack_count) = (rng.random_range(4..10), rng.random_range(1..4));
    let mut scenario = Scenario::default();
    scenario.cluster.map_slots = rng.random_range(1..4);
    scenario.cluster.reduce_slots = rng.random_range(1..3);
    scenario.cluster.disk = Rate(rng.random_range(40e6..400e6));
    scenario.cluster.heartbeat = Seconds([0.0, 1.0, 3.0][rng.random_range(0..3)]);
    scenario.cluster.heartbeat_on_finish = rng.random();
    scenario.cluster.classes = vec![HostClass { share: Fraction(0.3), speed: 0.5 }];
    scenario.storage.replication = rng.random_range(1..4);
    scenario.storage.block_size = Bytes(64 << 20);
    scenario.scheduler.sharing = if rng.random() { Sharing::Fair } else { Sharing::Fifo };
    scenario.scheduler.slow_start = Fraction([0.0, 0.05, 1.0][rng.random_range(0..3)]);
    scenario.tasks.shuffle = if rng.random() { ShuffleModel::Exact } else { ShuffleModel::Sparse };
    scenario.tasks.startup = Seconds(rng.random_range(0..2).into());
    if has_faults {
        scenario.scheduler.speculation =
            if rng.random() { Speculation::Hadoop } else { Speculation::Late };
        scenario.stragglers.chance = Fraction(0.1);
        scenario.stragglers.slowdown = 60.0;
        scenario.tasks.failure_chance = Fraction(0.1);
        scenario.cluster.dead_after = Seconds(rng.random_range(0.0..20.0));
        for is_rack in [false, false, true] {
            scenario.failures.push(Failure {
                at: Seconds(rng.random_range(0.0..60.0)),
                host: (!is_rack).then(|| format!("dn{}", rng.random_range(1..=host_count))),
                rack: is_rack.then(|| "/rack1".to_owned()),
                down_for: (is_rack || rng.random()).then(|| Seconds(rng.random_range(0.0..40.0))),
            });
        }
    }
    let generate_job = |index| {
        let reduce_count = rng.random_range(0..4);
        let mut draw_size = || [0, 5, rng.random_range(0..2 << 30)][rng.random_range(0..6).min(2)];
        Job {
            name: format!("job{index}"),
            arrival_s: f64::from(index / 2) * 7.0,
            queue: 0,
            input: Input::File(draw_size()),
            shuffle_bytes: if reduce_count > 0 { draw_size() } else { 0 },
            output_bytes: draw_size(),
            reduce_count,
        }
    };
    let jobs = (0..4).map(generate_job).collect();
    (scenario, Workload { topology: Topology::new_uniform(host_count, rack_count), jobs })
}

/// Runs a scenario. Checks that no link exceeds its capacity, and that the reported NIC and uplink
/// bytes equal the integral of the link loads.
fn run_with_checks(
    scenario: &Scenario,
    workload: &Workload,
    name: &str,
) -> (RunResult, Vec<AttemptRecord>) {
    let mut attempts = Vec::new();
    let mut on_attempt = |attempt: &AttemptRecord| attempts.push(*attempt);
    let mut engine =
        Engine::new(scenario, workload, create_policy(name, scenario).unwrap(), 1, &mut on_attempt);
    let (hosts, nic_rate) = (&engine.network.hosts, scenario.network.nic.0);
    let rack_sizes =
        workload.topology.racks().map(|rack| workload.topology.get_rack_hosts(rack).len());
    let rates = rack_sizes.map(|hosts| scenario.network.get_uplink_rate(hosts).0);
    let uplinks = Vec::from_iter(engine.network.uplinks.iter().zip(rates));
    let link_groups: [Vec<(LinkId, f64)>; 5] = [
        hosts.iter().map(|host| (host.nic.egress, nic_rate)).collect(),
        hosts.iter().map(|host| (host.nic.ingress, nic_rate)).collect(),
        uplinks.iter().map(|&(uplink, rate)| (uplink.egress, rate)).collect(),
        uplinks.iter().map(|&(uplink, rate)| (uplink.ingress, rate)).collect(),
        hosts.iter().map(|host| (host.disk, scenario.cluster.disk.0)).collect(),
    ];

    let mut transferred_bytes = [0.0; 5];
    while engine.unfinished_jobs > 0 {
        let mut get_load = |&(link, capacity): &(LinkId, f64)| {
            let load = engine.network.flows.get_load(link);
            assert!(load <= capacity * (1.0 + 1e-6), "load {load} exceeds capacity {capacity}");
            load
        };
        let loads: [f64; 5] =
            link_groups.each_ref().map(|group| group.iter().map(&mut get_load).sum());
        let before_s = engine.network.now_s();
        engine.process_next_event().unwrap();
        let elapsed_s = engine.network.now_s() - before_s;
        transferred_bytes
            .iter_mut()
            .zip(loads)
            .for_each(|(bytes, load)| *bytes += load * elapsed_s);
    }
    let result = engine.into_result();
    let (nic_bytes, uplink_bytes) = (result.totals.nic_bytes, result.totals.uplink_bytes);
    for (reported, transferred_bytes) in
        [nic_bytes, nic_bytes, uplink_bytes, uplink_bytes].iter().zip(transferred_bytes)
    {
        assert!(
            (*reported as f64 - transferred_bytes).abs() < 1e3 + 1e-6 * transferred_bytes,
            "{reported} bytes reported, but the links carried {transferred_bytes}"
        );
    }
    check_slots(scenario, &attempts);
    (result, attempts)
}

fn check_slots(scenario: &Scenario, attempts: &[AttemptRecord]) {
    for attempt in attempts {
        let is_map = attempt.launch.locality.is_some();
        let concurrent_attempts = attempts.iter().filter(|other| {
            let is_overlapping = (other.start_s..other.finish_s).contains(&attempt.start_s);
            is_overlapping
                && other.launch.host == attempt.launch.host
                && other.launch.locality.is_some() == is_map
        });
        let slot_count =
            if is_map { scenario.cluster.map_slots } else { scenario.cluster.reduce_slots };
        assert!(concurrent_attempts.count() <= slot_count as usize);
    }
}

/// Groups the successful attempts by (job, is_map, task).
fn group_successes(
    attempts: &[AttemptRecord],
) -> BTreeMap<(usize, bool, u32), Vec<&AttemptRecord>> {
    let mut tasks = BTreeMap::<_, Vec<_>>::new();
    for attempt in attempts.iter().filter(|attempt| attempt.status == AttemptStatus::Succeeded) {
        tasks
            .entry((
                attempt.launch.attempt.task.job.index(),
                attempt.launch.locality.is_some(),
                attempt.launch.attempt.task.index,
            ))
            .or_default()
            .push(attempt);
    }
    tasks
}

/// Checks that every task of each successful job ran, and that each input byte was consumed once.
fn check_jobs(workload: &Workload, result: &RunResult, attempts: &[AttemptRecord]) {
    let tasks = group_successes(attempts);
    for (index, (job, record)) in workload.jobs.iter().zip(&result.jobs).enumerate() {
        let iter_tasks = |is_map| {
            tasks
                .range((index, is_map, 0)..=(index, is_map, u32::MAX))
                .map(|(_, attempts)| attempts)
        };
        assert!(iter_tasks(false).all(|attempts| attempts.len() == 1), "a reduce succeeded twice");
        if record.is_failed {
            continue;
        }
        assert_eq!(
            (iter_tasks(true).count() as u64, iter_tasks(false).count() as u32),
            (record.map_count, job.reduce_count)
        );
        let sum_input =
            |is_map| iter_tasks(is_map).map(|attempts| attempts[0].input_bytes).sum::<u64>();
        assert_eq!(
            (&Input::File(sum_input(true)), sum_input(false)),
            (&job.input, job.shuffle_bytes)
        );
        assert_eq!(record.maps_by_locality.iter().sum::<u64>(), record.map_count);
        let last_map_s = iter_tasks(true).map(|attempts| attempts[0].finish_s).fold(0.0, f64::max);
        assert!(iter_tasks(false).all(|attempts| attempts[0].finish_s >= last_map_s));
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 120,
        rng_seed: RngSeed::Fixed(3),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn fault_free_run_transfers_each_byte_once(seed: u64, policy in 0..NAMES.len()) {
        let (scenario, workload) = generate_scenario(seed, false);
        let (result, attempts) = run_with_checks(&scenario, &workload, NAMES[policy]);
        check_jobs(&workload, &result, &attempts);
        prop_assert_eq!(group_successes(&attempts).len(), attempts.len());
        prop_assert!(result.jobs.iter().all(|job| !job.is_failed));

        let sum_bytes = |bytes: fn(&Job) -> u64| workload.jobs.iter().map(bytes).sum::<u64>();
        let input = sum_bytes(|job| if let Input::File(bytes) = job.input { bytes } else { 0 });
        let replica_count = u64::from(scenario.storage.replication);
        prop_assert_eq!(result.totals.read_bytes, input);
        prop_assert_eq!(result.totals.shuffle_bytes, sum_bytes(|job| job.shuffle_bytes));
        prop_assert_eq!(result.totals.written_bytes, sum_bytes(|job| job.output_bytes) * replica_count);
    }

    #[test]
    fn completed_task_is_rerun_only_after_output_loss(seed: u64, policy in 0..NAMES.len()) {
        let (scenario, workload) = generate_scenario(seed, true);
        let (result, attempts) = run_with_checks(&scenario, &workload, NAMES[policy]);
        check_jobs(&workload, &result, &attempts);
        prop_assert_eq!(result.totals.attempts, attempts.len() as u64);
        let rerun_count: usize = group_successes(&attempts).values().map(|attempts| attempts.len() - 1).sum();
        prop_assert!(rerun_count as u64 <= result.totals.rerun_maps);
        prop_assert_eq!((result, attempts), run_with_checks(&scenario, &workload, NAMES[policy]));
    }
}
