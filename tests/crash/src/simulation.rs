//! The cluster and its model, the readers that compare the two, and the concurrent events.

use std::collections::BTreeSet;
use std::time::Duration;

use mini_dfs_protocol::messages::{
    GetListingRequest, HdfsFileStatus, LocatedBlock, RecoverLeaseRequest,
};

use crate::cluster::Cluster;
use crate::datanode::{NodeIndex, StorageArena, to_node_index};
use crate::machine::StopKind;
use crate::model::{FileId, Model};
use crate::run::Run;
use crate::session::MAX_ROUNDS;

pub const PATHS: [&str; 3] = ["/a", "/b", "/c"];

/// The range of a run's write sizes. The larger ones are slow, and therefore rare.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DataSize {
    /// Packets are short, so a datanode flushes each of them.
    Small,
    /// Full packets stay in a datanode's write buffer.
    Medium,
    /// Files reach the second segment of a replica file.
    Large,
}

pub struct Simulation<'a> {
    pub cluster: Cluster<'a>,
    pub model: Model,
    pub data_size: DataSize,
    /// Whether the run ends with a full-disk phase. The phase is slow, so one seed in 10 has it.
    pub fills_disks: bool,
}

impl<'a> Simulation<'a> {
    pub fn new(run: Run, arena: &'a StorageArena) -> Self {
        let data_size = match run.seed {
            seed if seed % 100 == 99 => DataSize::Large,
            seed if seed % 5 == 3 => DataSize::Medium,
            _ => DataSize::Small,
        };
        let (cluster, model) = (Cluster::new(run, arena), Model::default());
        Self { cluster, model, data_size, fills_disks: run.seed % 10 == 7 }
    }

    /// May run a fault or another event that is concurrent with the current client's operation.
    pub fn run_concurrent_event(&mut self) {
        let cluster = &mut self.cluster;
        let node = cluster.injector.choose_below(cluster.datanodes.len());
        if cluster.injector.is_one_in(cluster.injector.rates.machine_crash) {
            let is_datanode = !cluster.injector.is_one_in(3);
            let kind = StopKind::choose_random(&mut cluster.injector);
            cluster.stop_machine(is_datanode.then_some(node), kind);
        }
        match cluster.injector.choose_below(200) {
            0..12 => cluster.start_datanode(node),
            12..24 => cluster.run_session(node),
            24..30 => cluster.run_background_task(node),
            30..42 => cluster.deliver_delayed_message(),
            42..48 => cluster.run_round(1),
            48 => cluster.run_round(35),
            49 => cluster.run_round(65),
            50 => {
                let path = cluster.injector.choose_from(&PATHS);
                self.recover_lease(path);
            }
            51..60 => self.list_files().iter().for_each(|file| _ = self.read_file(file)),
            60..70 => _ = cluster.fire_next_timeout(cluster.pipeline_time + Duration::from_secs(1)),
            70..110 => {
                (0..cluster.injector.choose_below(20)).for_each(|_| _ = cluster.run_random_step())
            }
            _ => {}
        }
    }

    pub fn recover_lease(&mut self, path: &str) {
        let request = RecoverLeaseRequest { src: path.into(), client_name: "recoverer".into() };
        let result = self.cluster.call_namenode(&request);
        let should_succeed = self.model.paths.contains_key(path);
        assert!(result.is_ok() == should_succeed, "recoverLease of {path} returns {result:?}");
    }

    /// Lists all files with their blocks, and checks them against the model.
    pub fn list_files(&mut self) -> Vec<HdfsFileStatus> {
        let request =
            GetListingRequest { src: "/".into(), need_location: true, ..Default::default() };
        let response = self.cluster.call_namenode(&request).expect("the root can be listed");
        let files = response.listing.unwrap_or_default().entries;
        let to_path = |file: &HdfsFileStatus| format!("/{}", String::from_utf8_lossy(&file.name));
        let actual = files.iter().map(|file| (to_path(file), file.file_id())).collect();
        assert!(self.model.paths == actual, "listed {actual:?}, expected {:?}", self.model.paths);
        for file in files.iter().filter(|file| !is_open(file)) {
            self.model.check_closed_file(
                file.file_id(),
                file.length as usize,
                self.cluster.fault_counts,
            );
        }
        files
    }

