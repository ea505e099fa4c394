//! The cluster's disks, NICs and rack uplinks, and the transfers over them.
//!
//! A transfer has one or two streams: for example, a task reads its input from one host while it
//! writes its output to three. Each stream is a separate flow, like a TCP connection, and the
//! transfer's progress is that of its slowest stream.

use mini_dfs_scheduler::{HostId, RackId, Topology};

use crate::flow::{FlowId, Flows, LinkId, Transfer};
use crate::scenario::Scenario;

/// The two directions of a NIC or an uplink.
#[derive(Clone, Copy, Debug)]
pub(super) struct Duplex {
    pub egress: LinkId,
    pub ingress: LinkId,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct HostLinks {
    pub disk: LinkId,
    pub nic: Duplex,
    rack: RackId,
}

/// One stage of a stream's path.
#[derive(Clone, Copy, Debug)]
pub(super) enum Hop {
    /// A read from or a write to a host's disk.
    Disk(HostId),
    /// A transfer from the first host to the second; it uses no link if the hosts are equal.
    Network(HostId, HostId),
}

/// Identifies a running transfer. The id is reused after the transfer ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct TransferId(u32);

/// A transfer that has finished or been cancelled.
#[derive(Clone, Copy, Debug)]
pub(super) struct TransferResult<Owner> {
    pub id: TransferId,
    pub owner: Owner,
    pub bytes: u64,
}

/// The reason why [`Network::advance_time`] returned.
pub(super) enum Advance<Owner> {
    /// The time reached `until_s`.
    ReachedLimit,
    /// One stream finished, and its transfer continues.
    StreamFinished,
    TransferFinished(TransferResult<Owner>),
}

/// The maximum number of streams in a transfer.
const MAX_STREAMS: usize = 2;

#[derive(Clone, Copy, Debug)]
struct Stream {
    flow: FlowId,
    bytes: u64,
    /// The number of times that the stream leaves a host, and a rack.
    nic_hops: u32,
    uplink_count: u32,
}

#[derive(Debug)]
struct ActiveTransfer<Owner> {
    owner: Owner,
    bytes: u64,
    /// The unfinished streams.
    streams: [Option<Stream>; MAX_STREAMS],
}

#[derive(Debug)]
pub(super) struct Network<Owner> {
    pub flows: Flows<(TransferId, usize)>,
    pub hosts: Vec<HostLinks>,
    pub uplinks: Vec<Duplex>,
    /// The bytes sent between hosts by streams that have ended.
    pub nic_bytes: u64,
    /// The bytes sent between racks by streams that have ended.
    pub uplink_bytes: u64,
    transfers: Vec<Option<ActiveTransfer<Owner>>>,
    /// For each transfer, the hosts whose disks it uses.
    disks_used: Vec<Vec<HostId>>,
    free_ids: Vec<TransferId>,
    /// A reused buffer, which avoids an allocation per stream.
    path: Vec<LinkId>,
}

impl<Owner: Copy> Network<Owner> {
    pub fn new(scenario: &Scenario, topology: &Topology) -> Self {
        let mut flows = Flows::default();
        let add_duplex = |flows: &mut Flows<_>, bytes_per_s| Duplex {
            egress: flows.add_link(bytes_per_s),
            ingress: flows.add_link(bytes_per_s),
        };
        let get_uplink_rate =
            |rack| scenario.network.get_uplink_rate(topology.get_rack_hosts(rack).len()).0;
        let uplinks =
            topology.racks().map(|rack| add_duplex(&mut flows, get_uplink_rate(rack))).collect();
        let hosts = topology.hosts().map(|host| HostLinks {
            disk: flows.add_link(scenario.cluster.disk.0),
            nic: add_duplex(&mut flows, scenario.network.nic.0),
            rack: topology.get_rack(host),
        });
        Self {
            hosts: hosts.collect(),
            flows,
            uplinks,
            nic_bytes: 0,
            uplink_bytes: 0,
            transfers: Vec::new(),
            disks_used: Vec::new(),
            free_ids: Vec::new(),
            path: Vec::new(),
        }
    }

    pub fn now_s(&self) -> f64 {
        self.flows.now_s()
    }

    pub fn is_idle(&self) -> bool {
        self.free_ids.len() == self.transfers.len()
    }

    /// Starts a disk-to-disk copy of `bytes`, which must be positive, with no rate limit.
    pub fn start_copy(&mut self, owner: Owner, bytes: u64, from: HostId, to: HostId) -> TransferId {
        let hops = [Hop::Disk(from), Hop::Network(from, to), Hop::Disk(to)];
        self.start_transfer(owner, bytes, f64::INFINITY, [(bytes, &hops), (0, &[])])
    }

