//! The output formats and the settings that select them.

use mini_dfs_config::{SettingError, Settings};

use crate::codec::Codec;
use crate::sequence::Compression;

const COMPRESS_KEY: &str = "mapreduce.output.fileoutputformat.compress";

/// The file format of part files.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum OutputFormat {
    /// The key, a tab, the value and LF.
    #[default]
    Text,
    /// Hadoop's binary format, which preserves the key and value types.
    SequenceFile,
    /// The key and the value, without a separator or a terminator.
    Tera,
}

impl OutputFormat {
    /// The setting that names the format.
    pub const SETTING: &str = "mapreduce.job.outputformat.class";

    /// Parses Hadoop's class name in either API, with or without its package and `OutputFormat`.
    pub fn from_class_name(name: &str) -> Option<Self> {
        let stem = crate::java_class::get_class_stem(name, "OutputFormat");
        let formats = [Self::Text, Self::SequenceFile, Self::Tera];
        formats.into_iter().find(|format| format!("{format:?}").eq_ignore_ascii_case(&stem))
    }
}

#[derive(Clone, Debug)]
pub struct OutputConfig {
    pub(super) layout: Layout,
    /// The codec that compresses whole part files.
    pub codec: Option<Codec>,
    /// Overrides the client's replication factor.
    pub replication: Option<u16>,
}

#[derive(Clone, Debug)]
pub(super) enum Layout {
    Text { separator: Vec<u8> },
    Sequence { compression: Compression, marker: [u8; 16] },
    Tera,
}

impl OutputConfig {
    pub fn new(settings: &Settings) -> Result<Self, SettingError> {
        let formats = "TextOutputFormat or SequenceFileOutputFormat";
        let format =
            settings.get_parsed(OutputFormat::SETTING, formats, OutputFormat::from_class_name)?;
        Ok(match format.unwrap_or_default() {
            OutputFormat::Text => {
                let separator = settings.get_string("mapreduce.output.textoutputformat.separator");
                let layout = Layout::Text { separator: separator.unwrap_or("\t").into() };
                Self { layout, codec: read_codec(settings)?, replication: None }
            }
            OutputFormat::SequenceFile => {
                let compression = read_compression(settings)?;
                let layout = Layout::Sequence { compression, marker: rand::random() };
                Self { layout, codec: None, replication: None }
            }
            OutputFormat::Tera => {
                let replication =
                    settings.get_unsigned("mapreduce.terasort.output.replication", 1..=512)?;
                let replication = replication.map(|factor| factor as u16);
                Self { layout: Layout::Tera, codec: None, replication }
            }
        })
    }

    /// Returns the file name suffix of part files.
    pub fn get_suffix(&self) -> &'static str {
        self.codec.map_or("", Codec::suffix)
    }
}

fn read_codec(settings: &Settings) -> Result<Option<Codec>, SettingError> {
    if settings.get_bool(COMPRESS_KEY)? != Some(true) {
        return Ok(None);
    }
    let expected =
        format!("{}, or the name of its Hadoop class", Codec::ALL.map(Codec::name).join(", "));
    let codec =
        settings.get_parsed(&format!("{COMPRESS_KEY}.codec"), &expected, Codec::from_name)?;
    Ok(codec.or(Some(Codec::Deflate)))
}

fn read_compression(settings: &Settings) -> Result<Compression, SettingError> {
    let Some(codec) = read_codec(settings)? else { return Ok(Compression::None) };
    let parse_type = |name: &str| match name.to_ascii_uppercase().as_str() {
        "NONE" => Some(Compression::None),
        "RECORD" => Some(Compression::Record(codec)),
        "BLOCK" => Some(Compression::Block(codec)),
        _ => None,
    };
    let type_key = format!("{COMPRESS_KEY}.type");
    let compression = settings.get_parsed(&type_key, "NONE, RECORD or BLOCK", parse_type)?;
    Ok(compression.unwrap_or(Compression::Record(codec)))
}
