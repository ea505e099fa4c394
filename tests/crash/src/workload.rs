//! The phases of a run: client operations with faults, and then a fault-free recovery.

use mini_dfs_protocol::messages::*;
use mini_dfs_protocol::{ExceptionClass, RemoteException};

use crate::machine::StopKind;
use crate::model::Guarantee;
use crate::run::Summary;
use crate::simulation::{DataSize, PATHS, Simulation, is_open};
use crate::writer::Writer;

const CLIENT_COUNT: usize = 2;
/// The block bytes in one segment of a replica file.
const SEGMENT_DATA_BYTES: usize = 508 << 10;

#[derive(Default)]
struct TestClient {
    /// The client name, which changes when a crashed client is replaced.
    name: String,
    writer: Option<Writer>,
}

impl Simulation<'_> {
    pub fn run_workload(mut self) -> Summary {
        let mut clients: [TestClient; CLIENT_COUNT] = Default::default();
        self.cluster.run_round(0);
        for operation_index in 0..self.cluster.injector.choose_from(&[6, 12, 24]) {
            let client = &mut clients[self.cluster.injector.choose_from(&[0, 0, 1])];
            if client.name.is_empty() {
                client.name = format!("client{operation_index}");
            }
            self.run_random_operation(client);
            self.run_concurrent_event();
        }

        tracing::debug!("fault injection ends");
        let rates = std::mem::take(&mut self.cluster.injector.rates);
        if self.cluster.injector.is_one_in(2) {
            self.cluster.stop_machine(None, StopKind::ClusterPowerLoss);
        }
        self.cluster.time_out_receivers();
        self.wait_until_healthy();
        self.cluster.stop_machine(None, StopKind::ClusterPowerLoss);
        self.wait_until_healthy();
        if self.fills_disks {
            self.delete_on_full_disks(rates);
        }
        // A sweep cuts the power only at the steps before the log is damaged.
        let step_counts = self.cluster.build_summary().step_counts;
        self.erase_last_edit();
        Summary { step_counts, ..self.cluster.build_summary() }
    }

    fn run_random_operation(&mut self, client: &mut TestClient) {
        let path = self.cluster.injector.choose_from(&PATHS);
        let choice = self.cluster.injector.choose_below(20);
        let Some(mut writer) = client.writer.take() else {
            match choice {
                _ if self.model.paths.is_empty() => {
                    client.writer = self.create_file(&client.name, path)
                }
                0..4 => client.writer = self.create_file(&client.name, path),
                4..6 => self.rename_file(path),
                6 => self.delete_file(path),
                7..9 => self.set_replication(path),
                9..13 => self.truncate_file(),
                _ => client.writer = self.append_file(&client.name),
            }
            return;
        };
        if self.cluster.injector.is_one_in(8) {
            self.send_pipeline_heartbeat(&mut writer);
        }
        let (byte_count, guarantee) = (self.choose_write_size(), self.choose_guarantee());
        let result = match choice {
            0..2 => None,
            2..7 => self.close_writer(&mut writer).map(|()| false),
            _ => self.write_bytes(&mut writer, byte_count, guarantee).map(|()| true),
        };
        match result {
            Some(is_open) => client.writer = is_open.then_some(writer),
            None => {
                self.abort_writer(writer);
                client.name.clear();
            }
        }
    }

    /// Returns a size that often ends in the previous write's chunk or page, to force a rewrite.
    fn choose_write_size(&mut self) -> usize {
        let injector = &mut self.cluster.injector;
        match self.data_size {
            DataSize::Large if injector.is_one_in(3) => {
                SEGMENT_DATA_BYTES - injector.choose_from(&[0, 1, 700, 5000])
            }
            DataSize::Medium if injector.is_one_in(3) => {
                injector.choose_from(&[32 << 10, 40_000, 70_000])
            }
            _ if injector.is_one_in(8) => injector.choose_from(&[512, 4096]),
            _ => {
                let max_bytes = injector.choose_from(&[600, 10_000]);
                1 + injector.choose_below(max_bytes)
            }
        }
    }

    fn choose_guarantee(&mut self) -> Option<Guarantee> {
        let (flushed, synced) = (Some(Guarantee::Flushed), Some(Guarantee::Synced));
        self.cluster.injector.choose_from(&[None, flushed, synced, synced])
    }

    fn create_file(&mut self, client_name: &str, path: &str) -> Option<Writer> {
        let injector = &mut self.cluster.injector;
        let overwrite = injector.is_one_in(2);
        let request = CreateRequest {
            src: path.into(),
            client_name: client_name.into(),
            create_flag: CREATE_FLAG_CREATE | if overwrite { CREATE_FLAG_OVERWRITE } else { 0 },
            replication: injector.choose_from(&[1, 2, 3, 3]),
            block_size: injector.choose_from(match self.data_size {
                DataSize::Small => &[4096, 12 << 10, 64 << 10],
                DataSize::Medium => &[64 << 10, 128 << 10],
                DataSize::Large => &[1 << 20],
            }),
            ..Default::default()
        };
        let result = self.cluster.call_namenode(&request);
        let should_succeed = overwrite || !self.model.paths.contains_key(path);
        assert!(result.is_ok() == should_succeed, "create of {path} returns {result:?}");
        let status = result.ok()?.status?;
        self.model.create_file(path, status.file_id());
        Some(self.create_writer(client_name, request.src, status, None))
    }

    fn append_file(&mut self, client_name: &str) -> Option<Writer> {
        let (src, _) = self.choose_closed_file()?;
        let request = AppendRequest { src, client_name: client_name.into(), flag: None };
        let response =
            self.cluster.call_namenode(&request).inspect_err(assert_under_replicated).ok()?;
        Some(self.create_writer(client_name, request.src, response.status?, response.block))
    }

    fn truncate_file(&mut self) {
        let Some((src, old_length)) = self.choose_closed_file() else { return };
        let (file_id, injector) = (self.model.paths[&src], &mut self.cluster.injector);
        let length = injector.choose_below(old_length + 1);
        let length = length - length % injector.choose_from(&[1, 1, 512, 4096]);
        let request =
            TruncateRequest { src, new_length: length as u64, client_name: "truncator".into() };
        if self.cluster.call_namenode(&request).inspect_err(assert_under_replicated).is_ok() {
            self.model.truncate_file(file_id, length);
        }
    }

    /// Returns the path and length of a random file, or `None` if lease recovery does not close it
    /// within four attempts.
    fn choose_closed_file(&mut self) -> Option<(String, usize)> {
        let index = self.cluster.injector.choose_below(self.model.paths.len());
        let (path, file_id) =
            self.model.paths.iter().nth(index).map(|(path, &file_id)| (path.clone(), file_id))?;
        for _ in 0..4 {
            if !is_open(&self.list_files()[index]) {
                return Some((path, self.model.get_closed_length(file_id)?));
            }
            self.recover_lease(&path);
            (0..2).for_each(|_| self.cluster.run_round(2));
        }
        None
    }

    fn rename_file(&mut self, src: &str) {
        let dst = self.cluster.injector.choose_from(&PATHS);
        let result =
            self.cluster.call_namenode(&RenameRequest { src: src.into(), dst: dst.into() });
        let paths = &mut self.model.paths;
        let moved_id =
            (src == dst || !paths.contains_key(dst)).then(|| paths.remove(src)).flatten();
        let result = result.map(|response| response.result);
        assert_eq!(result, Ok(moved_id.is_some()), "rename of {src} to {dst}");
        paths.extend(moved_id.map(|file_id| (dst.to_owned(), file_id)));
    }

    fn delete_file(&mut self, path: &str) {
        let result =
            self.cluster.call_namenode(&DeleteRequest { src: path.into(), recursive: false });
        let expected = self.model.paths.remove(path).is_some();
        assert_eq!(result.map(|response| response.result), Ok(expected), "delete of {path}");
    }

    fn set_replication(&mut self, path: &str) {
        let replication = self.cluster.injector.choose_from(&[1, 2, 3]);
        let result =
            self.cluster.call_namenode(&SetReplicationRequest { src: path.into(), replication });
        let expected = self.model.paths.contains_key(path);
        assert_eq!(
            result.map(|response| response.result),
            Ok(expected),
            "setReplication of {path}"
        );
    }
}

/// Asserts that `exception` reports under-replication, the only valid reason to reject an append to
/// or a truncation of a closed file. Hadoop has no exception class for it.
fn assert_under_replicated(exception: &RemoteException) {
    let is_expected = exception.get_class() == Some(ExceptionClass::Io)
        && exception.message.contains("not sufficiently replicated");
    assert!(is_expected, "unexpected exception for a closed file: {exception}");
}
