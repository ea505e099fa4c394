//! Process groups that are killed when this process exits, even on SIGKILL.
//!
//! Each group's leader is a shell that waits for EOF on a pipe whose write end only this process
//! holds, and then kills the group. A command and its descendants run in such a group.

use std::io;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::sync::Mutex;

use mini_dfs_protocol::lock;
use rustix::process::{Pid, Signal, kill_process_group};

/// The group leader's shell script. Its trap keeps the leader alive if a command runs `kill 0`.
const LEADER_SCRIPT: &str = "trap '' HUP INT TERM; read -r _; kill -s KILL 0";

/// A process group. Dropping it kills every process in it.
pub struct ProcessGroup(Child);

/// A pool of idle groups, which avoids starting a leader for each command.
#[derive(Default)]
pub struct ProcessGroupPool(Mutex<Vec<ProcessGroup>>);

impl ProcessGroup {
    /// Configures `command` to start in this group.
    pub fn add_command(&self, command: &mut Command) {
        command.process_group(self.0.id() as i32);
    }
}

impl Drop for ProcessGroup {
    fn drop(&mut self) {
        // The leader has not been reaped, so its PID cannot have been reused.
        let _ = kill_process_group(Pid::from_child(&self.0), Signal::KILL);
        let _ = self.0.wait();
    }
}

impl ProcessGroupPool {
    pub fn acquire(&self) -> io::Result<ProcessGroup> {
        if let Some(group) = lock(&self.0).pop() {
            return Ok(group);
        }
        let mut leader = Command::new("/bin/sh");
        leader.args(["-c", LEADER_SCRIPT]).env_clear().current_dir("/").process_group(0);
        leader.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        leader.spawn().map(ProcessGroup)
    }

    /// Returns `group` to the pool. Processes still running in it are killed when the job ends.
    pub fn release(&self, group: ProcessGroup) {
        lock(&self.0).push(group);
    }
}
