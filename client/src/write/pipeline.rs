//! The client's state for one pipeline: sequence numbers, packet encoding and ack validation.

use std::io::{self, IoSlice, Write};

use mini_dfs_protocol::checksum::Checksum;
use mini_dfs_protocol::invalid_data;
use mini_dfs_protocol::messages::{BlockOpResponse, DatanodeInfo, PipelineAck, Status};
use mini_dfs_protocol::transfer::{HEARTBEAT_SEQNO, PacketPrefix, write_all_vectored};

use crate::connections::{check_response, format_datanode_error, format_status};

/// The maximum size of a packet that is buffered to share one write with the next packet.
const MAX_COPIED_BYTES: usize = 32 << 10;

/// A pipeline failure, attributed to one datanode.
#[derive(Debug)]
pub(super) struct PipelineError {
    pub datanode: Box<DatanodeInfo>,
    pub cause: String,
}

impl PipelineError {
    fn new(datanode: &DatanodeInfo, error: &io::Error) -> Self {
        let cause = format_datanode_error(&datanode.id, error);
        Self { datanode: Box::new(datanode.clone()), cause }
    }
}

#[derive(Debug)]
pub(super) struct Pipeline {
    /// The datanodes in pipeline order; never empty. The client is connected to the first.
    datanodes: Vec<DatanodeInfo>,
    checksum: Checksum,
    next_seqno: i64,
    expected_ack_seqno: i64,
    send_buffer: Vec<u8>,
    /// A send error, deferred until the acks are processed: an ack may identify a later datanode.
    send_error: Option<io::Error>,
}

impl Pipeline {
    /// Creates the pipeline if its setup `response` is a success. A failure is attributed to the
    /// response's `first_bad_link`, or else to the first of `datanodes`.
    pub fn from_response(
        datanodes: &[DatanodeInfo],
        response: io::Result<BlockOpResponse>,
        checksum: Checksum,
    ) -> Result<Self, PipelineError> {
        let response = response.map_err(|error| PipelineError::new(&datanodes[0], &error))?;
        check_response(&response).map_err(|error| {
            let bad_link = response.first_bad_link();
            let failed = datanodes.iter().find(|info| info.id.get_xfer_address() == bad_link);
            PipelineError::new(failed.unwrap_or(&datanodes[0]), &error)
        })?;
        Ok(Self {
            datanodes: datanodes.to_vec(),
            checksum,
            next_seqno: 0,
            expected_ack_seqno: 0,
            send_buffer: Vec::new(),
            send_error: None,
        })
    }

    /// Returns the number of packets that are sent and not acknowledged.
    pub fn count_in_flight(&self) -> usize {
        (self.next_seqno - self.expected_ack_seqno) as usize
    }

    pub fn has_send_error(&self) -> bool {
        self.send_error.is_some()
    }

    /// Encodes a packet to `output`. A data packet gets the next sequence number. If `has_more` is
    /// set, a short packet is buffered until the next call.
    pub fn send_packet(
        &mut self,
        output: &mut impl Write,
        mut header: PacketPrefix,
        data: &[u8],
        has_more: bool,
    ) {
        let is_heartbeat = header.seqno == HEARTBEAT_SEQNO;
        if !is_heartbeat {
            header.seqno = self.next_seqno;
        }
        (header.checksums_len, header.data_len) =
            (self.checksum.get_checksums_len(data.len()), data.len());
        header.encode(&mut self.send_buffer);
        self.checksum.compute(data, &mut self.send_buffer);
        if has_more && data.len() <= MAX_COPIED_BYTES {
            self.send_buffer.extend_from_slice(data);
        } else {
            let mut slices = [&self.send_buffer, data].map(IoSlice::new);
            self.send_error = write_all_vectored(output, &mut slices).err();
            self.send_buffer.clear();
        }
        self.next_seqno += i64::from(!is_heartbeat && !self.has_send_error());
    }

    /// Returns whether `ack` acknowledges a data packet. `Ok(None)` means that no ack has arrived.
    pub fn handle_ack(
        &mut self,
        ack: io::Result<Option<PipelineAck>>,
    ) -> Result<bool, PipelineError> {
        let blame_first = |error| PipelineError::new(&self.datanodes[0], &error);
        let Some(ack) = ack.map_err(blame_first)? else {
            return self.send_error.take().map_or(Ok(false), |error| Err(blame_first(error)));
        };
        for (datanode, &status) in self.datanodes.iter().zip(&ack.replies) {
            if status != Status::Success as i32 {
                let cause = ack.message.unwrap_or_else(|| format_status(status));
                return Err(PipelineError::new(datanode, &io::Error::other(cause)));
            }
        }
        if ack.seqno == HEARTBEAT_SEQNO {
            return Ok(false);
        }
        let actual = (ack.seqno, ack.replies.len());
        let expected = (self.expected_ack_seqno, self.datanodes.len());
        let in_flight = self.count_in_flight();
        if actual != expected || in_flight == 0 {
            return Err(blame_first(invalid_data(format!(
                "ack has (seqno, reply count) {actual:?}, expected {expected:?} with {in_flight} \
                 packet(s) in flight"
            ))));
        }
        self.expected_ack_seqno += 1;
        Ok(true)
    }
}
