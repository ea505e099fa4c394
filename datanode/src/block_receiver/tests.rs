use std::assert_matches;
use std::path::Path;
use std::sync::Arc;

use mini_dfs_disk::fake::FakeDisk;
use mini_dfs_protocol::checksum::{CHUNK_BYTES, Checksum};
use mini_dfs_protocol::messages::{PipelineAck, WriteStage};
use mini_dfs_protocol::transfer::read_message;
use mini_dfs_protocol::{BlockId, Message};

use super::*;
use crate::store::ReplicaStore;

const SUCCESS: i32 = Status::Success as i32;
const PACKET_COUNT: usize = MAX_UNACKED_PACKETS + 2;

impl PipelineNode for ReplicaStore {
    fn store(&self) -> &ReplicaStore {
        self
    }

    fn report_replica(&self, _: BlockId) {}

    fn handle_open_error(&self, _: BlockId, _: &DatanodeError) {}

    fn run_disk_tasks<T>(
        mut tasks: impl ExactSizeIterator<Item = T> + Send,
        run_task: impl Fn(T) -> Result<()> + Sync,
    ) -> Result<()> {
        tasks.try_for_each(run_task)
    }
}

fn open_store() -> ReplicaStore {
    ReplicaStore::open(Arc::new(FakeDisk::new(0)), Path::new("/store")).unwrap()
}

/// Returns the first receiver of a two-datanode pipeline, which has read and forwarded
/// `PACKET_COUNT` packets of one chunk, and has no downstream ack.
fn fill_window(store: &ReplicaStore, now: Instant) -> BlockReceiver<'_, ReplicaStore> {
    let op = OpWriteBlock {
        targets: vec![Default::default()],
        stage: WriteStage::SetupCreate.into(),
        checksum: Checksum::DEFAULT.to_spec(),
        ..Default::default()
    };
    let mut receiver = BlockReceiver::new(vec![store], Box::new(op)).unwrap();
    let result = receiver.open_replicas();
    receiver.handle_completion(result);
    receiver.read_downstream(&build_success().encode_length_delimited_to_vec()[..]);
    assert_matches!(receiver.poll(now), Action::WriteUpstream);
    receiver.write_upstream(io::sink());

    let (data, mut checksums, mut packets) = ([7; CHUNK_BYTES], Vec::new(), Vec::new());
    Checksum::DEFAULT.compute(&data, &mut checksums);
    for index in 0..PACKET_COUNT {
        let header = PacketPrefix {
            offset_in_block: (index * CHUNK_BYTES) as u64,
            seqno: index as i64,
            checksums_len: checksums.len(),
            data_len: data.len(),
            ..Default::default()
        };
        header.write(&mut packets, &checksums, &data).unwrap();
    }
    assert_eq!(receive_packets(&mut receiver, &packets, now), MAX_UNACKED_PACKETS);
    receiver
}

/// Receives and persists packets until `poll` returns another action. Returns the packet count.
fn receive_packets(
    receiver: &mut BlockReceiver<'_, ReplicaStore>,
    mut upstream: &[u8],
    now: Instant,
) -> usize {
    let mut packet_count = 0;
    loop {
        match receiver.poll(now) {
            Action::ReceivePacket { .. } => {
                receiver.receive_packet(&mut upstream, Some(io::sink()));
                packet_count += 1;
            }
            Action::Persist(durability) => {
                let result = receiver.replicas_mut().persist(durability);
                receiver.handle_completion(result);
            }
            _ => return packet_count,
        }
    }
}

fn take_upstream_ack(receiver: &mut BlockReceiver<'_, ReplicaStore>, now: Instant) -> PipelineAck {
    assert_matches!(receiver.poll(now), Action::WriteUpstream);
    let mut output = Vec::new();
    receiver.write_upstream(&mut output);
    read_message(&mut &output[..]).unwrap()
}

#[test]
fn full_window_admits_one_packet_per_downstream_ack() {
    let (store, now) = (open_store(), Instant::now());
    let mut receiver = fill_window(&store, now);
    for seqno in 0..2 {
        assert_matches!(receiver.poll(now), Action::Wait { upstream: false, downstream: true, .. });
        let ack = PipelineAck { seqno, replies: vec![SUCCESS], ..Default::default() };
        receiver.read_downstream(&ack.encode_length_delimited_to_vec()[..]);
        assert_eq!(receive_packets(&mut receiver, &[], now), 1);
        let ack = take_upstream_ack(&mut receiver, now);
        assert_eq!((ack.seqno, ack.replies), (seqno, vec![SUCCESS; 2]));
    }
}

#[test]
fn timeout_with_full_window_blames_next_datanode_and_stores_forwarded_packets() {
    let (store, start) = (open_store(), Instant::now());
    let mut receiver = fill_window(&store, start);
    let deadline = start + receiver.ack_timeout();
    assert_matches!(receiver.poll(deadline), Action::Wait { timeout: Duration::ZERO, .. });
    receiver.handle_timeout();

    let ack = take_upstream_ack(&mut receiver, deadline);
    assert_eq!(ack.replies, [SUCCESS, Status::Error as i32]);
    assert_matches!(receiver.poll(deadline), Action::Close(Err(PipelineError::Downstream(_))));
    let [replica] = store.list_replicas()[..] else { panic!("expected one replica") };
    let state = store.init_replica_recovery(replica.id, replica.stamp).unwrap().unwrap();
    assert_eq!(state.replica_length, (PACKET_COUNT * CHUNK_BYTES) as u64);
}
