//! The request and the response that set up a pipeline.

use std::collections::HashSet;

use mini_dfs_protocol::checksum::Checksum;
use mini_dfs_protocol::invalid_data;
use mini_dfs_protocol::messages::{BlockOpResponse, OpWriteBlock, Status};

use super::error::PipelineError;
use crate::DatanodeError;

/// The maximum number of datanodes in a pipeline, which is the maximum replication factor.
const MAX_PIPELINE_SIZE: usize = 512;

/// Validates `op`, and returns the checksum of its packets. Validation precedes forwarding, so an
/// invalid request reaches only one datanode.
pub(super) fn validate_request(op: &OpWriteBlock) -> Result<Checksum, DatanodeError> {
    let addresses: HashSet<_> = op.targets.iter().map(|info| info.id.get_xfer_address()).collect();
    let (target_count, distinct_count) = (op.targets.len(), addresses.len());
    if target_count >= MAX_PIPELINE_SIZE || distinct_count < target_count {
        Err(invalid_data(format!(
            "pipeline has {target_count} targets at {distinct_count} addresses, expected fewer \
             than {MAX_PIPELINE_SIZE} and no duplicate"
        )))?;
    }
    Ok(Checksum::from_spec(&op.checksum)?)
}

/// Returns the request for `op.targets[0]`.
pub(super) fn build_downstream_request(op: &OpWriteBlock) -> Box<OpWriteBlock> {
    let mut request = Box::new(op.clone());
    request.targets.remove(0);
    if !request.target_storage_types.is_empty() {
        request.storage_type = Some(request.target_storage_types.remove(0));
    }
    request
}

/// Returns the response for a failed setup. Its `first_bad_link` names the failed datanode, and is
/// empty if that is the receiver of `op`.
pub(super) fn build_setup_failure(op: &OpWriteBlock, error: PipelineError) -> BlockOpResponse {
    let (mut response, failed_index) = match error {
        PipelineError::Local { index, cause } => (build_rejection(&cause), index),
        PipelineError::Downstream(cause) => (build_rejection(&DatanodeError::Io(cause)), 1),
        PipelineError::Setup(response) => (*response, 1),
        error => (build_rejection(&std::io::Error::other(error).into()), 0),
    };
    if failed_index > 0 && response.first_bad_link().is_empty() {
        let failed = &op.targets[failed_index - 1].id;
        response.first_bad_link = Some(format!("{}:{}", failed.ip_addr, failed.xfer_port));
    }
    response
}

/// Returns the response that rejects a data-transfer operation with `error`.
pub(crate) fn build_rejection(error: &DatanodeError) -> BlockOpResponse {
    let (status, message) = (error.to_status().into(), Some(error.to_string()));
    BlockOpResponse { status, message, ..build_success() }
}

/// Returns a success response. As in Hadoop, `first_bad_link` is set to an empty string.
pub(crate) fn build_success() -> BlockOpResponse {
    let first_bad_link = Some(String::new());
    BlockOpResponse { status: Status::Success.into(), first_bad_link, ..Default::default() }
}
