//! Parses SWIM traces. Each line is a job: its name, submit time and inter-arrival gap in seconds,
//! and its input, shuffle and output bytes.

use std::io::BufRead;

use super::job::{Arrival, Input};
use crate::scenario::MAX_JOBS;
use crate::units::Seconds;

const COLUMNS: [&str; 6] =
    ["name", "submit time", "gap", "input bytes", "shuffle bytes", "output bytes"];

const SEPARATORS: [char; 4] = ['\t', ';', ',', '|'];
const MAX_LINE_BYTES: u64 = 64 << 10;

/// Parses the jobs of a trace. An error message includes the line number.
pub fn parse_trace(mut text: impl BufRead) -> Result<Vec<Arrival>, String> {
    let mut jobs = Vec::new();
    for line_number in 1.. {
        let add_context = |message| format!("line {line_number}: {message}");
        let Some(line) = read_line(&mut text).map_err(add_context)? else { break };
        parse_line(&line, &mut jobs).map_err(add_context)?;
    }
    Ok(jobs)
}

/// Reads one line. Returns `None` at the end of `text`.
fn read_line(text: impl BufRead) -> Result<Option<String>, String> {
    let mut line = String::new();
    let result = text.take(MAX_LINE_BYTES).read_line(&mut line);
    match result.map_err(|error| error.to_string())? as u64 {
        0 => Ok(None),
        MAX_LINE_BYTES => Err("line is longer than 64 KiB; expected a SWIM or Rumen trace".into()),
        _ => Ok(Some(line)),
    }
}

/// Appends the job of `line` to `jobs`, unless `line` is blank, a comment or a header.
fn parse_line(line: &str, jobs: &mut Vec<Arrival>) -> Result<(), String> {
    if line.trim().contains('\r') {
        return Err("line terminator is CR alone, expected LF or CRLF".into());
    }
    let fields = split_fields(line);
    if fields.first().is_some_and(|name| name.eq_ignore_ascii_case("total")) {
        return Err("job name \"total\" denotes a row of totals; delete or rename the row".into());
    }
    let is_header = jobs.is_empty() && !fields.iter().skip(1).any(|field| is_number(field));
    if !fields.is_empty() && !line.starts_with('#') && !is_header {
        jobs.push(parse_job(&fields)?);
    }
    (jobs.len() <= MAX_JOBS).ok_or_else(|| format!("job count exceeds the limit of {MAX_JOBS}"))
}

/// Splits `line` into fields. SWIM uses tabs; a spreadsheet export may use another separator.
fn split_fields(line: &str) -> Vec<&str> {
    let mut fields: Vec<&str> = match SEPARATORS.into_iter().find(|&c| line.contains(c)) {
        Some(separator) => line.split(separator).collect(),
        None => line.split_whitespace().collect(),
    };
    fields.iter_mut().for_each(|field| *field = field.trim().trim_matches('"'));
    while fields.pop_if(|last_field| last_field.is_empty()).is_some() {}
    fields
}

fn is_number(field: &str) -> bool {
    field.parse::<f64>().is_ok()
}

fn parse_job(fields: &[&str]) -> Result<Arrival, String> {
    if fields.len() != COLUMNS.len() {
        let (expected_columns, field_count) = (COLUMNS.join(", "), fields.len());
        return Err(format!("expected 6 columns ({expected_columns}), found {field_count}"));
    }
    let format_error = |column: usize, expected_columns| {
        format!("{}: expected {expected_columns}, found {:?}", COLUMNS[column], fields[column])
    };
    let parse_seconds = |column: usize| {
        let number = fields[column].parse().ok().filter(|s| (0.0..=Seconds::MAX.0).contains(s));
        number.ok_or_else(|| format_error(column, "seconds from the start of the trace"))
    };
    let parse_bytes = |column: usize| {
        let field = fields[column];
        let digits = field.strip_suffix(".0").unwrap_or(field);
        digits.parse::<u64>().map_err(|_| format_error(column, "a non-negative decimal integer"))
    };
    let at_s = parse_seconds(1)?;
    parse_seconds(2)?;
    let arrival = Arrival::new(fields[0].to_owned(), at_s, Input::File(parse_bytes(3)?));
    Ok(Arrival { shuffle_bytes: parse_bytes(4)?, output_bytes: parse_bytes(5)?, ..arrival })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn separators_headers_and_comments_do_not_change_jobs() {
        let first_arrival = Arrival::new("a".into(), 9.0, Input::File(100));
        let first_arrival = Arrival { shuffle_bytes: 20, output_bytes: 3, ..first_arrival };
        let expected = [first_arrival, Arrival::new("b".into(), 12.5, Input::File(0))];
        for text in [
            "a\t9\t9\t100\t20\t3\nb\t12.5\t3.5\t0\t0\t0\n",
            "Monday\r\njob;at;gap;in;shuffle;out\r\n\"a\";9;9;100;20;3;\r\n;;;;;\r\nb;12.5;3.5;0;0;0",
            "a, 9, 9, 100.0, 20, 3\n\n# b is empty\nb, 12.5, 3.5, 0, 0, 0\n",
            "a  9    9    100 20 3\nb  12.5 3.5  0   0  0\n",
        ] {
            assert_eq!(parse_trace(text.as_bytes()).unwrap(), expected, "{text}");
        }
    }

    #[test]
    fn error_reports_line_number_and_cause() {
        let error = |text: &str| parse_trace(text.as_bytes()).unwrap_err();
        assert_eq!(
            error("a\t1\t1\t1\t1\t1\n\nb\t2\t1\t-5\t0\t0"),
            "line 3: input bytes: expected a non-negative decimal integer, found \"-5\""
        );
        assert!(error("a\t1\t1\t1").starts_with("line 1: expected 6 columns"));
        assert!(error("a\tNaN\t1\t1\t1\t1").starts_with("line 1: submit time"));
        assert!(error("a\t1\t1\t1\t1\t1\nthe end").starts_with("line 2: expected 6 columns"));
        assert!(error("a\t1\t1\t1\t1\t1\nTotal\t1\t1\t1\t1\t1").contains("row of totals"));
        assert!(error("a\t1\t1\t1\t1\t1\rb\t1\t1\t1\t1\t1").contains("CR alone"));
        assert!(error(&"x".repeat(100_000)).contains("longer than 64 KiB"));
    }
}
