//! Host failures and restarts.
//!
//! Transfers fail over to other replicas immediately. The scheduler and the namenode detect a
//! failure only after `cluster.dead_after`, or when the host restarts without its attempts and map
//! output.

use mini_dfs_scheduler::{AttemptId, HostId};

use super::hosts::Liveness;
use super::state::Engine;
use super::timers::Timer;
use crate::records::AttemptStatus;

impl Engine<'_> {
    /// Stops the hosts of `scenario.failures[index]`.
    pub fn stop_hosts(&mut self, index: usize) {
        let (now_s, failure) = (self.network.now_s(), &self.scenario.failures[index]);
        let expiry_s = now_s + self.scenario.cluster.dead_after.0;
        for host in failure.find_hosts(self.topology) {
            let state = &mut self.hosts.0[host.index()];
            state.active_failures += 1;
            if state.liveness == Liveness::Live {
                (state.liveness, state.expiry_s) = (Liveness::Stale, expiry_s);
                self.refresh_offers(host);
            }
        }
        self.timers.push(expiry_s, Timer::HeartbeatExpiry);
        if let Some(down_for) = failure.down_for {
            self.timers.push(now_s + down_for.0, Timer::FailureEnd(index));
        }

        let launches = self.attempts.values().map(|attempt| attempt.launch);
        let affected = launches.filter(|launch| !self.hosts.is_live(launch.host));
        let mut affected: Vec<AttemptId> = affected.map(|launch| launch.attempt).collect();
        affected.sort_unstable();
        affected.into_iter().for_each(|id| self.halt_attempt(id));

        // Resuming one transfer can fail a job and cancel other transfers, so each is checked
        // again.
        for transfer in self.network.find_disk_users(|host| !self.hosts.is_live(host)) {
            if self.network.uses_disk(transfer, |host| !self.hosts.is_live(host)) {
                let result = self.network.cancel_transfer(transfer);
                self.handle_transfer_end(result);
            }
        }
    }

    /// Marks as dead the stale hosts whose `cluster.dead_after` has expired.
    pub fn expire_hosts(&mut self) {
        for host in self.topology.hosts() {
            let state = self.hosts.0[host.index()];
            if state.liveness == Liveness::Stale && state.expiry_s <= self.network.now_s() {
                self.mark_dead(host);
            }
        }
        self.schedule_replication();
    }

    /// Restarts the hosts of `scenario.failures[index]` that no other failure affects.
    pub fn restart_hosts(&mut self, index: usize) {
        for host in self.scenario.failures[index].find_hosts(self.topology) {
            let state = &mut self.hosts.0[host.index()];
            state.active_failures -= 1;
            if state.active_failures > 0 {
                continue;
            }
            if state.liveness == Liveness::Stale {
                self.mark_dead(host);
            }
            self.hosts.0[host.index()].liveness = Liveness::Live;
            self.scheduler.restore_host(host);
            self.refresh_offers(host);
        }
        self.schedule_replication();
    }

    fn mark_dead(&mut self, host: HostId) {
        self.hosts.0[host.index()].liveness = Liveness::Dead;
        let lost_work = self.scheduler.remove_host(host);
        for launch in lost_work.attempts {
            self.remove_attempt(launch.attempt, AttemptStatus::Lost);
        }
        for map in lost_work.map_outputs {
            self.get_job(map.job).maps[map.index as usize].output_host = None;
            self.result.totals.rerun_maps += 1;
        }
    }
}