    /// Reads and checks every listed replica of `file`. Returns whether all were readable.
    fn read_file(&mut self, file: &HdfsFileStatus) -> bool {
        let (Some(located_blocks), id) = (&file.locations, file.file_id()) else { return false };
        let open_block =
            located_blocks.last_block.as_ref().filter(|_| !located_blocks.is_last_block_complete);
        if open_block.is_none() {
            self.model.check_length(
                id,
                located_blocks.file_length as usize,
                self.cluster.fault_counts,
            );
        }
        let complete_blocks =
            located_blocks.blocks.iter().filter(|block| block.offset < located_blocks.file_length);
        let blocks = complete_blocks
            .map(|block| (block, false))
            .chain(open_block.map(|block| (block, true)));
        let mut is_readable = true;
        for (block, is_open) in blocks {
            for datanode_info in &block.locations {
                is_readable &= self
                    .read_replica(id, block, is_open, to_node_index(&datanode_info.id))
                    .is_some();
            }
        }
        is_readable
    }

    fn read_replica(
        &mut self,
        file_id: FileId,
        LocatedBlock { block, offset, .. }: &LocatedBlock,
        is_open: bool,
        node: NodeIndex,
    ) -> Option<()> {
        self.cluster.flush_replica(node, block.id());
        let (replica, bytes) = self.cluster.run_on_datanode(node, |datanode| {
            let (replica, visible_length) =
                datanode.store().get_visible_replica(block.id(), block.stamp())?;
            // A datanode rejects the read if its replica is shorter than the namenode's length.
            let length = block.num_bytes().max(if is_open { visible_length } else { 0 });
            Ok((replica, datanode.export_replica(replica, length)?))
        })?;
        tracing::debug!("dn{node} serves {} bytes of {replica:?}", bytes.len());
        let end_offset = *offset as usize + bytes.len();
        self.model.check_bytes(file_id, *offset as usize, &bytes);
        if is_open {
            self.cluster.check_replica_length(node, block.id(), bytes.len() as u64);
            self.model.check_length(file_id, end_offset, self.cluster.fault_counts);
            // A newer stamp is from a pipeline recovery that may never be committed.
            if replica.stamp == block.stamp() {
                self.model.record_visible_length(file_id, end_offset);
            }
        }
        Some(())
    }

    /// Waits until every file is closed and fully replicated, and no disk has any other replica.
    pub fn wait_until_healthy(&mut self) {
        let mut files = Vec::new();
        for round in 0..MAX_ROUNDS as u64 {
            self.cluster.run_round(round.min(10));
            self.cluster.deliver_delayed_message();
            self.cluster.time_out_receivers();
            files = self.list_files();
            let expected_count: Option<usize> =
                files.iter().map(|file| self.count_placed_replicas(file)).sum();
            let datanodes = self.cluster.datanodes.iter().map(|machine| machine.process.as_ref());
            let stored_count =
                datanodes.map(|datanode| Some(datanode?.store().count_replicas())).sum();
            if expected_count.is_some()
                && expected_count == stored_count
                && files.iter().all(|file| self.read_file(file))
            {
                return;
            }
        }
        tracing::debug!("{files:#?}");
        panic!("the cluster is not healthy after {MAX_ROUNDS} rounds");
    }

    /// Returns the replica count of `file` if it is closed and satisfies the placement policy.
    fn count_placed_replicas(&self, file: &HdfsFileStatus) -> Option<usize> {
        let replication = self.cluster.datanodes.len().min(file.replication() as usize);
        let is_placed = |block: &LocatedBlock| {
            let racks: BTreeSet<_> = block.locations.iter().map(|info| info.location()).collect();
            block.locations.len() == replication
                && racks.len() == replication.min(2)
                && !block.corrupt
        };
        let blocks = &file.locations.as_ref()?.blocks;
        (!is_open(file) && blocks.iter().all(is_placed)).then_some(blocks.len() * replication)
    }
}

pub fn is_open(file: &HdfsFileStatus) -> bool {
    file.locations.as_ref().is_some_and(|located_blocks| located_blocks.under_construction)
}
