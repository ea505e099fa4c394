//! Forwards fault-injection calls to the code that runs the datanodes.

use mini_dfs_protocol::Message;

use super::shared::SharedNamesystem;
use crate::context::{Peer, RpcResult, reject};
use crate::namesystem::decode_request;

pub async fn inject_fault(
    shared: &SharedNamesystem,
    peer: &Peer,
    body: &[u8],
) -> RpcResult<Vec<u8>> {
    shared.execute(|namesystem, _| namesystem.check_datanode_admin(peer))??;
    let Some(inject_fault) = shared.fault_injector.get().cloned() else {
        let advice = "the datanodes are separate processes; stop and start them directly";
        return reject!(UnsupportedOperation, "fault injection is unavailable: {advice}");
    };
    let request = decode_request(body)?;
    // Starting a datanode blocks on calls to this namenode.
    let result = tokio::task::spawn_blocking(move || inject_fault(request)).await;
    match result.unwrap_or_else(|panic| Err(panic.to_string())) {
        Ok(response) => Ok(response.encode_to_vec()),
        Err(cause) => reject!(Io, "{cause}"),
    }
}
