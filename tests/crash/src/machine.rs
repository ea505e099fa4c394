//! A disk, the process that uses it, and their faults.

use std::sync::Arc;

use mini_dfs_disk::Disk;
use mini_dfs_disk::fake::{FakeDisk, Fault};
use rand::RngExt;

use crate::fault_injector::FaultInjector;
use crate::run::Run;

/// The number of disk steps over which a fault is scheduled. Few operations take more steps.
const STEPS_PER_OPERATION: usize = 10;
/// An upper bound on the number of sync sites in one process.
const MAX_SYNC_SITES: usize = 12;

/// The kind of failure that stops a machine.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StopKind {
    /// The process is killed, and the page cache is kept.
    Kill,
    PowerLoss,
    /// Every machine loses power.
    ClusterPowerLoss,
}

impl StopKind {
    pub fn choose_random(injector: &mut FaultInjector) -> Self {
        injector.choose_from(&[Self::Kill, Self::Kill, Self::PowerLoss, Self::ClusterPowerLoss])
    }
}

pub struct Machine<P> {
    pub disk: FakeDisk,
    pub process: Option<P>,
    /// The step of the run's power cut, if it is on this disk and has not happened yet.
    power_cut_step: Option<u64>,
    /// Whether a power loss is likely in the next operations, after a fault that kept the cache.
    is_power_loss_pending: bool,
    /// The index of the sync site that fails in half of the operations. The site may not exist.
    failing_sync_index: usize,
}

/// The fault that is planned for one operation.
pub struct FaultPlan {
    rate: u32,
    fault: Option<Fault>,
    initial_fault_count: u64,
}

/// The faults that occurred during one operation.
#[derive(Clone, Copy, Debug)]
pub struct InjectedFault {
    pub is_disk_error: bool,
    pub stop: Option<StopKind>,
}

impl<P> Machine<P> {
    pub fn new(disk_index: usize, run: Run, injector: &mut FaultInjector) -> Self {
        let disk = FakeDisk::new(injector.rng.random());
        run.omitted_sync.inspect(|site| disk.ignore_syncs_from(site));
        let power_cut = run.power_cut.filter(|cut| cut.disk_index == disk_index);
        Self {
            disk,
            process: None,
            power_cut_step: power_cut.map(|cut| cut.step),
            is_power_loss_pending: false,
            failing_sync_index: injector.choose_below(MAX_SYNC_SITES),
        }
    }

    pub fn share_disk(&self) -> Arc<dyn Disk> {
        Arc::new(self.disk.clone())
    }

    /// Plans a fault at the failing sync site, or with probability `1 / rate` at a random step.
    /// Every disk access must be between this call and [`end_operation`](Self::end_operation).
    pub fn begin_operation(&self, fault_rate: u32, injector: &mut FaultInjector) -> FaultPlan {
        let targets_sync = fault_rate > 0 && injector.is_one_in(2);
        let fault = (targets_sync || injector.is_one_in(fault_rate))
            .then(|| injector.choose_from(injector.disk_faults));
        match fault {
            Some(fault) if targets_sync => {
                self.disk.schedule_sync_fault(self.failing_sync_index, fault)
            }
            Some(fault) => {
                let step_count =
                    injector.choose_from(&[STEPS_PER_OPERATION / 2, STEPS_PER_OPERATION]);
                self.disk.schedule_fault(injector.choose_below(step_count) as u64, fault)
            }
            None => {}
        }
        self.power_cut_step.inspect(|step| {
            self.disk.schedule_fault(step - self.disk.get_step_count(), Fault::Halt)
        });
        FaultPlan { rate: fault_rate, fault, initial_fault_count: self.disk.get_fault_count() }
    }

    pub fn end_operation(
        &mut self,
        plan: FaultPlan,
        injector: &mut FaultInjector,
    ) -> InjectedFault {
        let fault = plan.fault.filter(|_| self.disk.get_fault_count() > plan.initial_fault_count);
        fault.inspect(|fault| tracing::debug!("injected disk fault {fault:?}"));
        let is_disk_error = fault.is_some_and(|fault| fault != Fault::Halt);
        let stop_kind =
            if self.power_cut_step.take_if(|step| *step < self.disk.get_step_count()).is_some() {
                Some(StopKind::ClusterPowerLoss)
            } else if self.disk.is_halted() {
                Some(StopKind::choose_random(injector))
            } else if is_disk_error && injector.is_one_in(2) {
                // An operator restarts the process, which discards its record of the error.
                Some(StopKind::Kill)
            } else {
                // A killed process's unsynced data can be lost only until the next sync.
                let is_power_lost =
                    plan.rate > 0 && self.is_power_loss_pending && injector.is_one_in(4);
                is_power_lost.then_some(StopKind::PowerLoss)
            };
        self.disk.restart();
        self.is_power_loss_pending = stop_kind.is_none_or(|kind| kind == StopKind::Kill)
            && if fault.is_some() { injector.is_one_in(2) } else { self.is_power_loss_pending };
        InjectedFault { is_disk_error, stop: stop_kind }
    }

    pub fn stop_process(&mut self, kind: StopKind) {
        // Writes from the process's destructors must not reach the disk.
        self.disk.halt();
        self.process = None;
        if kind == StopKind::Kill { self.disk.restart() } else { self.disk.lose_power() }
    }
}
