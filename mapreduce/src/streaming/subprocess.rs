//! A streaming command's process and its pipes, the counterpart of Hadoop's `PipeMapRed`.
//!
//! Hadoop uses a thread per pipe. Here the task thread polls all three pipes and never blocks on
//! one, so a command may read and write in any order, and timeouts and cancellation always take
//! effect.

use std::io::{self, PipeReader, PipeWriter, Write};
use std::os::fd::AsFd;
use std::os::unix::process::ExitStatusExt;
use std::process::{self, ChildStderr, ChildStdout, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use mini_dfs_history::Counters;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::{Errno, ioctl_fionbio, ioctl_fionread};

use super::config::Framing;
use super::line_splitter::LineSplitter;
use super::process_group::ProcessGroup;
use super::program;
use super::stderr::Reporter;
use super::work_dir::TaskWorkDir;
use crate::task::{CommandError, TaskError};

/// The number of input bytes that are buffered for one write to stdin.
const BATCH_BYTES: usize = 128 << 10;
/// The maximum input size that a command may leave unread: Hadoop's write buffer would hold it.
const TOLERATED_UNREAD_BYTES: u64 = 128 << 10;
const MAX_STDERR_LINE_BYTES: usize = 64 << 10;
/// The idle timeout for a descendant of an exited command that keeps the command's stdout open.
const ORPHAN_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_POLL_TIMEOUT: Duration = Duration::from_millis(50);
const MIN_POLL_TIMEOUT: Duration = Duration::from_micros(20);

/// A running command. `F` receives the key and the value of each line on its stdout.
pub struct Subprocess<'a, F> {
    work_dir: &'a TaskWorkDir<'a>,
    argv: &'a [String],
    framing: &'a Framing,
    process: ProcessGuard,
    /// Input that has not been written to `stdin` yet.
    batch: Vec<u8>,
    stdin: Option<PipeWriter>,
    /// The read end of `stdin`. Keeping it open prevents `EPIPE` and allows counting unread bytes.
    stdin_reader: PipeReader,
    /// The number of input bytes discarded after the command exited.
    dropped_bytes: u64,
    /// The output line count after which the command may exit without reading all its input.
    pub min_lines_for_early_exit: u64,
    stdout: Option<ChildStdout>,
    stdout_lines: LineSplitter,
    output_line_count: u64,
    emit: F,
    stderr: Option<ChildStderr>,
    stderr_lines: LineSplitter,
    reporter: Reporter<'a>,
}

/// A guard that kills the command on drop, and also its descendants unless `group` is `None`.
struct ProcessGuard {
    child: process::Child,
    group: Option<ProcessGroup>,
    /// The exit status, set after the process has exited and its stdout has reached EOF.
    status: Option<ExitStatus>,
}

