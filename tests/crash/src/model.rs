//! The expected state of the files, derived from the responses to clients. A violation panics.

use std::collections::BTreeMap;
use std::fmt::Display;

pub type FileId = u64;

/// The panic payload for a file or replica that is shorter than its acknowledged length.
pub struct DataLoss(pub String);

pub fn check_no_data_loss(subject: impl Display, length: u64, acked_length: u64) {
    if length < acked_length {
        let message = format!("{subject} has {length} bytes, expected at least {acked_length}");
        std::panic::panic_any(DataLoss(message));
    }
}

/// Counts of the faults that invalidate the guarantees for flushed and visible bytes.
#[derive(Clone, Copy, Debug, Default)]
pub struct FaultCounts {
    /// The number of datanode power losses and disk failures.
    pub cache_losses: u64,
    /// The number of cache losses, and of datanodes that were killed, were replaced in a pipeline,
    /// or may be declared dead.
    pub disruption_count: u64,
}

/// The reason that a prefix of an open file must be preserved.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Guarantee {
    /// `hsync` or `close` has returned. The guarantee holds under every fault.
    Synced,
    /// `hflush` has returned. The guarantee holds until a datanode loses power or its disk fails.
    Flushed,
}

/// One period during which a file was open.
#[derive(Clone, Copy, Debug)]
pub struct Lease {
    file_id: FileId,
    /// The number of earlier leases on the file.
    index: usize,
}

#[derive(Debug, Default)]
struct File {
    /// The exact content of a closed file, or all that has been written to an open one.
    content: Vec<u8>,
    /// The length at the end of each lease.
    closed_lengths: Vec<usize>,
    open_state: Option<OpenState>,
}

#[derive(Debug)]
struct OpenState {
    initial_faults: FaultCounts,
    synced_length: usize,
    /// The flushed length, and the count of cache losses before that flush.
    last_flush: (usize, u64),
    /// The maximum length that a reader has seen. It is preserved unless there is a disruption.
    visible_length: usize,
}

impl OpenState {
    fn compute_guaranteed_length(&self, fault_counts: FaultCounts) -> usize {
        let (flushed_length, cache_losses) = self.last_flush;
        self.synced_length.max(if cache_losses == fault_counts.cache_losses {
            flushed_length
        } else {
            0
        })
    }
}

#[derive(Debug, Default)]
pub struct Model {
    pub paths: BTreeMap<String, FileId>,
    files: BTreeMap<FileId, File>,
}

impl Model {
    pub fn create_file(&mut self, path: &str, id: FileId) {
        assert!(self.files.insert(id, File::default()).is_none(), "file id {id} is reused");
        self.paths.insert(path.to_owned(), id);
    }

    /// Returns `None` unless the file is known to be closed.
    pub fn get_closed_length(&self, id: FileId) -> Option<usize> {
        let file = &self.files[&id];
        file.open_state.is_none().then_some(file.content.len())
    }

    fn get_file_mut(&mut self, id: FileId) -> &mut File {
        self.files.get_mut(&id).expect("the file was created")
    }

    /// Opens a closed file, and returns its content.
    pub fn open_file(&mut self, id: FileId, initial_faults: FaultCounts) -> (Lease, Vec<u8>) {
        let file = self.get_file_mut(id);
        let synced_length = file.content.len();
        file.open_state = Some(OpenState {
            initial_faults,
            synced_length,
            last_flush: (0, 0),
            visible_length: 0,
        });
        (Lease { file_id: id, index: file.closed_lengths.len() }, file.content.clone())
    }

    pub fn record_write(&mut self, lease: Lease, content: &[u8]) {
        let file = self.get_file_mut(lease.file_id);
        if file.closed_lengths.len() == lease.index {
            content.clone_into(&mut file.content);
        }
    }

    /// `fault_counts` are the counts from before the writer's flush or sync.
    pub fn record_guarantee(
        &mut self,
        lease: Lease,
        guarantee: Guarantee,
        length: usize,
        fault_counts: FaultCounts,
    ) {
        let file = self.get_file_mut(lease.file_id);
        match (file.closed_lengths.get(lease.index), &mut file.open_state, guarantee) {
            (Some(_), _, Guarantee::Flushed) => {}
            (Some(&closed_length), _, Guarantee::Synced) => {
                let subject = format_args!("closed file {}", lease.file_id);
                check_no_data_loss(subject, closed_length as u64, length as u64);
            }
            (None, Some(open), Guarantee::Synced) => open.synced_length = length,
            (None, Some(open), Guarantee::Flushed) => {
                open.last_flush = (length, fault_counts.cache_losses)
            }
            (None, None, _) => unreachable!("{lease:?} has ended without a closed length"),
        }
    }

    pub fn record_close(&mut self, lease: Lease, length: usize, fault_counts: FaultCounts) {
        self.record_guarantee(lease, Guarantee::Synced, length, fault_counts);
        if self.get_file_mut(lease.file_id).closed_lengths.len() == lease.index {
            self.check_closed_file(lease.file_id, length, fault_counts);
        }
    }

    pub fn truncate_file(&mut self, id: FileId, length: usize) {
        self.get_file_mut(id).content.truncate(length);
    }

    /// Checks a file that the namenode lists as closed. From then on its content is fixed.
    pub fn check_closed_file(&mut self, id: FileId, length: usize, fault_counts: FaultCounts) {
        self.check_length(id, length, fault_counts);
        let file = self.get_file_mut(id);
        if let Some(OpenState { initial_faults, visible_length, .. }) = file.open_state.take() {
            assert!(
                length >= visible_length
                    || initial_faults.disruption_count != fault_counts.disruption_count,
                "file {id} is closed with {length} bytes, but a reader saw {visible_length}"
            );
            file.content.truncate(length);
            file.closed_lengths.push(length);
        }
    }

    /// Checks the `length` that was returned to a reader of file `id`.
    pub fn check_length(&self, id: FileId, length: usize, fault_counts: FaultCounts) {
        let File { content, open_state, .. } = &self.files[&id];
        let max_length = content.len();
        let min_length = open_state
            .as_ref()
            .map_or(max_length, |open_state| open_state.compute_guaranteed_length(fault_counts));
        check_no_data_loss(format_args!("file {id}"), length as u64, min_length as u64);
        assert!(
            length <= max_length,
            "file {id} has {length} bytes, expected at most {max_length}"
        );
    }

    pub fn record_visible_length(&mut self, id: FileId, length: usize) {
        if let Some(open_state) = &mut self.get_file_mut(id).open_state {
            open_state.visible_length = open_state.visible_length.max(length);
        }
    }

    /// Checks the `bytes` that a reader was served at `offset`.
    pub fn check_bytes(&self, id: FileId, offset: usize, bytes: &[u8]) {
        let range = offset..offset + bytes.len();
        let is_expected = self.files[&id].content.get(range.clone()) == Some(bytes);
        assert!(is_expected, "file {id} has unexpected bytes in the range {range:?}");
    }
}
