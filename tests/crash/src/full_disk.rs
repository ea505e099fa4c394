//! Two final phases of a run: every disk stays full, and the edit log loses its last frame.

use std::path::Path;

use mini_dfs_disk::AccessMode;
use mini_dfs_namenode::LogError;
use mini_dfs_namenode::log::EditLog;
use mini_dfs_protocol::messages::{
    CREATE_FLAG_CREATE, CompleteRequest, CreateRequest, DeleteRequest,
};

use crate::fault_injector::FaultRates;
use crate::machine::StopKind;
use crate::namenode::is_log_shortage;
use crate::simulation::Simulation;

/// The number of empty files. Deleting them frees no replica, and logs several times the reserve.
const EMPTY_FILE_COUNT: usize = 40;

impl Simulation<'_> {
    /// Keeps every disk full, and deletes every file with faults at `rates`. The cluster must be
    /// healthy.
    pub fn delete_on_full_disks(&mut self, rates: FaultRates) {
        for path in (0..EMPTY_FILE_COUNT).map(|index| format!("/empty{index}")) {
            assert!(self.try_create_empty_file(&path), "create of {path} fails with free space");
        }
        self.cluster.set_disks_full(true);
        self.cluster.stop_machine(None, StopKind::ClusterPowerLoss);
        self.wait_until_healthy();
        assert!(!self.try_create_empty_file("/rejected"), "create succeeds on a full disk");

        self.cluster.injector.rates = rates;
        let mut paths: Vec<_> = self.model.paths.keys().cloned().collect();
        while let Some(path) = self.cluster.injector.remove_random(&mut paths) {
            let request = DeleteRequest { src: path.clone(), recursive: false };
            let result = self.cluster.call_namenode(&request);
            assert_eq!(result.map(|response| response.result), Ok(true), "delete of {path}");
            self.model.paths.remove(&path);
            self.run_concurrent_event();
        }
        self.cluster.injector.rates = FaultRates::default();
        self.cluster.stop_machine(None, StopKind::ClusterPowerLoss);
        self.wait_until_healthy();

        self.cluster.set_disks_full(false);
        assert!(self.try_create_empty_file("/accepted"), "create fails after space is freed");
    }

    /// Returns `false` if the namenode rejects the call for lack of space.
    fn try_create_empty_file(&mut self, path: &str) -> bool {
        let (src, client_name) = (path.to_owned(), "creator".to_owned());
        let request = CreateRequest {
            src: src.clone(),
            client_name: client_name.clone(),
            create_flag: CREATE_FLAG_CREATE,
            replication: 1,
            block_size: 4096,
            ..Default::default()
        };
        let response = match self.cluster.call_namenode(&request) {
            Err(exception) if is_log_shortage(&exception) => return false,
            result => result.expect("the path does not exist"),
        };
        self.model.create_file(path, response.status.expect("create returns a status").file_id());
        let result =
            self.cluster.call_namenode(&CompleteRequest { src, client_name, ..Default::default() });
        assert_eq!(result.map(|response| response.result), Ok(true), "complete of {path}");
        true
    }

    /// Stops the namenode after an acknowledged edit, and erases that edit. The log must not open.
    /// This ends the run.
    pub fn erase_last_edit(&mut self) {
        assert!(self.try_create_empty_file("/last"), "create of /last fails with free space");
        let kind = StopKind::choose_random(&mut self.cluster.injector);
        let namenode = self.cluster.namenode.process.as_mut().expect("the namenode is running");
        if kind != StopKind::Kill {
            namenode.sync_marker().expect("fault injection has ended");
        }
        // Use the end offset, since a power loss may have left nonzero bytes in the reserve.
        let end_offset = namenode.get_log_end_offset();
        self.cluster.stop_machine(None, kind);

        let (disk, directory) = (self.cluster.namenode.share_disk(), Path::new("/name"));
        let file =
            disk.open(&EditLog::get_path(directory), AccessMode::Write).expect("the log exists");
        file.write_at(&[0; 512], end_offset - 512).expect("the log is writable");
        let error = EditLog::open(&disk, directory, |_| Ok::<_, String>(())).err();
        let is_detected = matches!(error, Some(LogError::LostEdits(_) | LogError::Corrupt { .. }));
        assert!(is_detected, "opening a log without its last acknowledged edit returns {error:?}");
    }
}