impl Drop for ProcessGuard {
    fn drop(&mut self) {
        self.group = None;
        // The child may have moved to another process group.
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// Distinguishes a failure of the command from a failure of the task that consumes its output.
enum PipeError {
    Command(String),
    /// A command failure that a retry would repeat.
    NonRetryable(String),
    Task(TaskError),
}

impl From<io::Error> for PipeError {
    fn from(error: io::Error) -> Self {
        Self::Command(format!("I/O error on the command's pipes: {error}"))
    }
}

impl<'a, F: FnMut(&[u8], &[u8]) -> Result<(), TaskError>> Subprocess<'a, F> {
    pub fn start(
        work_dir: &'a TaskWorkDir<'a>,
        argv: &'a [String],
        framing: &'a Framing,
        emit_record: F,
    ) -> Result<Self, TaskError> {
        let start_process = || {
            let group = work_dir.spec.process_groups.acquire()?;
            let (stdin_reader, stdin) = io::pipe()?;
            ioctl_fionbio(&stdin, true)?;
            let program = program::find_in_path(&argv[0], &work_dir.path, &work_dir.search_path);
            let program = program.ok_or(io::ErrorKind::NotFound)?;
            let spawn_command = |mut command: process::Command| {
                command.args(&argv[1..]).current_dir(&work_dir.path).envs(&work_dir.variables);
                group.add_command(&mut command);
                command.stdin(stdin_reader.try_clone()?);
                command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()
            };
            let mut child = match spawn_command(process::Command::new(&program)) {
                // Like Java and shells, run a file without a #! line as a shell script.
                Err(error) if Errno::from_io_error(&error) == Some(Errno::NOEXEC) => {
                    let mut shell = process::Command::new("/bin/sh");
                    shell.arg(&program);
                    spawn_command(shell)
                }
                result => result,
            }?;
            Ok(Self {
                work_dir,
                argv,
                framing,
                batch: Vec::new(),
                stdin: Some(stdin),
                stdin_reader,
                dropped_bytes: 0,
                min_lines_for_early_exit: u64::MAX,
                stdout: child.stdout.take(),
                stdout_lines: LineSplitter::default(),
                output_line_count: 0,
                emit: emit_record,
                stderr: child.stderr.take(),
                stderr_lines: LineSplitter::default(),
                reporter: work_dir.create_reporter(),
                process: ProcessGuard { child, group: Some(group), status: None },
            })
        };
        start_process().map_err(|error: io::Error| {
            let mut message = format!("cannot start the command: {error}");
            if error.kind() == io::ErrorKind::ArgumentListTooLong {
                message += "; set stream.jobconf.truncate.limit to truncate long settings";
            }
            to_task_error(work_dir, argv, message, "")
        })
    }

    /// Sends a key and a value as one line.
    #[inline]
    pub fn send_record(&mut self, key: &[u8], value: &[u8]) -> Result<(), TaskError> {
        self.framing.format_line(key, value, &mut self.batch);
        self.write_if_full()
    }

    /// Sends `line` without a key.
    #[inline]
    pub fn send_line(&mut self, line: &[u8]) -> Result<(), TaskError> {
        self.batch.extend_from_slice(line);
        self.batch.push(b'\n');
        self.write_if_full()
    }

    #[inline]
    fn write_if_full(&mut self) -> Result<(), TaskError> {
        if self.batch.len() < BATCH_BYTES {
            return Ok(());
        }
        self.grow_pipe_buffers();
        let result = self.pump_pipes().and_then(|()| self.check_exit());
        result.map_err(|error| self.convert_error(error))
    }

    /// Closes stdin, reads the remaining output, and returns the counters that the command
    /// reported.
    pub fn finish(mut self) -> Result<Counters, TaskError> {
        let mut wait_for_exit = || {
            self.pump_pipes()?;
            self.stdin = None;
            self.pump_pipes()?;
            self.check_exit()
        };
        wait_for_exit().map_err(|error| self.convert_error(error))?;
        // A failed command may have killed the group leader, so its group is not reused.
        let has_succeeded = self.process.status.is_some_and(|status| status.success());
        if let Some(group) = self.process.group.take_if(|_| has_succeeded) {
            self.work_dir.spec.process_groups.release(group);
        }
        Ok(std::mem::take(&mut self.reporter.counters))
    }

    /// Enlarges the pipe buffers, so that the command can run while this thread sorts or merges.
    /// Best effort: the kernel may reject the size.
    fn grow_pipe_buffers(&self) {
        #[cfg(target_os = "linux")]
        for pipe in self.stdout.iter().map(AsFd::as_fd).chain([self.stdin_reader.as_fd()]) {
            let _ = rustix::pipe::fcntl_setpipe_size(pipe, 1 << 20);
        }
    }

    /// Services the pipes until `batch` is written or, if stdin is closed, until the command exits.
    fn pump_pipes(&mut self) -> Result<(), PipeError> {
        let (mut written_bytes, mut unread_bytes, mut last_activity) = (0, 0, Instant::now());
        while self.process.status.is_none()
            && (written_bytes < self.batch.len() || self.stdin.is_none())
        {
            self.work_dir.context.monitor.check_stopped().map_err(PipeError::Task)?;
            // The exit causes no poll event. It usually follows EOF on stdout immediately.
            let poll_timeout = match self.stdout {
                Some(_) => MAX_POLL_TIMEOUT,
                None => (last_activity.elapsed() / 2).clamp(MIN_POLL_TIMEOUT, MAX_POLL_TIMEOUT),
            };
            let ready @ [can_write, has_stdout, has_stderr] = self.poll_pipes(poll_timeout)?;
            if can_write && let Some(stdin) = &mut self.stdin {
                written_bytes += match stdin.write(&self.batch[written_bytes..]) {
                    Err(error) if error.kind() == io::ErrorKind::WouldBlock => 0,
                    result => result?,
                };
            }
            if has_stdout {
                self.read_stdout()?;
            }
            if has_stderr {
                self.read_stderr()?;
            }
            if self.stdout.is_none() {
                self.try_reap()?;
            }
            if ready.contains(&true)
                || std::mem::replace(&mut unread_bytes, self.count_unread_bytes()?) != unread_bytes
            {
                last_activity = Instant::now();
            }
            self.check_idle_timeout(last_activity.elapsed())?;
        }
        self.dropped_bytes += (self.batch.len() - written_bytes) as u64;
        self.batch.clear();
        Ok(())
    }

    /// Waits up to `timeout`, and returns which of stdin, stdout and stderr are ready.
    fn poll_pipes(&self, timeout: Duration) -> io::Result<[bool; 3]> {
        let pipes = [
            self.stdin.as_ref().map(|pipe| PollFd::new(pipe, PollFlags::OUT)),
            self.stdout.as_ref().map(|pipe| PollFd::new(pipe, PollFlags::IN)),
            self.stderr.as_ref().map(|pipe| PollFd::new(pipe, PollFlags::IN)),
        ];
        let mut open_pipes: Vec<_> = pipes.iter().flatten().cloned().collect();
        match poll(&mut open_pipes, Timespec::try_from(timeout).ok().as_ref()) {
            Ok(_) | Err(Errno::INTR) => {}
            Err(error) => return Err(error.into()),
        }
        let mut readiness = open_pipes.iter().map(|pipe| !pipe.revents().is_empty());
        Ok(pipes.map(|pipe| pipe.is_some() && readiness.next() == Some(true)))
    }

    fn read_stdout(&mut self) -> Result<(), PipeError> {
        let Some(pipe) = &mut self.stdout else { return Ok(()) };
        let is_eof = self.stdout_lines.read(pipe, |line| {
            self.output_line_count += 1;
            let (key, value) = self.framing.parse_line(line);
            (self.emit)(key, value).map_err(PipeError::Task)
        })?;
        self.stdout.take_if(|_| is_eof);
        let max_line_bytes = self.work_dir.context.job.config.memory.max_line_bytes;
        if self.stdout_lines.pending_bytes() > max_line_bytes {
            let cause = format!("output line exceeds the limit of {max_line_bytes} bytes");
            return Err(PipeError::Command(cause));
        }
        Ok(())
    }

    fn read_stderr(&mut self) -> Result<(), PipeError> {
        let Some(pipe) = &mut self.stderr else { return Ok(()) };
        let mut handle_line =
            |line: &[u8]| self.reporter.handle_line(line).map_err(PipeError::Task);
        let is_eof = self.stderr_lines.read(pipe, &mut handle_line)?;
        self.stderr.take_if(|_| is_eof);
        let is_too_long = self.stderr_lines.pending_bytes() > MAX_STDERR_LINE_BYTES;
        if is_too_long { self.stderr_lines.flush(handle_line) } else { Ok(()) }
    }

    /// If the command has exited, drains its stderr up to a deadline: a descendant may keep it
    /// open.
    fn try_reap(&mut self) -> Result<(), PipeError> {
        self.process.status = self.process.child.try_wait()?;
        if self.process.status.is_some() {
            let deadline = Instant::now() + 20 * MAX_POLL_TIMEOUT;
            while self.poll_pipes(Duration::ZERO)?[2] && Instant::now() < deadline {
                self.read_stderr()?;
            }
            self.stderr_lines
                .flush(|line| self.reporter.handle_line(line).map_err(PipeError::Task))?;
        }
        Ok(())
    }

    fn count_unread_bytes(&self) -> io::Result<u64> {
        Ok(ioctl_fionread(&self.stdin_reader)? + self.dropped_bytes)
    }

    /// Fails if the command exited with an error, modified a side file, or left input unread.
    fn check_exit(&self) -> Result<(), PipeError> {
        let Some(status) = self.process.status else { return Ok(()) };
        if !status.success() && self.work_dir.spec.config.fails_on_nonzero_exit {
            let signal = status.signal().map(|signal| (128 + signal, format!(" ({status})")));
            let (code, suffix) = signal.unwrap_or((status.code().unwrap_or(1), String::new()));
            let text = "PipeMapRed.waitOutputThreads(): subprocess failed with code";
            return Err(PipeError::Command(format!("{text} {code}{suffix}")));
        }
        if let Some(name) = self.work_dir.find_modified_side_file() {
            let cause = format!("a task modified the shared side file {name}");
            return Err(PipeError::NonRetryable(cause));
        }
        if self.count_unread_bytes()? > TOLERATED_UNREAD_BYTES
            && self.output_line_count < self.min_lines_for_early_exit
        {
            let cause = "Broken pipe: the command exited without reading all its input; \
                         -D stream.minRecWrittenToEnableSkip_=0 allows this for a mapper";
            return Err(PipeError::Command(cause.into()));
        }
        Ok(())
    }

    fn check_idle_timeout(&mut self, idle_time: Duration) -> Result<(), PipeError> {
        let timeout = self.work_dir.spec.config.timeout.unwrap_or(Duration::MAX);
        if idle_time > timeout.min(ORPHAN_TIMEOUT)
            && self.stdout.is_some()
            && self.process.child.try_wait()?.is_some()
        {
            let cause = "the command exited, but its child process holds its output open; \
                         wait for the child or redirect its stdout";
            return Err(PipeError::NonRetryable(cause.into()));
        }
        if idle_time > timeout {
            let cause = "the command performed no I/O within mapreduce.task.timeout";
            let seconds = timeout.as_secs_f64();
            return Err(PipeError::Command(format!("Timed out after {seconds} secs: {cause}")));
        }
        Ok(())
    }

    fn convert_error(&mut self, error: PipeError) -> TaskError {
        match error {
            PipeError::Task(error) => error,
            PipeError::NonRetryable(cause) => {
                let message = cause + &describe_command(self.work_dir, self.argv);
                CommandError { message, is_fatal: true }.into()
            }
            PipeError::Command(cause) => {
                let _ = self.stderr_lines.flush(|line| self.reporter.handle_line(line));
                to_task_error(self.work_dir, self.argv, cause, &self.reporter.format_tail())
            }
        }
    }
}

fn describe_command(work_dir: &TaskWorkDir, argv: &[String]) -> String {
    format!("\n  command: {}", work_dir.spec.secrets.redact_command(&argv.join(" ")))
}

fn to_task_error(work_dir: &TaskWorkDir, argv: &[String], cause: String, tail: &str) -> TaskError {
    let mut message = cause + &describe_command(work_dir, argv);
    if !tail.is_empty() {
        message += &format!("\n  last lines of stderr:{tail}");
    }
    let diagnosis = work_dir.diagnose_failure(argv);
    if let Some(diagnosis) = &diagnosis {
        message += &format!("\n  cause: {diagnosis}");
    }
    CommandError { message, is_fatal: diagnosis.is_some() }.into()
}
