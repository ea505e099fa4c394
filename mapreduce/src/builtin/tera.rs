//! The TeraSort benchmark: TeraGen, TeraSort and TeraValidate on 100-byte records.

use crc_fast::{CrcAlgorithm, checksum};

use super::sort::TextIdentityMapper;
use crate::{
    Binary, Context, InputFormat, Job, Line, Mapper, NoCombiner, OutputFormat, Reducer, TaskResult,
    Values, Writable,
};

const KEY_BYTES: usize = 10;
/// The benchmark's linear congruential generator: `x * MULTIPLIER + INCREMENT` in 128 bits, from 0.
const MULTIPLIER: u128 = 0x2360_ed05_1fc6_5da4_4385_df64_9fcc_f645;
const INCREMENT: u128 = 0x4a69_6d47_7261_7952_4950_2020_2020_2001;
const CHECKSUM_KEY: &[u8] = b"checksum";
const ERROR_KEY: &[u8] = b"error";

/// Builds TeraGen, which writes the benchmark's first `row_count` records.
pub fn build_teragen(row_count: u64) -> Job<GenerateMapper> {
    let job = Job::new("TeraGen", GenerateMapper::default())
        .set("mapreduce.terasort.num-rows", row_count);
    job.input_format(InputFormat::Range).output_format(OutputFormat::Tera).reducers(0)
}

/// Builds TeraSort. As is conventional for the benchmark, the output has one replica.
pub fn build_terasort() -> Job<TextIdentityMapper> {
    let job = Job::new("TeraSort", TextIdentityMapper).total_order();
    let job = job.input_format(InputFormat::Tera).output_format(OutputFormat::Tera);
    job.set_default("mapreduce.terasort.output.replication", 1)
}

/// Builds TeraValidate, which outputs the sum of the record checksums and an `error` for each
/// out-of-order key.
pub fn build_teravalidate() -> Job<ValidateMapper, NoCombiner, ValidateReducer> {
    let job =
        Job::new("TeraValidate", ValidateMapper::default()).reducer(ValidateReducer::default());
    let job = job.set("mapreduce.input.fileinputformat.split.minsize", u64::MAX);
    job.input_format(InputFormat::Tera).reducers(1)
}

/// TeraGen's mapper: generates the record of each row.
#[derive(Clone, Default)]
pub struct GenerateMapper {
    random_state: Option<u128>,
    checksum: u64,
}

impl Mapper for GenerateMapper {
    type Key = [u8];
    type Value = [u8];

    fn map(&mut self, row: Line, context: &mut impl Context<[u8], [u8]>) -> TaskResult {
        let previous_state = self.random_state.unwrap_or_else(|| skip_ahead(row.offset()));
        let random_state = previous_state.wrapping_mul(MULTIPLIER).wrapping_add(INCREMENT);
        self.random_state = Some(random_state);
        let record = generate_record(row.offset(), random_state);
        self.checksum = self.checksum.wrapping_add(checksum(CrcAlgorithm::Crc32IsoHdlc, &record));
        context.emit(&record[..KEY_BYTES], &record[KEY_BYTES..]);
        Ok(())
    }

    fn cleanup(&mut self, context: &mut impl Context<[u8], [u8]>) -> TaskResult {
        let group = "org.apache.hadoop.examples.terasort.TeraGen$Counters";
        context.count(group, "CHECKSUM", self.checksum as i64);
        Ok(())
    }
}

/// Returns the generator's state after `step_count` steps, computed by repeated squaring.
fn skip_ahead(step_count: u64) -> u128 {
    let (mut random_state, mut multiplier, mut increment) = (0u128, MULTIPLIER, INCREMENT);
    for bit in 0..u64::BITS {
        if step_count >> bit & 1 == 1 {
            random_state = random_state.wrapping_mul(multiplier).wrapping_add(increment);
        }
        increment = increment.wrapping_mul(multiplier.wrapping_add(1));
        multiplier = multiplier.wrapping_mul(multiplier);
    }
    random_state
}

