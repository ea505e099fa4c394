//! Rack-aware replica placement, with the rules of HDFS's `BlockPlacementPolicyDefault`.
//!
//! The first replica is on the writer's host, the second in another rack, the third on another host
//! of the second's rack, and the rest anywhere, up to a limit per rack. A write pipeline then
//! crosses racks once, and the block survives the loss of any one rack.
//!
//! Hosts are chosen by rejection sampling, so the cost is independent of the cluster's size. The
//! candidates are scanned only after `MAX_SAMPLES` rejections. Unlike in HDFS, the rack limit is
//! raised if no host satisfies it, and the caller's predicate checks load and free space.

use rand::{Rng, RngExt};

use crate::topology::{HostId, RackId, Topology};

/// The number of random samples before a search falls back to a scan. If half of the hosts are
/// ineligible, one search in 65,536 falls back.
const MAX_SAMPLES: usize = 16;

/// The placement constraints of one block.
#[derive(Clone, Copy, Debug, Default)]
pub struct Request<'a> {
    /// The target number of replicas, including `existing`.
    pub replication: usize,
    /// The host that writes the block, if it is in the cluster.
    pub writer: Option<HostId>,
    /// Hosts to choose first, in this order, regardless of their racks.
    pub favored: &'a [HostId],
    /// Distinct hosts that already have a replica.
    pub existing: &'a [HostId],
}

/// Chooses the hosts for a block's additional replicas, in pipeline order.
///
/// Only hosts that satisfy `is_usable` are chosen. Returns fewer than requested only if no usable
/// host remains: exceeding the rack limit is preferred to under-replication.
///
/// ```
/// use mini_dfs_scheduler::placement::{Request, choose_targets};
/// use mini_dfs_scheduler::topology::{HostId, Topology};
/// use rand::{SeedableRng, rngs::Xoshiro256PlusPlus};
///
/// let request = Request { replication: 3, writer: Some(HostId(0)), ..Request::default() };
/// let mut rng = Xoshiro256PlusPlus::seed_from_u64(1);
/// let hosts = choose_targets(&Topology::new_uniform(6, 2), request, |_| true, &mut rng);
/// assert_eq!(hosts[0], HostId(0));
/// assert!(hosts[1] >= HostId(3) && hosts[2] >= HostId(3));
/// ```
pub fn choose_targets(
    topology: &Topology,
    request: Request<'_>,
    is_usable: impl Fn(HostId) -> bool,
    rng: &mut impl Rng,
) -> Vec<HostId> {
    let replication = request.replication.min(topology.hosts().len());
    let mut chosen_hosts = Vec::with_capacity(replication);
    chosen_hosts.extend_from_slice(request.existing);
    let rack_limit = compute_rack_limit(replication, topology.racks().len());
    let mut chooser = TargetChooser { topology, is_usable, chosen_hosts, rack_limit };

    for &host in request.favored {
        if chooser.chosen_hosts.len() < replication && chooser.is_available(host) {
            chooser.chosen_hosts.push(host);
        }
    }
    while chooser.chosen_hosts.len() < replication {
        match chooser.choose_next(request.writer, rng) {
            Some(host) => chooser.chosen_hosts.push(host),
            None if chooser.rack_limit < replication => chooser.rack_limit += 1,
            None => break,
        }
    }
    chooser.chosen_hosts.drain(..request.existing.len());
    chooser.chosen_hosts
}

/// Returns the maximum number of replicas of one block per rack.
fn compute_rack_limit(replication: usize, rack_count: usize) -> usize {
    if rack_count <= 1 || replication <= 1 {
        return replication;
    }
    ((replication - 1) / rack_count + 2).min(replication - 1)
}

struct TargetChooser<'a, F> {
    topology: &'a Topology,
    is_usable: F,
    chosen_hosts: Vec<HostId>,
    rack_limit: usize,
}

impl<F: Fn(HostId) -> bool> TargetChooser<'_, F> {
    /// Returns the preferred host for the next replica, or else any eligible host.
    fn choose_next(&self, writer: Option<HostId>, rng: &mut impl Rng) -> Option<HostId> {
        let get_rack = |host| self.topology.get_rack(host);
        let preferred_host = match (&self.chosen_hosts[..], writer) {
            ([], Some(writer)) if self.is_eligible(writer) => Some(writer),
            ([], Some(writer)) => self.choose_in_rack(get_rack(writer), rng),
            (&[first, ref others @ ..], _)
                if others.iter().all(|&other| get_rack(other) == get_rack(first)) =>
            {
                self.choose_outside_rack(Some(get_rack(first)), rng)
            }
            (&[_, second], _) => self.choose_in_rack(get_rack(second), rng),
            _ => None,
        };
        preferred_host.or_else(|| self.choose_outside_rack(None, rng))
    }

    fn choose_in_rack(&self, rack: RackId, rng: &mut impl Rng) -> Option<HostId> {
        let hosts = self.topology.get_rack_hosts(rack);
        let get_candidate =
            |index: usize| Some(hosts[index]).filter(|&host| self.is_eligible(host));
        sample_host(hosts.len(), rng, get_candidate)
    }

    fn choose_outside_rack(&self, rack: Option<RackId>, rng: &mut impl Rng) -> Option<HostId> {
        let host_count = self.topology.hosts().len();
        if rack.is_some_and(|rack| self.topology.get_rack_hosts(rack).len() == host_count) {
            return None;
        }
        let is_eligible =
            |&host: &HostId| Some(self.topology.get_rack(host)) != rack && self.is_eligible(host);
        sample_host(host_count, rng, |index| Some(HostId(index as u32)).filter(is_eligible))
    }

    fn is_available(&self, host: HostId) -> bool {
        !self.chosen_hosts.contains(&host) && (self.is_usable)(host)
    }

    fn is_eligible(&self, host: HostId) -> bool {
        let rack = self.topology.get_rack(host);
        let in_rack = self
            .chosen_hosts
            .iter()
            .filter(|&&other| self.topology.get_rack(other) == rack)
            .count();
        in_rack < self.rack_limit && self.is_available(host)
    }
}

