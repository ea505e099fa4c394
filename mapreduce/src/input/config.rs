//! The input formats, and the settings that control how input is listed, split and read.

use mini_dfs_config::{SettingError, Settings};
use mini_dfs_scheduler::splits::{MAX_SPLITS, SplitLimits};

use crate::records::Delimiter;

/// How files are divided into splits, and splits into records.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum InputFormat {
    /// Lines of text (Hadoop's `TextInputFormat`).
    #[default]
    Text,
    /// Lines, each divided into a key and a value at its first tab.
    KeyValueText,
    /// Lines, with `mapreduce.input.lineinputformat.linespermap` lines per split.
    NLine,
    /// Lines, with small files combined into one split.
    CombineText,
    /// The records of SequenceFiles.
    SequenceFile,
    /// Records of a 10-byte key and a 90-byte value.
    Tera,
    /// No files: `mapreduce.terasort.num-rows` empty records, whose offsets count from 0.
    Range,
}

impl InputFormat {
    /// The setting that names the format.
    pub const SETTING: &str = "mapreduce.job.inputformat.class";

    /// Whether this format's records have a [`key`](crate::Line::key).
    pub fn has_keys(self) -> bool {
        matches!(self, Self::KeyValueText | Self::SequenceFile | Self::Tera)
    }

    /// Parses Hadoop's class name in either API, with or without its package and `InputFormat`.
    pub fn from_class_name(name: &str) -> Option<Self> {
        use InputFormat::*;
        let stem = crate::java_class::get_class_stem(name.trim(), "InputFormat");
        let stem = stem.replace("sequencefileastext", "sequencefile");
        let formats = [Text, KeyValueText, NLine, CombineText, SequenceFile, Tera, Range];
        formats.into_iter().find(|format| format!("{format:?}").eq_ignore_ascii_case(&stem))
    }
}

/// The policy for a subdirectory of an input directory.
#[derive(Clone, Copy, Debug)]
pub enum SubdirectoryMode {
    Reject,
    Read,
    Skip,
}

#[derive(Clone, Debug)]
pub struct InputConfig {
    pub format: InputFormat,
    pub limits: SplitLimits,
    pub subdirectory_mode: SubdirectoryMode,
    pub delimiter: Delimiter,
    pub max_record_bytes: usize,
    /// The minimum length, including the delimiter, at which a line is skipped.
    pub skipped_line_bytes: Option<usize>,
    /// The key-value separator. This field and the following ones are read only for the format that
    /// uses them, so that other formats report their settings as unused.
    pub key_separator: Vec<u8>,
    pub lines_per_map: u64,
    pub row_count: u64,
    pub range_maps: u64,
}

impl InputConfig {
    pub fn new(settings: &Settings, max_record_bytes: usize) -> Result<Self, SettingError> {
        let formats = "TextInputFormat, KeyValueTextInputFormat, NLineInputFormat, \
                       CombineTextInputFormat or SequenceFileInputFormat";
        let format =
            settings.get_parsed(InputFormat::SETTING, formats, InputFormat::from_class_name)?;
        let format = format.unwrap_or_default();
        let empty_settings = Settings::default();
        let get_settings_if = |is_used: bool| if is_used { settings } else { &empty_settings };
        let separator_key = "mapreduce.input.keyvaluelinerecordreader.key.value.separator";
        let has_separator = format == InputFormat::KeyValueText;
        let key_separator = read_bytes(get_settings_if(has_separator), separator_key)?;
        let lines_per_map = get_settings_if(format == InputFormat::NLine)
            .get_integer("mapreduce.input.lineinputformat.linespermap")?
            // In Hadoop, a count of 0 or less is never reached, so each file is one split.
            .map(|count| if count > 0 { count as u64 } else { u64::MAX });
        let range_settings = get_settings_if(format == InputFormat::Range);
        // Hadoop's other line formats ignore the delimiter.
        let has_delimiter = matches!(format, InputFormat::Text | InputFormat::CombineText);
        let delimiter =
            read_bytes(get_settings_if(has_delimiter), "textinputformat.record.delimiter")?;
        let skipped_line_bytes = settings
            .get_unsigned("mapreduce.input.linerecordreader.line.maxlength", 1..=i32::MAX as u64)?;
        let limits = read_limits(settings, format)?;
        let subdirectory_mode = read_subdirectory_mode(settings)?;
        let row_count =
            range_settings.get_unsigned("mapreduce.terasort.num-rows", 0..=i64::MAX as u64)?;
        let range_maps =
            range_settings.get_unsigned("mapreduce.job.maps", 1..=MAX_SPLITS as u64)?;
        Ok(Self {
            format,
            limits,
            subdirectory_mode,
            delimiter: delimiter.and_then(Delimiter::from_bytes).unwrap_or_default(),
            max_record_bytes,
            skipped_line_bytes: skipped_line_bytes.map(|limit| limit as usize),
            key_separator: key_separator.unwrap_or(b"\t").to_vec(),
            lines_per_map: lines_per_map.unwrap_or(1),
            row_count: row_count.unwrap_or(0),
            range_maps: range_maps.unwrap_or(2),
        })
    }
}

fn format_key(name: &str) -> String {
    format!("mapreduce.input.fileinputformat.{name}")
}

fn read_limits(settings: &Settings, format: InputFormat) -> Result<SplitLimits, SettingError> {
    let SplitLimits { min_bytes, max_bytes } = SplitLimits::default();
    // Hadoop accepts any `long`, and treats a negative one as 0.
    let read_limit = |name: &str| match settings.get_integer(&format_key(name)) {
        Ok(Some(..0)) => Ok(Some(0)),
        _ => settings.get_size(&format_key(name), 0..=u64::MAX),
    };
    let is_limit = |bytes: &u64| *bytes > 0 || format != InputFormat::CombineText;
    Ok(SplitLimits {
        min_bytes: read_limit("split.minsize")?.unwrap_or(min_bytes),
        max_bytes: read_limit("split.maxsize")?.filter(is_limit).unwrap_or(max_bytes),
    })
}

fn read_subdirectory_mode(settings: &Settings) -> Result<SubdirectoryMode, SettingError> {
    let is_recursive = settings.get_bool(&format_key("input.dir.recursive"))?;
    let ignore = settings.get_bool(&format_key("input.dir.nonrecursive.ignore.subdirs"))?;
    Ok(match (is_recursive, ignore) {
        (Some(true), _) => SubdirectoryMode::Read,
        (_, Some(true)) => SubdirectoryMode::Skip,
        _ => SubdirectoryMode::Reject,
    })
}

/// Reads `key` without trimming whitespace. An empty value is an error.
pub fn read_bytes<'a>(settings: &'a Settings, key: &str) -> Result<Option<&'a [u8]>, SettingError> {
    if settings.get_string(key) == Some("") {
        let expected = "at least one byte".into();
        return Err(SettingError { key: key.into(), value: String::new(), expected });
    }
    Ok(settings.get_string(key).map(str::as_bytes))
}