/// Returns a random key, `row` in hexadecimal, and filler, separated by fixed bytes.
fn generate_record(row: u64, random_state: u128) -> [u8; 100] {
    let get_hex_digit = |number: u64, digit_index: usize| {
        b"0123456789ABCDEF"[(number >> (4 * digit_index)) as usize & 15]
    };
    let mut record = [b'0'; 100];
    record[..KEY_BYTES].copy_from_slice(&random_state.to_be_bytes()[..KEY_BYTES]);
    record[10..12].copy_from_slice(&[0x00, 0x11]);
    for (index, byte) in record[28..44].iter_mut().rev().enumerate() {
        *byte = get_hex_digit(row, index);
    }
    record[44..48].copy_from_slice(&[0x88, 0x99, 0xaa, 0xbb]);
    for (index, chunk) in record[48..96].rchunks_exact_mut(4).enumerate() {
        chunk.fill(get_hex_digit(random_state as u64, index));
    }
    record[96..].copy_from_slice(&[0xcc, 0xdd, 0xee, 0xff]);
    record
}

/// TeraValidate's mapper: checks key order in a file, and emits its first key, last key and
/// checksum.
#[derive(Clone, Default)]
pub struct ValidateMapper {
    name: String,
    /// The previous record, or empty before the first record.
    last_record: Vec<u8>,
    checksum: u128,
}

impl Mapper for ValidateMapper {
    type Key = [u8];
    type Value = [u8];

    fn map(&mut self, line: Line, context: &mut impl Context<[u8], [u8]>) -> TaskResult {
        let key = line.key().ok_or("TeraValidate requires an input format with keys")?;
        match self.last_record.get(..KEY_BYTES) {
            None => {
                let path = context.split().map_or("", |split| &split.path);
                self.name = mini_dfs_client::path::name(path).to_owned();
                context.emit(format!("{}:begin", self.name).as_bytes(), key);
            }
            Some(previous_key) if key < previous_key => {
                let [previous_key, key] = [previous_key, key].map(format_hex);
                let message = format!("misorder in {} between {previous_key} and {key}", self.name);
                context.emit(ERROR_KEY, message.as_bytes());
            }
            Some(_) => {}
        }
        key.clone_into(&mut self.last_record);
        self.last_record.extend_from_slice(&line);
        self.checksum += u128::from(checksum(CrcAlgorithm::Crc32IsoHdlc, &self.last_record));
        Ok(())
    }

    fn cleanup(&mut self, context: &mut impl Context<[u8], [u8]>) -> TaskResult {
        if let Some(last_key) = self.last_record.get(..KEY_BYTES) {
            context.emit(format!("{}:end", self.name).as_bytes(), last_key);
            context.emit(CHECKSUM_KEY, format!("{:x}", self.checksum).as_bytes());
        }
        Ok(())
    }
}

/// TeraValidate's reducer: checks key order across files, and sums their checksums.
#[derive(Clone, Default)]
pub struct ValidateReducer {
    /// The name (`FILE:begin` or `FILE:end`) and the key of the previous file boundary.
    previous_boundary: (Vec<u8>, Vec<u8>),
}

impl Reducer<[u8], [u8]> for ValidateReducer {
    type Key = [u8];
    type Value = [u8];

    fn reduce(
        &mut self,
        name: &[u8],
        values: Values<[u8]>,
        context: &mut impl Context<[u8], [u8]>,
    ) -> TaskResult {
        let mut checksum = 0;
        for value in values {
            match name {
                ERROR_KEY => context.emit(ERROR_KEY, &value),
                CHECKSUM_KEY => checksum += u128::from_str_radix(str::from_utf8(&value)?, 16)?,
                _ => {
                    let previous_boundary =
                        std::mem::replace(&mut self.previous_boundary, (name.to_vec(), value));
                    if self.previous_boundary.1 < previous_boundary.1 {
                        let [previous_text, current_text] =
                            [&previous_boundary, &self.previous_boundary].map(format_boundary);
                        let message = format!("bad key partitioning:{previous_text}{current_text}");
                        context.emit(ERROR_KEY, message.as_bytes());
                    }
                }
            }
        }
        if name == CHECKSUM_KEY {
            context.emit(CHECKSUM_KEY, format!("{checksum:x}").as_bytes());
        }
        Ok(())
    }
}

fn format_boundary((name, key): &(Vec<u8>, Vec<u8>)) -> String {
    format!("\n  file {} key {}", String::from_utf8_lossy(name), format_hex(key))
}

fn format_hex(key: &[u8]) -> String {
    let mut text = Vec::new();
    Binary(key.to_vec()).print(&mut text);
    String::from_utf8_lossy(&text).into_owned()
}
