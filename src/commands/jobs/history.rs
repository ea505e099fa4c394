//! `mini-dfs jobs`: lists the job history, or shows one job or attempt.

use std::io::{self, BufWriter, Write};

use anyhow::Context;
use jiff::tz::TimeZone;
use mini_dfs::mapreduce::{Attempt, History, JobReport};

use super::splits;
use crate::commands::format::{format_table, to_timestamp};
use crate::commands::stderr::print_diagnostic;
use crate::commands::target::{self, Target};

/// The number of log lines shown per attempt in a job's details.
const LOG_LINES: usize = 20;

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  mini-dfs jobs\n  mini-dfs jobs last\n  \
    mini-dfs jobs attempt_1798897000000_0001_m_000000_0")]
pub struct Jobs {
    /// A job ID or `last`, or an attempt ID to print its full log
    id: Option<String>,
    /// The number of most recent jobs to list
    #[arg(long, value_name = "N", default_value_t = 20, conflicts_with = "id")]
    limit: usize,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    target: Target,
}

impl Jobs {
    pub fn run(self) -> anyhow::Result<()> {
        let settings = self.target.merge_settings();
        let client = self.target.connect(&settings, [""; 0])?;
        let history = History::new(&client, &settings)?;
        let text = match self.id.as_deref() {
            None => self.format_job_list(&history)?,
            Some("last") => {
                let ids = history.list_job_ids()?;
                self.format_job(&history, ids.first().context("job history is empty")?)?
            }
            Some(id) if id.starts_with("attempt_") => self.format_attempt(&history, id)?,
            Some(id) => self.format_job(&history, id)?,
        };
        let mut out = BufWriter::new(io::stdout().lock());
        text.lines().try_for_each(|line| writeln!(out, "{line}"))?;
        out.flush()?;
        target::warn_unused_settings(&settings);
        Ok(())
    }

    fn format_job_list(&self, history: &History) -> anyhow::Result<String> {
        let mut jobs = Vec::new();
        for id in history.list_job_ids()?.iter().take(self.limit) {
            match history.read_report(id) {
                Ok(job) => jobs.push(job),
                Err(error) => print_diagnostic(format_args!("mini-dfs: warning: {error}")),
            }
        }
        if self.json {
            return Ok(serde_json::to_string(&jobs)?);
        }
        let format_row = |job: &JobReport| {
            [
                job.id.clone(),
                format_submit_time(job),
                if job.failure.is_some() { "FAILED" } else { "SUCCEEDED" }.to_owned(),
                format!("{:.2}", job.elapsed_s),
                job.get_map_count().to_string(),
                job.reducers.to_string(),
                escape_controls(&job.name),
            ]
        };
        let header = ["job", "submitted", "state", "seconds", "maps", "reduces", "name"];
        Ok(format_table(header, jobs.iter().map(format_row)))
    }

    fn format_job(&self, history: &History, id: &str) -> anyhow::Result<String> {
        let job = history.read_report(id)?;
        if self.json {
            return Ok(serde_json::to_string(&job)?);
        }
        let settings = job.settings.iter().map(|(key, value)| [key, value].map(escape_controls));
        let header = ["attempt", "host", "locality", "start", "seconds", "state", "status"];
        let mut sections = vec![
            format_summary(&job),
            format_table(["setting", "value"], settings),
            splits::format_split_table(job.iter_splits()),
            format_table(header, job.attempts.iter().map(format_attempt_row)),
            job.counters.to_string(),
        ];
        sections.splice(1..1, job.describe_omissions());
        sections.extend(job.attempts.iter().filter_map(format_log_section));
        Ok(sections.join("\n\n"))
    }

    fn format_attempt(&self, history: &History, id: &str) -> anyhow::Result<String> {
        let job_id_parts: Vec<_> = id.split('_').skip(1).take(2).collect();
        let job = history.read_report(&format!("job_{}", job_id_parts.join("_")))?;
        let note = job.describe_omissions().map(|note| format!(". {note}")).unwrap_or_default();
        let attempt = job.attempts.into_iter().find(|attempt| attempt.id == id);
        let attempt = attempt.with_context(|| format!("{} has no attempt {id}{note}", job.id))?;
        Ok(if self.json { serde_json::to_string(&attempt)? } else { attempt.log })
    }
}

fn format_summary(job: &JobReport) -> String {
    let state = job.failure.as_ref().map_or("SUCCEEDED".into(), |cause| format!("FAILED: {cause}"));
    let rows = [
        ("Job", job.id.clone()),
        ("Name", escape_controls(&job.name)),
        ("Submitted", format_submit_time(job)),
        ("Took", format!("{:.2} s on {} threads", job.elapsed_s, job.threads)),
        ("Input", escape_controls(job.inputs.join(" "))),
        ("Output", escape_controls(&job.output)),
        ("State", state),
    ];
    rows.map(|(label, value)| format!("{label:<11}{value}")).join("\n")
}

fn format_attempt_row(attempt: &Attempt) -> [String; 7] {
    let state = match attempt.failure {
        _ if attempt.killed => "KILLED",
        Some(_) => "FAILED",
        None => "SUCCEEDED",
    };
    [
        attempt.id.clone(),
        format!("{}/{}", attempt.host.rack, attempt.host.name),
        attempt.locality.map_or("-".to_owned(), |locality| locality.to_string()),
        format!("{:.3}", attempt.start_s),
        format!("{:.3}", attempt.end_s - attempt.start_s),
        state.to_owned(),
        escape_controls(attempt.status.as_deref().unwrap_or("-")),
    ]
}

/// Formats an attempt's log tail, or its failure message, which already includes that tail.
fn format_log_section(attempt: &Attempt) -> Option<String> {
    let id = &attempt.id;
    if let Some(cause) = attempt.failure.as_ref().filter(|_| !attempt.killed) {
        return Some(format!("{id} failed: {cause}"));
    }
    let lines: Vec<_> = attempt.log.lines().collect();
    let (omitted_lines, tail) = lines.split_at(lines.len().saturating_sub(LOG_LINES));
    let note = match omitted_lines.len() {
        0 => String::new(),
        count => format!(" (`mini-dfs jobs {id}` shows {count} earlier lines)"),
    };
    (!tail.is_empty()).then(|| format!("Log of {id}{note}:\n    {}", tail.join("\n    ")))
}

fn format_submit_time(job: &JobReport) -> String {
    TimeZone::system().to_datetime(to_timestamp(job.submitted_ms)).strftime("%F %T").to_string()
}

/// Escapes control characters, such as the tabs in separator settings.
fn escape_controls(text: impl AsRef<str>) -> String {
    let escape_char = |character: char| match character.is_control() {
        true => character.escape_default().to_string(),
        false => character.into(),
    };
    text.as_ref().chars().map(escape_char).collect()
}
