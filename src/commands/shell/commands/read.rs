//! `cat`, `text`, `head`, `tail` and `checksum`: commands that read file contents.

use std::io::{BufRead, BufReader, Read, Seek, SeekFrom, Write};
use std::time::Duration;

use mini_dfs::mapreduce::codec::Codec;
use mini_dfs::mapreduce::sequence::{self, SequenceReader};
use mini_dfs_client::{Client, CopyError, copy_stream};

use super::prelude::*;

/// The number of bytes that `head` and `tail` print.
const EXCERPT_BYTES: u64 = 1024;
const TEXT_BUFFER_BYTES: usize = 256 << 10;
const MAX_RECORD_BYTES: usize = 1 << 30;
const FOLLOW_INTERVAL_MS: u64 = 5000;

pub const IGNORE_CRC: Flag =
    Flag("-ignoreCrc", "Skip checksum verification, to recover data from a corrupt file");

pub const CAT: FsCommand = FsCommand {
    about: "Write files to stdout",
    flags: &[IGNORE_CRC],
    example: "'/counts/part-*'",
    ..FsCommand::new("cat", |session, arguments| {
        let verify_checksums = !arguments.has_flag("-ignoreCrc");
        session
            .for_each_item(&arguments.operands, |file| print_file(session, file, verify_checksums))
    })
};

pub const TEXT: FsCommand = FsCommand {
    name: "text",
    about: "Write files to stdout, decompressing them and decoding SequenceFiles",
    example: "/logs/monday.gz",
    run: run_text,
    ..CAT
};

pub const HEAD: FsCommand = FsCommand {
    about: "Write the first 1,024 bytes of a file to stdout",
    operands: "FILE",
    operand_count: 1..=1,
    example: "/logs/monday",
    ..FsCommand::new("head", run_head)
};

pub const TAIL: FsCommand = FsCommand {
    name: "tail",
    about: "Write the last 1,024 bytes of a file to stdout",
    flags: &[
        Flag("-f", "Keep writing data as it is appended to the file"),
        Flag("-s MILLISECONDS", "The polling interval of -f [default: 5000]"),
    ],
    example: "-f -s 200 /logs/today",
    run: run_tail,
    ..HEAD
};

pub const CHECKSUM: FsCommand = FsCommand {
    about: "Show the checksums of files\n\
            They depend on the block size, except with -D dfs.checksum.combine.mode=COMPOSITE_CRC.",
    flags: &[Flag("-v", "Show the block size too")],
    example: "/data/big.bin",
    ..FsCommand::new("checksum", run_checksum)
};

pub fn print_file(session: &Session, item: &ExistingPath, verify_checksums: bool) -> Result<()> {
    print_stream(session, item, &mut item.open(verify_checksums)?)
}

/// Copies `input` to stdout. Read errors name `item`.
pub fn print_stream(session: &Session, item: &ExistingPath, input: &mut dyn Read) -> Result<()> {
    let mut stdout = session.stdout();
    let result = copy_stream(input, Some(item.status.length), |bytes| stdout.write_all(bytes));
    result.map_err(|error| match error {
        CopyError::Read(cause) => convert_io_error(&item.display_path, cause).into(),
        CopyError::Write(cause) => FatalError::Output(cause).into(),
    })
}

/// Runs `text`, which detects the format from the magic bytes, or else from the file name.
fn run_text(session: &Session, arguments: &Arguments) -> Result<()> {
    session.for_each_item(&arguments.operands, |item| {
        let to_read_error = |error| convert_io_error(&item.display_path, error);
        let reader = item.open(!arguments.has_flag("-ignoreCrc"))?;
        let mut reader = BufReader::with_capacity(TEXT_BUFFER_BYTES, reader);
        let codec = match reader.fill_buf().map_err(to_read_error)? {
            [] => None,
            [0x1f, 0x8b, ..] => Some(Codec::Gzip),
            start if start.starts_with(sequence::MAGIC) => {
                return print_records(session, item, reader);
            }
            [b'O', b'b', b'j', 1, ..] => bail!(path_error(item, "Avro is unsupported")),
            _ => Codec::from_file_name(item.status.name()),
        };
        let Some(codec) = codec else { return print_stream(session, item, &mut reader) };
        print_stream(session, item, &mut codec.create_decoder(reader).map_err(to_read_error)?)
    })
}

/// Prints each record of a SequenceFile as its key, a tab and its value.
fn print_records(session: &Session, item: &ExistingPath, reader: impl Read + Seek) -> Result<()> {
    let to_read_error = |error| path_error(item, error);
    let mut records =
        SequenceReader::new(reader, 0..u64::MAX, MAX_RECORD_BYTES).map_err(to_read_error)?;
    let mut stdout = session.stdout();
    while let Some(record) = records.next_record().map_err(to_read_error)? {
        for part in [record.key().unwrap_or_default(), b"\t", record.bytes(), b"\n"] {
            stdout.write_all(part).map_err(FatalError::Output)?;
        }
    }
    Ok(())
}

/// Runs `head`. As in Hadoop, `head` and `tail` do not expand a glob.
fn run_head(session: &Session, arguments: &Arguments) -> Result<()> {
    let item = session.look_up_path(&arguments.operands[0])?.into_item()?;
    print_stream(session, &item, &mut item.open(true)?.take(EXCERPT_BYTES))
}

fn run_tail(session: &Session, arguments: &Arguments) -> Result<()> {
    let interval_ms = arguments.get_number("-s")?.filter(|&interval_ms| interval_ms > 0);
    let interval = Duration::from_millis(interval_ms.unwrap_or(FOLLOW_INTERVAL_MS));
    let item = session.look_up_path(&arguments.operands[0])?.into_item()?;
    let to_read_error = |error| convert_io_error(&item.display_path, error);
    let mut printed_offset = None;
    loop {
        let mut input = item.open(true)?;
        let length = input.seek(SeekFrom::End(0)).map_err(to_read_error)?;
        let start = printed_offset.unwrap_or(length.saturating_sub(EXCERPT_BYTES)).min(length);
        input.seek(SeekFrom::Start(start)).map_err(to_read_error)?;
        print_stream(session, &item, &mut input.take(length - start))?;
        if !arguments.has_flag("-f") {
            return Ok(());
        }
        session.flush()?;
        printed_offset = Some(length);
        std::thread::sleep(interval);
    }
}

fn run_checksum(session: &Session, arguments: &Arguments) -> Result<()> {
    session.for_each_item(&arguments.operands, |item| {
        item.check_is_file()?;
        let get_checksum =
            |client: &Client| client.get_file_checksum(item.path(), client.checksum_mode());
        let mut line = match item.fs.as_hdfs().map(get_checksum).transpose() {
            Ok(Some(checksum)) => {
                format!("{item}\t{}\t{}", checksum.algorithm, hex::encode(checksum.bytes))
            }
            Ok(None) | Err(Error::NoChecksum(_)) => format!("{item}\tNONE"),
            Err(error) => bail!(error),
        };
        if arguments.has_flag("-v") {
            line += &format!("\tBlockSize={}", item.status.block_size);
        }
        session.print(line)
    })
}