/// Chooses uniformly among the hosts that `get_candidate` returns for `0..count`.
fn sample_host(
    count: usize,
    rng: &mut impl Rng,
    get_candidate: impl Fn(usize) -> Option<HostId>,
) -> Option<HostId> {
    (0..MAX_SAMPLES).find_map(|_| get_candidate(rng.random_range(0..count))).or_else(|| {
        let candidates: Vec<HostId> = (0..count).filter_map(&get_candidate).collect();
        (!candidates.is_empty()).then(|| candidates[rng.random_range(0..candidates.len())])
    })
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;
    use std::collections::BTreeSet;

    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use rand::SeedableRng;
    use rand::rngs::Xoshiro256PlusPlus;

    use super::*;

    fn create_rng(seed: u64) -> Xoshiro256PlusPlus {
        Xoshiro256PlusPlus::seed_from_u64(seed)
    }

    fn collect_racks(topology: &Topology, hosts: &[HostId]) -> BTreeSet<RackId> {
        hosts.iter().map(|&host| topology.get_rack(host)).collect()
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 1000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default()
        })]

        #[test]
        fn healthy_cluster_follows_default_placement_rules(
            racks in 2..8usize, per_rack in 6..9usize, replication in 3..11usize, writer in 0..12u32, seed: u64,
        ) {
            let topology = Topology::new_uniform(racks * per_rack, racks);
            let request = Request { replication, writer: Some(HostId(writer)), ..Request::default() };
            let hosts = choose_targets(&topology, request, |_| true, &mut create_rng(seed));

            prop_assert_eq!(BTreeSet::from_iter(&hosts).len(), replication);
            prop_assert_eq!(hosts[0], HostId(writer));
            prop_assert_ne!(topology.get_rack(hosts[1]), topology.get_rack(hosts[0]));
            prop_assert_eq!(topology.get_rack(hosts[2]), topology.get_rack(hosts[1]));
            for rack in topology.racks() {
                let in_rack = hosts.iter().filter(|&&host| topology.get_rack(host) == rack).count();
                prop_assert!(in_rack <= (replication - 1) / racks + 2);
            }
        }

        #[test]
        fn placement_maximizes_replicas_and_spans_two_racks(
            layout in prop::collection::vec((0..4u8, prop::bool::weighted(0.7), prop::bool::weighted(0.1)), 0..20),
            replication in 0..8usize,
            writer in prop::option::of(0..20usize),
            seed: u64,
        ) {
            let mut topology = Topology::default();
            for (rack, ..) in &layout {
                topology.add_host("host", &format!("/{rack}"));
            }
            let is_usable = |host: HostId| layout[host.index()].1;
            let existing_hosts: Vec<_> = topology.hosts().filter(|host| layout[host.index()].2).collect();
            let free_hosts: Vec<_> = topology.hosts().filter(|host| is_usable(*host) && !existing_hosts.contains(host)).collect();
            let writer = writer.and_then(|index| topology.hosts().nth(index));
            let request = Request { replication, writer, existing: &existing_hosts, favored: &[] };
            let hosts = choose_targets(&topology, request, is_usable, &mut create_rng(seed));

            prop_assert!(hosts.iter().all(|host| free_hosts.contains(host)));
            prop_assert_eq!(BTreeSet::from_iter(&hosts).len(), hosts.len());
            prop_assert_eq!(hosts.len(), replication.saturating_sub(existing_hosts.len()).min(free_hosts.len()));
            let all_hosts = [&existing_hosts[..], &hosts].concat();
            if !hosts.is_empty() && all_hosts.len() >= 2 && collect_racks(&topology, &[existing_hosts, free_hosts].concat()).len() >= 2 {
                prop_assert!(collect_racks(&topology, &all_hosts).len() >= 2);
            }
        }
    }

    #[test]
    fn usable_favored_hosts_are_chosen_first() {
        let topology = Topology::new_uniform(6, 2);
        let hosts = [HostId(2), HostId(5), HostId(2), HostId(1)];
        let request =
            Request { replication: 3, writer: Some(HostId(0)), favored: &hosts, existing: &[] };
        let hosts =
            choose_targets(&topology, request, |host| host != HostId(5), &mut create_rng(1));
        assert_eq!(hosts[..2], [HostId(2), HostId(1)]);
        assert_eq!(topology.get_rack(hosts[2]), RackId(1));
    }

    #[test]
    fn large_cluster_is_sampled_uniformly_without_scans() {
        for rack_count in [1, 2, 150] {
            let topology = Topology::new_uniform(3000, rack_count);
            let (probe_count, mut rng, mut replica_counts) =
                (Cell::new(0), create_rng(1), vec![0; 3000]);
            let is_usable = |_| probe_count.replace(probe_count.get() + 1) < usize::MAX;
            for _ in 0..50_000 {
                for host in choose_targets(
                    &topology,
                    Request { replication: 3, ..Request::default() },
                    is_usable,
                    &mut rng,
                ) {
                    replica_counts[host.index()] += 1;
                }
            }
            assert!(probe_count.get() < 4 * 50_000);
            assert!(replica_counts.iter().all(|count| (20..90).contains(count)));
        }
    }
}
