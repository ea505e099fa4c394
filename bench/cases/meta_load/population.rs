//! Populates our namenode with millions of files, on three simulated datanodes that store nothing.

use std::fs;
use std::net::SocketAddr;
use std::path::Path;

use anyhow::{Result, ensure};
use mini_dfs_protocol::Message;
use mini_dfs_protocol::cluster::{
    self, BlockReportRequest, MAX_REPORT_REPLICAS, RegisterRequest, Replica, StorageReport,
};
use mini_dfs_protocol::messages::{
    AddBlockRequest, CREATE_FLAG_CREATE, CompleteRequest, CreateRequest, ExtendedBlock,
    GetFsStatsRequest, Permission,
};

use crate::connection::Connection;

pub const DATANODES: [&str; 3] = ["dn1", "dn2", "dn3"];
const WRITER: &str = "filler";
pub const FILE_BYTES: u64 = 1 << 20;
pub const BLOCK_BYTES: u64 = 128 << 20;
const BATCH_FILES: usize = 1000;

pub fn create_request(src: String, client_name: &str) -> CreateRequest {
    CreateRequest {
        src,
        masked: Permission { mode: 0o644 },
        client_name: client_name.to_owned(),
        create_flag: CREATE_FLAG_CREATE,
        create_parent: true,
        replication: DATANODES.len() as u32,
        block_size: BLOCK_BYTES,
        ..CreateRequest::default()
    }
}

/// Creates the files of `paths` with the calls of a client and its datanodes.
pub async fn create_files(namenode: SocketAddr, paths: &Path, replicas: &Path) -> Result<()> {
    let mut datanodes = register_datanodes(namenode, &DATANODES, &[]).await?;
    let mut writer = Connection::for_client(namenode).await?.without_client_id();
    let (paths, mut stored) = (fs::read_to_string(paths)?, Vec::new());
    for paths in paths.lines().collect::<Vec<_>>().chunks(BATCH_FILES) {
        writer.call_all(paths.iter().map(|&path| create_request(path.into(), WRITER))).await?;
        let add_block = |&path: &&str| AddBlockRequest {
            src: path.into(),
            client_name: WRITER.into(),
            ..AddBlockRequest::default()
        };
        let added = writer.call_all(paths.iter().map(add_block)).await?;

        let replicas = added.iter().map(|response| Replica {
            block_id: response.block.block.block_id,
            generation_stamp: response.block.block.generation_stamp,
            length: FILE_BYTES,
        });
        stored.extend(replicas);
        send_block_reports(
            &mut datanodes,
            &DATANODES,
            &stored[stored.len() - paths.len()..],
            false,
        )
        .await?;
        let completions = paths.iter().zip(added).map(|(&path, response)| CompleteRequest {
            src: path.into(),
            client_name: WRITER.into(),
            last: Some(ExtendedBlock { num_bytes: Some(FILE_BYTES), ..response.block.block }),
            file_id: None,
        });
        ensure!(writer.call_all(completions).await?.iter().all(|response| response.result));
    }
    save_replicas(replicas, stored)
}

pub fn save_replicas(path: &Path, stored: Vec<Replica>) -> Result<()> {
    Ok(fs::write(path, BlockReportRequest { stored, ..Default::default() }.encode_to_vec())?)
}

/// Registers and sends block reports, as datanodes do after a namenode restart.
pub async fn resend_block_reports(namenode: SocketAddr, replicas: &Path) -> Result<()> {
    register_datanodes(
        namenode,
        &DATANODES,
        &BlockReportRequest::decode(&fs::read(replicas)?[..])?.stored,
    )
    .await?;
    let mut client = Connection::for_client(namenode).await?;
    let stats = client.call(&GetFsStatsRequest {}).await?;
    let block_count = stats.under_replicated;
    ensure!(block_count == 0, "{block_count} blocks are under-replicated, expected 0");
    Ok(())
}

/// Registers one datanode with no replicas, so that the namenode queues their re-replication.
pub async fn wipe_datanode(namenode: SocketAddr) -> Result<()> {
    register_datanodes(namenode, &DATANODES[..1], &[]).await.map(drop)
}

/// Registers the datanodes with the unconnectable port 0, and sends their full block reports.
async fn register_datanodes(
    namenode: SocketAddr,
    names: &[&str],
    stored: &[Replica],
) -> Result<Connection> {
    let mut connection = Connection::open(namenode, cluster::PROTOCOL).await?;
    let registrations = names.iter().zip(1..).map(|(&name, host)| RegisterRequest {
        uuid: name.into(),
        name: name.into(),
        rack: "/rack1".into(),
        ip_addr: format!("127.0.0.{host}"),
        host_name: "127.0.0.1".into(),
        usage: StorageReport {
            capacity_bytes: 1 << 50,
            remaining_bytes: 1 << 50,
            ..StorageReport::default()
        },
        ..RegisterRequest::default()
    });
    connection.call_all(registrations).await?;
    for page in stored.chunks(MAX_REPORT_REPLICAS) {
        send_block_reports(&mut connection, names, page, false).await?;
    }
    send_block_reports(&mut connection, names, &[], true).await?;
    Ok(connection)
}

async fn send_block_reports(
    connection: &mut Connection,
    names: &[&str],
    page: &[Replica],
    is_last: bool,
) -> Result<()> {
    let reports = names.iter().map(|&uuid| BlockReportRequest {
        uuid: uuid.into(),
        stored: page.to_vec(),
        ends_full_report: is_last,
        ..BlockReportRequest::default()
    });
    connection.call_all(reports).await.map(drop)
}
