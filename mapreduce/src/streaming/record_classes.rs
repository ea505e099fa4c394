//! The Hadoop classes of a streaming job's records.
//!
//! A command's output is `Text`. Records that have not passed through a command keep the input's
//! classes, which determine their sort order and their format in the part files.

use super::spec::{JobSpec, ReduceStep};
use crate::input::{InputError, MapInput, RecordReader};
use crate::job::JobError;
use crate::job::staged_job::StagedJob;
use crate::records::{Line, ReadError};
use crate::task::TaskError;
use crate::writable::Class;

impl JobSpec {
    /// For an identity mapper, sets `input_classes` from the first record of the input
    /// SequenceFiles.
    pub(super) fn read_input_classes(&mut self, job: &StagedJob) -> Result<(), JobError> {
        if self.mapper.is_some() || !self.config.reads_writables {
            return Ok(());
        }
        // Read errors are ignored here: they fail the split's own task.
        let mut parts = job.maps.iter().flat_map(MapInput::iter_parts);
        let first_record = parts.find_map(|(part, split)| {
            let mut reader = RecordReader::open(job.client, part, None, &job.config.input).ok()?;
            Some((reader.next_record().ok()??.classes()?, &split.path))
        });
        let Some((classes @ [key, value], path)) = first_record else { return Ok(()) };
        self.input_classes = classes;
        let is_sortable = !matches!(key, Class::FloatWritable | Class::DoubleWritable);
        let is_writable = matches!(key, Class::Text | Class::NullWritable | Class::LongWritable)
            && matches!(value, Class::Text | Class::NullWritable);
        let keeps_classes =
            self.config.writes_writables && !self.converts_to_text(job.config.reducer_count);
        let operation = if job.config.reducer_count > 0 && !is_sortable {
            "sorted"
        } else if keeps_classes && !is_writable {
            "written to a SequenceFile"
        } else {
            return Ok(());
        };
        let cause = format!(
            "records of {key:?} and {value:?} cannot be {operation} without a mapper; \
             -mapper cat converts them to text"
        );
        Err(InputError::Unreadable { path: path.clone(), cause }.into())
    }

    /// Fails if the classes of `record`, from the file at `path`, differ from `input_classes`.
    pub(super) fn check_input_classes(&self, record: Line, path: &str) -> Result<(), TaskError> {
        let expected = self.input_classes;
        let Some(actual) = record.classes().filter(|&actual| actual != expected) else {
            return Ok(());
        };
        let cause = format!(
            "record classes are {actual:?}, expected {expected:?} as in the first input; \
             -mapper cat converts both to text"
        );
        Err(TaskError::Input { path: path.to_owned(), cause: ReadError::Malformed(cause) })
    }

    /// Returns whether the map output keys are integers, which sort and hash numerically.
    pub(super) fn has_integer_keys(&self) -> bool {
        self.mapper.is_none() && self.input_classes[0].is_integer()
    }

    /// Returns whether records pass through a command or an aggregator before they are written.
    pub(super) fn converts_to_text(&self, reducer_count: u32) -> bool {
        let is_reduced = self.combiner.is_some() || !matches!(self.reducer, ReduceStep::Identity);
        self.mapper.is_some() || reducer_count > 0 && is_reduced
    }

    /// Returns the key and value classes of the part files.
    pub(super) fn get_output_classes(&self, reducer_count: u32) -> [Class; 2] {
        let last_framing = match self.reducer {
            ReduceStep::Command(_) if reducer_count > 0 => Some(&self.config.reduce),
            ReduceStep::Aggregate if reducer_count > 0 => None,
            _ => self.mapper.as_ref().map(|_| &self.config.map),
        };
        match last_framing {
            Some(framing) if framing.key_boundary.is_none() => [Class::Text, Class::NullWritable],
            _ if self.converts_to_text(reducer_count) => [Class::Text; 2],
            _ => self.input_classes,
        }
    }
}
