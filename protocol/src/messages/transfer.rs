//! The messages of data transfer, between a client and a datanode or along a pipeline.

use super::hdfs::*;

/// The name of the RPC protocol that a datanode serves.
pub const CLIENT_DATANODE_PROTOCOL: &str = "org.apache.hadoop.hdfs.protocol.ClientDatanodeProtocol";

methods! {
    "getReplicaVisibleLength": GetReplicaVisibleLengthRequest => GetReplicaVisibleLengthResponse,
}

messages! {
    /// The block of an operation, and its access token.
    struct BaseHeader {
        required message<ExtendedBlock> block = 1;
        optional message<Token> token = 2;
    }

    /// The block and the client. `client_name` is empty if the sender is a datanode.
    struct OperationHeader {
        required message<BaseHeader> base = 1;
        required string client_name = 2;
    }

    /// Requests a byte range of a replica.
    struct OpReadBlock {
        required message<OperationHeader> header = 1;
        required uint64 offset = 2;
        required uint64 len = 3;
        /// Whether the packets include checksums. The default is true.
        optional bool send_checksums = 4;
    }

    /// The checksum type and chunk size of a stream of packets.
    struct ChecksumSpec {
        required enumeration(ChecksumType) kind = 1;
        required uint32 bytes_per_checksum = 2;
    }

    /// Sets up a pipeline.
    struct OpWriteBlock {
        required message<OperationHeader> header = 1;
        /// The datanodes downstream of the receiver.
        repeated message<DatanodeInfo> targets = 2;
        optional message<DatanodeInfo> source = 3;
        required enumeration(WriteStage) stage = 4;
        required uint32 pipeline_size = 5;
        required uint64 min_bytes_received = 6;
        required uint64 max_bytes_received = 7;
        required uint64 latest_generation_stamp = 8;
        required message<ChecksumSpec> checksum = 9;
        optional enumeration(StorageType) storage_type = 11;
        repeated enumeration(StorageType) target_storage_types = 12 [packed = "false"];
        /// In a copy of a replica: the checksum that the block was first written with. Only
        /// mini-dfs sends it.
        optional message<ChecksumSpec> writer_checksum = 1000;
    }

    /// A datanode's response to an operation.
    struct BlockOpResponse {
        required enumeration(Status) status = 1;
        /// `ip:port` of the first datanode that failed in a pipeline setup.
        optional string first_bad_link = 2;
        optional message<BlockChecksum> checksum = 3;
        optional message<ReadInfo> read_info = 4;
        optional string message = 5;
    }

    /// The checksum and start offset of a read's packets.
    struct ReadInfo {
        required message<ChecksumSpec> checksum = 1;
        /// The first packet's block offset: the requested offset rounded down to a chunk boundary.
        required uint64 chunk_offset = 2;
    }

    /// Ends a read, after which the connection may carry another operation.
    struct ClientReadStatus {
        required enumeration(Status) status = 1;
    }

    /// A packet's block offset, sequence number and data length.
    struct PacketHeader {
        required sfixed64 offset_in_block = 1;
        required sfixed64 seqno = 2;
        required bool last_packet_in_block = 3;
        required sfixed32 data_len = 4;
        /// Whether to sync the replica. It is omitted when false, since old clients expect a
        /// 25-byte header.
        optional bool sync_block = 5;
    }

    /// A pipeline's acknowledgement of one packet.
    struct PipelineAck {
        required sint64 seqno = 1;
        /// The status of each datanode, in pipeline order.
        repeated enumeration(Status) replies = 2 [packed = "false"];
        optional uint64 downstream_ack_time_nanos = 3;
        /// The cause of a datanode's failure. Only mini-dfs sends it; other clients ignore it.
        optional string message = 1000;
    }

    /// Requests that a datanode copy its replica to a pipeline's replacement datanode.
    struct OpTransferBlock {
        required message<OperationHeader> header = 1;
        repeated message<DatanodeInfo> targets = 2;
        repeated enumeration(StorageType) target_storage_types = 3 [packed = "false"];
        repeated string target_storage_ids = 4;
    }

    /// Requests one checksum over the first `header.block.num_bytes` bytes of a replica.
    struct OpBlockChecksum {
        required message<BaseHeader> header = 1;
        optional message<BlockChecksumOptions> options = 2;
    }

    /// The kind of a block's checksum.
    #[derive(Copy)]
    struct BlockChecksumOptions {
        optional enumeration(BlockChecksumType) kind = 1;
        /// The stripe length, which only erasure coding uses.
        optional uint64 stripe_length = 2;
    }

    /// One checksum over a block.
    struct BlockChecksum {
        required uint32 chunk_bytes = 1;
        /// The number of chunks in the whole replica.
        required uint64 chunks = 2;
        required bytes value = 3;
        optional enumeration(ChecksumType) kind = 4;
        optional message<BlockChecksumOptions> options = 5;
    }

    /// Requests the readable length of a replica that is being written.
    struct GetReplicaVisibleLengthRequest {
        required message<ExtendedBlock> block = 1;
    }

    /// The number of bytes that this datanode and all downstream ones have acknowledged.
    struct GetReplicaVisibleLengthResponse {
        required uint64 length = 1;
    }

    /// The purpose of a pipeline setup: Hadoop's `BlockConstructionStage`.
    enum WriteStage {
        SetupAppend = 0,
        SetupAppendRecovery = 1,
        DataStreaming = 2,
        SetupStreamingRecovery = 3,
        Close = 4,
        CloseRecovery = 5,
        SetupCreate = 6,
        TransferRbw = 7,
        TransferFinalized = 8,
    }

    /// The result of an operation or a packet on one datanode.
    enum Status {
        Success = 0,
        Error = 1,
        ErrorChecksum = 2,
        ErrorInvalid = 3,
        ErrorExists = 4,
        ErrorAccessToken = 5,
        ChecksumOk = 6,
        ErrorUnsupported = 7,
        Restarting = 8,
    }

    /// The method that combines the checksums of a block's chunks.
    enum BlockChecksumType {
        Md5Crc = 1,
        CompositeCrc = 2,
    }
}
