//! The WebHDFS JSON representations of files, blocks and datanodes.

use mini_dfs_client::FileStatus;
use mini_dfs_protocol::messages::{
    AdminState, DatanodeInfo, FileType, HdfsFileStatus, LocatedBlock, LocatedBlocks, StoragePolicy,
    StorageType, StorageTypes,
};
use serde_json::{Value, json};

/// The ID of the `HOT` storage policy (all replicas on `DISK`), the only policy in mini-dfs.
pub(super) const HOT_STORAGE_POLICY: u8 = 7;
const HAS_ACL_FLAG: u32 = 1;
/// A token of four empty fields, in Hadoop's text form.
const EMPTY_TOKEN: &str = "AAAAAA";

pub(super) fn format_status(status: &HdfsFileStatus) -> Value {
    let mut object = json!({
        "accessTime": status.access_time,
        "blockSize": status.block_size(),
        "childrenNum": status.children_count().max(0),
        "fileId": status.file_id(),
        "group": status.group,
        "length": status.length,
        "modificationTime": status.modification_time,
        "owner": status.owner,
        "pathSuffix": String::from_utf8_lossy(&status.name),
        "permission": format!("{:o}", status.permission.mode & 0o1777),
        "replication": status.replication(),
        "storagePolicy": status.storage_policy(),
        "type": if status.file_type() == FileType::Directory { "DIRECTORY" } else { "FILE" },
    });
    if status.flags() & HAS_ACL_FLAG != 0 {
        object["aclBit"] = true.into();
    }
    object
}

pub(super) fn format_trash_root(status: &FileStatus) -> Value {
    json!({
        "access_time": status.accessed_ms,
        "block_replication": status.replication,
        "blocksize": status.block_size,
        "group": status.group,
        "isdir": status.is_dir,
        "length": status.length,
        "modification_time": status.modified_ms,
        "owner": status.owner,
        "path": status.path,
        "permission": format!("{:o}", status.permission),
    })
}

pub(super) fn format_storage_policy(policy: &StoragePolicy) -> Value {
    let format_types = |types: Option<&StorageTypes>| -> Value {
        types.into_iter().flat_map(StorageTypes::types).map(StorageType::get_name).collect()
    };
    json!({
        "copyOnCreateFile": false,
        "creationFallbacks": format_types(policy.creation_fallback.as_ref()),
        "id": policy.id,
        "name": policy.name,
        "replicationFallbacks": format_types(policy.replication_fallback.as_ref()),
        "storageTypes": format_types(Some(&policy.creation)),
    })
}

fn map_locations<T: Into<Value>>(block: &LocatedBlock, field: fn(&DatanodeInfo) -> T) -> Value {
    block.locations.iter().map(field).collect()
}

pub(super) fn format_block_location(block: &LocatedBlock) -> Value {
    let topology_path =
        |node: &DatanodeInfo| format!("{}/{}", node.location(), node.id.get_xfer_address());
    json!({
        "cachedHosts": [],
        "corrupt": block.corrupt,
        "hosts": map_locations(block, |node| node.id.host_name.clone()),
        "length": block.block.num_bytes(),
        "names": map_locations(block, |node| node.id.get_xfer_address()),
        "offset": block.offset,
        "storageTypes": map_locations(block, |_| "DISK"),
        "topologyPaths": map_locations(block, topology_path),
    })
}

pub(super) fn format_located_blocks(file: &LocatedBlocks) -> Value {
    json!({
        "fileLength": file.file_length,
        "isLastBlockComplete": file.is_last_block_complete,
        "isUnderConstruction": file.under_construction,
        "lastLocatedBlock": file.last_block.as_ref().map(format_located_block),
        "locatedBlocks": file.blocks.iter().map(format_located_block).collect::<Value>(),
    })
}

fn format_located_block(located_block: &LocatedBlock) -> Value {
    json!({
        "block": {
            "blockId": located_block.block.block_id.cast_signed(),
            "blockPoolId": located_block.block.pool_id,
            "generationStamp": located_block.block.generation_stamp,
            "numBytes": located_block.block.num_bytes(),
        },
        "blockToken": { "urlString": EMPTY_TOKEN },
        "cachedLocations": [],
        "isCorrupt": located_block.corrupt,
        "locations": map_locations(located_block, format_datanode),
        "startOffset": located_block.offset,
        "storageTypes": map_locations(located_block, |_| "DISK"),
    })
}

fn format_datanode(info: &DatanodeInfo) -> Value {
    json!({
        "adminState": match info.admin_state() {
            AdminState::Normal => "NORMAL",
            AdminState::DecommissionInProgress => "DECOMMISSION_INPROGRESS",
            AdminState::Decommissioned => "DECOMMISSIONED",
            AdminState::EnteringMaintenance => "ENTERING_MAINTENANCE",
            AdminState::InMaintenance => "IN_MAINTENANCE",
        },
        "blockPoolUsed": info.block_pool_used(),
        "cacheCapacity": 0,
        "cacheUsed": 0,
        "capacity": info.capacity(),
        "dfsUsed": info.dfs_used(),
        "hostName": info.id.host_name,
        "infoPort": info.id.info_port,
        "infoSecurePort": 0,
        "ipAddr": info.id.ip_addr,
        "ipcPort": info.id.ipc_port,
        "lastBlockReportMonotonic": 0,
        "lastBlockReportTime": info.last_block_report_time(),
        "lastUpdate": info.last_update(),
        "lastUpdateMonotonic": 0,
        "name": info.id.get_xfer_address(),
        "networkLocation": info.location(),
        "remaining": info.remaining(),
        "storageID": info.id.uuid,
        "xceiverCount": info.xceiver_count(),
        "xferPort": info.id.xfer_port,
    })
}