    /// Starts a transfer of `bytes`, which must be positive, at no more than `max_rate`. Each of
    /// `streams` has its own size and path. Empty streams are omitted; one must be non-empty.
    pub fn start_transfer(
        &mut self,
        owner: Owner,
        bytes: u64,
        max_rate: f64,
        streams: [(u64, &[Hop]); MAX_STREAMS],
    ) -> TransferId {
        let id = self.free_ids.pop().unwrap_or_else(|| {
            self.transfers.push(None);
            self.disks_used.push(Vec::new());
            TransferId(self.transfers.len() as u32 - 1)
        });
        let streams = std::array::from_fn(|index| {
            let (size, hops) = streams[index];
            let max_rate = max_rate * (size as f64 / bytes as f64);
            (size > 0).then(|| self.start_stream((id, index), size, max_rate, hops))
        });
        self.transfers[id.0 as usize] = Some(ActiveTransfer { owner, bytes, streams });
        id
    }

    fn start_stream(
        &mut self,
        tag: (TransferId, usize),
        bytes: u64,
        max_rate: f64,
        hops: &[Hop],
    ) -> Stream {
        let (mut nic_hops, mut uplink_count) = (0, 0);
        self.path.clear();
        let mut add_link = |link| self.path.push(link);
        for &hop in hops {
            match hop {
                Hop::Disk(host) => {
                    add_link(self.hosts[host.index()].disk);
                    self.disks_used[tag.0.0 as usize].push(host);
                }
                Hop::Network(from, to) if from != to => {
                    let (from, to) = (&self.hosts[from.index()], &self.hosts[to.index()]);
                    add_link(from.nic.egress);
                    add_link(to.nic.ingress);
                    nic_hops += 1;
                    if from.rack != to.rack {
                        add_link(self.uplinks[from.rack.index()].egress);
                        add_link(self.uplinks[to.rack.index()].ingress);
                        uplink_count += 1;
                    }
                }
                Hop::Network(..) => {}
            }
        }
        let transfer = Transfer { path: &self.path, bytes: bytes as f64, max_rate };
        Stream { flow: self.flows.start_flow(transfer, tag), bytes, nic_hops, uplink_count }
    }

    /// Advances the time until a stream finishes, or to `until_s` if none finishes by then.
    pub fn advance_time(&mut self, until_s: f64) -> Advance<Owner> {
        let Some((id, index)) = self.flows.advance_time(until_s) else {
            return Advance::ReachedLimit;
        };
        let transfer = self.transfers[id.0 as usize].as_mut().expect("the transfer is running");
        let stream = transfer.streams[index].take().expect("the stream is running");
        let (is_last, bytes) = (transfer.streams.iter().all(Option::is_none), transfer.bytes);
        self.record_traffic(stream, stream.bytes);
        if is_last {
            Advance::TransferFinished(self.remove_transfer(id, bytes))
        } else {
            Advance::StreamFinished
        }
    }

    pub fn cancel_transfer(&mut self, id: TransferId) -> TransferResult<Owner> {
        let bytes = self.get_progress_bytes(id);
        for stream in self.get_transfer(id).streams.into_iter().flatten() {
            self.record_traffic(stream, self.get_stream_bytes(stream));
            self.flows.remove_flow(stream.flow);
        }
        self.remove_transfer(id, bytes)
    }

    /// Returns the bytes that transfer `id` has completed, rounded down.
    pub fn get_progress_bytes(&self, id: TransferId) -> u64 {
        let ActiveTransfer { bytes, streams, .. } = *self.get_transfer(id);
        let get_progress =
            |stream: Stream| scale_bytes(bytes, self.get_stream_bytes(stream), stream.bytes);
        streams.into_iter().flatten().map(get_progress).fold(bytes, u64::min)
    }

    fn get_stream_bytes(&self, stream: Stream) -> u64 {
        stream.bytes.saturating_sub(self.flows.get_remaining_bytes(stream.flow).ceil() as u64)
    }

    fn record_traffic(&mut self, stream: Stream, bytes: u64) {
        self.nic_bytes += bytes * u64::from(stream.nic_hops);
        self.uplink_bytes += bytes * u64::from(stream.uplink_count);
    }

    /// Returns the running transfers that use the disk of a host that satisfies `predicate`.
    pub fn find_disk_users(&self, predicate: impl Fn(HostId) -> bool) -> Vec<TransferId> {
        let ids = (0..self.transfers.len() as u32).map(TransferId);
        ids.filter(|&id| self.uses_disk(id, &predicate)).collect()
    }

    pub fn uses_disk(&self, id: TransferId, predicate: impl Fn(HostId) -> bool) -> bool {
        self.disks_used[id.0 as usize].iter().copied().any(predicate)
    }

    fn get_transfer(&self, id: TransferId) -> &ActiveTransfer<Owner> {
        self.transfers[id.0 as usize].as_ref().expect("the transfer is running")
    }

    fn remove_transfer(&mut self, id: TransferId, bytes: u64) -> TransferResult<Owner> {
        let owner = self.get_transfer(id).owner;
        self.transfers[id.0 as usize] = None;
        self.disks_used[id.0 as usize].clear();
        self.free_ids.push(id);
        TransferResult { id, owner, bytes }
    }
}

/// Returns `bytes * numerator / denominator`, rounded down. Differences of successive results sum
/// to `bytes`.
pub fn scale_bytes(bytes: u64, numerator: u64, denominator: u64) -> u64 {
    if numerator == denominator {
        return bytes;
    }
    (u128::from(bytes) * u128::from(numerator) / u128::from(denominator)) as u64
}
