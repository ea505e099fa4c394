//! The heartbeat loop, which registers with the namenode and executes its commands. It corresponds
//! to HDFS's `BPServiceActor`, except that the namenode holds each heartbeat as a long poll.

use std::io;
use std::thread::{self, Scope};
use std::time::Duration;

use mini_dfs_protocol::BlockId;
use mini_dfs_protocol::cluster::{BlockReportRequest, CopyCommand};

use crate::commands::DatanodeCommand;
use crate::{DatanodeContext, commands, session, transfer};

const RETRY_DELAY: Duration = Duration::from_millis(200);

/// Registers and sends heartbeats until the session is closed. Any failure restarts registration.
pub(crate) fn run_loop(node: &DatanodeContext) {
    let mut last_error = String::new();
    thread::scope(|workers| {
        loop {
            let result = session::register(node).and_then(|()| process_heartbeats(node, workers));
            let Err(error) = result else { continue };
            thread::sleep(RETRY_DELAY);
            if node.session.try_lock_running().is_err() {
                return;
            }
            if error.to_string() != last_error {
                last_error = error.to_string();
                tracing::warn!("{}: call to the namenode failed: {error}", node.config.name);
            }
        }
    });
}

/// Returns `Ok` when the namenode needs a new full block report.
fn process_heartbeats<'scope>(
    node: &'scope DatanodeContext,
    workers: &'scope Scope<'scope, '_>,
) -> io::Result<()> {
    let DatanodeContext { session, store, .. } = node;
    while let Some(commands) = session::send_heartbeat(node)? {
        if !commands.delete.is_empty() {
            let running_guard = session.try_lock_running()?;
            commands::delete_replicas(store, &commands.delete);
            drop(running_guard);
            session.wait_for_pending_reports();
        }
        // The namenode limits the outstanding commands per datanode, and so the thread count.
        let build_worker = || thread::Builder::new().name("command".into());
        for command in commands::extract_commands(&commands) {
            build_worker().spawn_scoped(workers, move || run_command(node, command))?;
        }
        for command in commands.copy {
            build_worker().spawn_scoped(workers, move || copy_replica(node, command))?;
        }
    }
    Ok(())
}

fn run_command(node: &DatanodeContext, command: DatanodeCommand) {
    let Ok(running_guard) = node.session.try_lock_running() else { return };
    let report = commands::execute_command(&node.store, command);
    drop(running_guard);
    session::send_incremental_report(node, || commands::remove_stale_replicas(&node.store, report));
}

fn copy_replica(node: &DatanodeContext, CopyCommand { replica, target }: CopyCommand) {
    if let Err(error) = transfer::send_copy(node, replica.into(), replica.length, &target) {
        let (name, id) = (&node.config.name, BlockId(replica.block_id));
        tracing::warn!("{name}: cannot copy {id} to {}: {error}", target.get_display_name());
        let report = BlockReportRequest { failed: vec![id.0], ..Default::default() };
        session::send_incremental_report(node, || report);
    }
}
