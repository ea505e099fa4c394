//! The streaming-specific job settings.

use std::time::Duration;

use mini_dfs_config::{SettingError, Settings};
use mini_dfs_scheduler::PerKind;

use super::line_splitter::Separator;
use super::task_variables::TaskVariables;
use crate::input::read_bytes;
use crate::{InputFormat, OutputFormat};

/// Reads the field separator in the setting `key`, untrimmed. The default is a tab.
pub fn read_separator(settings: &Settings, key: &str) -> Result<Separator, SettingError> {
    Ok(read_bytes(settings, key)?.map_or_default(|bytes| Separator(bytes.to_vec())))
}

/// The conversion of records to a command's input lines, and of its output lines to records.
pub struct Framing {
    /// The separator between key and value. If `None`, only the key is sent.
    pub input_separator: Option<Vec<u8>>,
    /// The output field separator and the number of key fields. If `None`, the whole line is the
    /// key.
    pub key_boundary: Option<(Separator, usize)>,
}

impl Framing {
    /// Reads the framing settings of `phase`, which is `map` or `reduce`.
    fn new(settings: &Settings, phase: &str) -> Result<Self, SettingError> {
        let has_values = |direction: &str| {
            let parse = |name: &str| match &*name.to_ascii_lowercase() {
                "text" => Some(true),
                "keyonlytext" => Some(false),
                _ => None,
            };
            let key = format!("stream.{phase}.{direction}");
            let expected = "text or keyonlytext; rawbytes and typedbytes need --engine yarn";
            settings.get_parsed(&key, expected, parse).map(|has_values| has_values != Some(false))
        };
        let input =
            settings.get_string(&format!("stream.{phase}.input.field.separator")).unwrap_or("\t");
        let output = read_separator(settings, &format!("stream.{phase}.output.field.separator"))?;
        let key_field_count =
            settings.get_integer(&format!("stream.num.{phase}.output.key.fields"))?;
        Ok(Self {
            input_separator: has_values("input")?.then(|| input.into()),
            key_boundary: has_values("output")?
                .then(|| (output, key_field_count.unwrap_or(1).max(1) as usize)),
        })
    }

    /// Appends a record to `output` as one line.
    #[inline]
    pub fn format_line(&self, key: &[u8], value: &[u8], output: &mut Vec<u8>) {
        output.extend_from_slice(key);
        if let Some(separator) = &self.input_separator {
            match separator[..] {
                [byte] => output.push(byte),
                _ => output.extend_from_slice(separator),
            }
            output.extend_from_slice(value);
        }
        output.push(b'\n');
    }

    /// Splits `line` into key and value. With too few separators, the whole line is the key.
    #[inline]
    pub fn parse_line<'a>(&self, line: &'a [u8]) -> (&'a [u8], &'a [u8]) {
        let key_boundary = self.key_boundary.as_ref();
        match key_boundary.and_then(|(separator, count)| separator.find_nth(line, *count)) {
            Some(range) => (&line[..range.start], &line[range.end..]),
            None => (line, &[]),
        }
    }
}

/// The settings for running a streaming job's commands.
pub struct StreamConfig {
    pub map: Framing,
    /// The framing of the reducer and the combiner.
    pub reduce: Framing,
    /// Whether the input format's keys are line offsets.
    pub keys_are_offsets: bool,
    pub send_map_keys: bool,
    /// Whether the input format is `SequenceFileInputFormat`, and not its `AsText` variant.
    pub reads_writables: bool,
    /// Whether the output format is `SequenceFileOutputFormat`.
    pub writes_writables: bool,
    pub task_variables: PerKind<TaskVariables>,
    pub timeout: Option<Duration>,
    pub fails_on_nonzero_exit: bool,
    /// The output line count after which a mapper may exit without reading all its input.
    pub min_lines_for_early_exit: u64,
    pub reporter_prefix: String,
    pub max_log_bytes: Option<usize>,
    pub max_variable_chars: Option<usize>,
}

impl StreamConfig {
    pub fn new(settings: &Settings) -> Result<Self, SettingError> {
        use InputFormat::{CombineText, NLine, SequenceFile, Text};
        let (map_framing, reduce_framing) =
            (Framing::new(settings, "map")?, Framing::new(settings, "reduce")?);
        let format_name = settings.get_string(InputFormat::SETTING).unwrap_or_default();
        let format = InputFormat::from_class_name(format_name).unwrap_or_default();
        let output_name = settings.get_string(OutputFormat::SETTING).unwrap_or_default();
        let output_format = OutputFormat::from_class_name(output_name.trim());
        let ignores_keys =
            settings.get_bool("stream.map.input.ignoreKey")?.unwrap_or(format == Text);
        // Hadoop treats a negative value of these settings as 0.
        let read_count = |key| settings.get_integer(key).map(|count| Some(count?.max(0) as u64));
        let timeout_ms = read_count("mapreduce.task.timeout")?.unwrap_or(600_000).min(1 << 53);
        let log_kib = read_count("mapreduce.task.userlog.limit.kb")?.map(|kib| kib.min(1 << 20));
        let truncate_limit = settings.get_integer("stream.jobconf.truncate.limit")?;
        let fails_on_nonzero_exit = settings.get_bool("stream.non.zero.exit.is.failure")?;
        let reporter_prefix = settings.get_string("stream.stderr.reporter.prefix");
        Ok(Self {
            send_map_keys: !ignores_keys || map_framing.input_separator.is_none(),
            map: map_framing,
            reduce: reduce_framing,
            keys_are_offsets: matches!(format, Text | NLine | CombineText),
            reads_writables: format == SequenceFile
                && !format_name.to_ascii_lowercase().contains("astext"),
            writes_writables: output_format == Some(OutputFormat::SequenceFile),
            task_variables: PerKind {
                map: TaskVariables::from_settings(settings, "mapreduce.map.env")?,
                reduce: TaskVariables::from_settings(settings, "mapreduce.reduce.env")?,
            },
            timeout: (timeout_ms > 0).then(|| Duration::from_millis(timeout_ms)),
            fails_on_nonzero_exit: fails_on_nonzero_exit.unwrap_or(true),
            min_lines_for_early_exit: read_count("stream.minRecWrittenToEnableSkip_")?
                .unwrap_or(u64::MAX),
            reporter_prefix: reporter_prefix.unwrap_or("reporter:").to_owned(),
            max_log_bytes: log_kib.filter(|&kib| kib > 0).map(|kib| (kib as usize) << 10),
            max_variable_chars: truncate_limit.and_then(|limit| limit.try_into().ok()),
        })
    }
}
