//! Matches stored packets with downstream acks, and builds the acks for upstream (HDFS's
//! `PacketResponder`, without its thread).
//!
//! A packet is acknowledged once it is stored here and the next datanode has acknowledged it. An
//! ack has one status per datanode, so the index of an error status identifies the failed datanode.

use std::collections::VecDeque;
use std::io::{self, Read};
use std::iter::repeat_n;
use std::time::{Duration, Instant};

use mini_dfs_protocol::messages::{PipelineAck, Status};
use mini_dfs_protocol::transfer::{UNKNOWN_SEQNO, get_pipeline_timeout, read_message};
use mini_dfs_protocol::{Message, invalid_data};

use super::error::{PipelineError, Result};

/// The base ack timeout: 5 s below Hadoop's 60 s, so that it expires before a client's timeout.
const BASE_ACK_TIMEOUT: Duration = Duration::from_secs(55);
const READ_BYTES: usize = 4096;

pub(super) struct PacketResponder {
    /// The number of datanodes in the local pipeline.
    local_count: usize,
    pub has_downstream: bool,
    pub ack_timeout: Duration,
    /// The sequence number and end offset of each stored, unacknowledged packet, oldest first.
    pub unacked_packets: VecDeque<(i64, u64)>,
    /// The deadline for the awaited downstream message. Packets do not extend it: client heartbeats
    /// would otherwise delay the timeout until upstream marks this datanode as failed.
    deadline: Option<Instant>,
    /// Undecoded bytes from downstream. They may acknowledge packets that are not yet stored here.
    input: Vec<u8>,
    /// Unsent bytes for upstream.
    pub output: Vec<u8>,
}

impl PacketResponder {
    /// `target_count` is the number of datanodes after the first of the local pipeline.
    pub fn new(local_count: usize, target_count: usize) -> Self {
        Self {
            local_count,
            has_downstream: local_count <= target_count,
            ack_timeout: get_pipeline_timeout(BASE_ACK_TIMEOUT, target_count),
            unacked_packets: VecDeque::new(),
            deadline: None,
            input: Vec::new(),
            output: Vec::new(),
        }
    }

    /// Returns the remaining timeout for the next downstream message, and starts it if necessary.
    pub fn poll_timeout(&mut self, now: Instant) -> Duration {
        *self.deadline.get_or_insert(now + self.ack_timeout) - now
    }

    /// Reads once from `downstream`.
    pub fn read_input(&mut self, mut downstream: impl Read) -> io::Result<()> {
        let mut buffer = [0; READ_BYTES];
        let byte_count = downstream.read(&mut buffer)?;
        self.input.extend_from_slice(&buffer[..byte_count]);
        if byte_count == 0 { Err(io::ErrorKind::UnexpectedEof.into()) } else { Ok(()) }
    }

    /// Returns the next downstream message, or `None` if it is incomplete.
    pub fn decode_message<M: Message + Default>(&mut self) -> Result<Option<M>> {
        let mut unread = &self.input[..];
        let message = match read_message(&mut unread) {
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => return Ok(None),
            result => result.map_err(PipelineError::Downstream)?,
        };
        self.input.drain(..self.input.len() - unread.len());
        self.deadline = None;
        Ok(Some(message))
    }

    pub fn enqueue_message(&mut self, message: &impl Message) {
        message.encode_length_delimited(&mut self.output).expect("a Vec has unlimited capacity");
    }

    /// Acknowledges the oldest stored packet if its downstream ack arrived. Returns its end offset.
    pub fn acknowledge_next(&mut self) -> Result<Option<u64>> {
        let Some(&(seqno, end_offset)) = self.unacked_packets.front() else { return Ok(None) };
        let mut ack = PipelineAck { seqno, ..Default::default() };
        if self.has_downstream {
            let Some(downstream_ack) = self.decode_message()? else { return Ok(None) };
            ack = downstream_ack;
        }
        ack.replies.splice(..0, repeat_n(Status::Success.into(), self.local_count));
        if ack.replies.iter().any(|&status| status != Status::Success as i32) {
            return Err(PipelineError::ErrorAck(ack));
        }
        if ack.seqno != seqno {
            let cause = format!("ack has seqno {}, expected {seqno}", ack.seqno);
            return Err(PipelineError::Downstream(invalid_data(cause)));
        }
        self.unacked_packets.pop_front();
        self.enqueue_message(&ack);
        Ok(Some(end_offset))
    }

    /// Enqueues the ack that attributes `error` to one datanode.
    pub fn enqueue_error_ack(&mut self, error: &PipelineError) {
        let (failed_index, status, message) = match error {
            PipelineError::Local { index, cause } => {
                (*index, Status::Error, Some(cause.to_string()))
            }
            PipelineError::Upstream(_) | PipelineError::Setup(_) => (0, Status::Error, None),
            PipelineError::Checksum(_) => (self.local_count - 1, Status::ErrorChecksum, None),
            PipelineError::Downstream(_) => (self.local_count, Status::Error, None),
            PipelineError::ErrorAck(ack) => {
                return self.enqueue_message(&PipelineAck { seqno: UNKNOWN_SEQNO, ..ack.clone() });
            }
        };
        let mut replies = vec![Status::Success.into(); failed_index];
        replies.push(status.into());
        let ack = PipelineAck { seqno: UNKNOWN_SEQNO, replies, message, ..Default::default() };
        self.enqueue_message(&ack);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SUCCESS: i32 = Status::Success as i32;

    fn encode_ack(seqno: i64, replies: &[i32]) -> Vec<u8> {
        let ack = PipelineAck { seqno, replies: replies.into(), ..Default::default() };
        ack.encode_length_delimited_to_vec()
    }

    #[test]
    fn only_a_downstream_ack_restarts_the_timeout() {
        let (mut responder, start) = (PacketResponder::new(1, 1), Instant::now());
        let timeout = responder.poll_timeout(start);
        responder.unacked_packets.extend([(0, 512), (1, 1024)]);
        assert_eq!(responder.poll_timeout(start + timeout / 2), timeout / 2);
        assert_eq!(responder.poll_timeout(start + timeout * 2), Duration::ZERO);

        responder.read_input(&encode_ack(0, &[SUCCESS])[..]).unwrap();
        assert_eq!(responder.acknowledge_next().unwrap(), Some(512));
        assert_eq!(responder.poll_timeout(start + timeout * 2), timeout);
    }

    #[test]
    fn ack_requires_the_stored_packet_and_the_complete_downstream_ack() {
        let (mut responder, ack) = (PacketResponder::new(1, 1), encode_ack(0, &[SUCCESS]));
        let next_ack = encode_ack(1, &[SUCCESS]);
        responder.read_input(&[&ack, &next_ack[..2]].concat()[..]).unwrap();
        assert_eq!(responder.acknowledge_next().unwrap(), None);

        responder.unacked_packets.extend([(0, 512), (1, 1024)]);
        assert_eq!(responder.acknowledge_next().unwrap(), Some(512));
        assert_eq!(responder.acknowledge_next().unwrap(), None);
        assert_eq!(responder.output, encode_ack(0, &[SUCCESS; 2]));

        responder.read_input(&next_ack[2..]).unwrap();
        assert_eq!(responder.acknowledge_next().unwrap(), Some(1024));
    }
}
