//! `ClientDatanodeProtocol.getReplicaVisibleLength`, served on the data-transfer port.

use std::io::{self, Read, Write};

use mini_dfs_protocol::messages::{
    CLIENT_DATANODE_PROTOCOL, GetReplicaVisibleLengthRequest, GetReplicaVisibleLengthResponse,
};
use mini_dfs_protocol::rpc::{
    Call, Method, PREAMBLE_BYTES, Request, ResponseEncoder, check_preamble, read_frame,
};
use mini_dfs_protocol::{ExceptionClass, Message, RemoteException};

use super::connection::{Connection, log_rejection};
use crate::{DatanodeContext, DatanodeError};

/// The first byte of an RPC connection (`hrpc`). A data-transfer connection starts with 0.
pub(super) const FIRST_BYTE: u8 = b'h';
const MAX_FRAME_BYTES: usize = 64 << 10;

pub(super) fn serve_calls(peer: &mut Connection<'_>) -> io::Result<()> {
    let (node, mut socket, mut preamble) = (peer.node, &**peer.stream, [0; PREAMBLE_BYTES]);
    peer.reader.read_exact(&mut preamble)?;
    check_preamble(&preamble)
        .inspect_err(|cause| log_rejection(node, "an RPC connection", cause))?;
    while peer.wait_for_message()? {
        let request = read_frame(&mut peer.reader, MAX_FRAME_BYTES).and_then(Request::decode);
        let send_fatal_error = |cause: &io::Error| {
            log_rejection(node, "an RPC request", cause);
            let _ = socket.write_all(&ResponseEncoder::encode_fatal_error(&cause.to_string()));
        };
        let encoded_response = match request.inspect_err(send_fatal_error)? {
            Request::Context(_) | Request::Ping => continue,
            Request::Sasl(encoder) => encoder.encode_sasl_fallback(),
            Request::Call(call) => match handle_call(node, &call) {
                Ok(response) => call.response_encoder.encode_success(&response),
                Err(exception) => {
                    log_rejection(node, "an RPC call", &exception);
                    call.response_encoder.encode_error(&exception)
                }
            },
        };
        socket.write_all(&encoded_response)?;
    }
    Ok(())
}

fn handle_call(
    node: &DatanodeContext,
    call: &Call,
) -> Result<GetReplicaVisibleLengthResponse, RemoteException> {
    let Call { protocol, method, body, .. } = call;
    if protocol != CLIENT_DATANODE_PROTOCOL || method != GetReplicaVisibleLengthRequest::NAME {
        let message = format!("{method:.200} is unsupported on a datanode of mini-dfs");
        return Err(RemoteException::new(ExceptionClass::UnsupportedOperation, message));
    }
    let request = GetReplicaVisibleLengthRequest::decode(&body[..])
        .map_err(|cause| RemoteException::new(ExceptionClass::RpcServer, cause.to_string()))?;
    let (block, min_length) = (&request.block, request.block.num_bytes());
    let find_replica = |(id, stamp)| node.store.get_visible_replica(id, stamp);
    let (_, length) = node.validate_block(block).and_then(find_replica).map_err(|error| {
        let class = match error {
            DatanodeError::ReplicaNotFound { .. } | DatanodeError::FileMissing { .. } => {
                ExceptionClass::ReplicaNotFound
            }
            _ => ExceptionClass::Io,
        };
        RemoteException::new(class, format!("{error} for {block}"))
    })?;
    // The client would treat a length below `min_length` as the end of the file.
    if length < min_length {
        let message =
            format!("replica of {block} has {length} valid bytes, expected at least {min_length}");
        return Err(RemoteException::new(ExceptionClass::Io, message));
    }
    Ok(GetReplicaVisibleLengthResponse { length })
}
