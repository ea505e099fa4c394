//! A SequenceFile record, in serialized form and as text.

use std::sync::OnceLock;

use super::error::ReadError;
use crate::writable::java::{Class, parse_bytes_writable};

/// A SequenceFile record. In each array, index 0 is the key and index 1 is the value.
pub struct WritableRecord {
    pub classes: [Class; 2],
    pub serialized_bytes: [Vec<u8>; 2],
    text: [Vec<u8>; 2],
    /// The text of a `BytesWritable`. Lazy, because it triples the size and few jobs read it.
    hex_text: [OnceLock<Vec<u8>>; 2],
}

impl WritableRecord {
    pub fn new(classes: [Class; 2]) -> Self {
        let (serialized_bytes, text, hex_text) = Default::default();
        Self { classes, serialized_bytes, text, hex_text }
    }

    /// Validates `serialized_bytes` and formats it as text. Call it after each change to `serialized_bytes`.
    #[inline(always)]
    pub fn update_text(&mut self) -> Result<(), ReadError> {
        let Self { classes, serialized_bytes, text, hex_text } = self;
        *hex_text = Default::default();
        for ((class, serialized_bytes), text) in classes.iter().zip(serialized_bytes).zip(text) {
            text.clear();
            let parse_result = match class {
                Class::BytesWritable => parse_bytes_writable(serialized_bytes).map(drop),
                _ => class.print(serialized_bytes, text),
            };
            parse_result.ok_or_else(|| {
                ReadError::Malformed(format!("record contains a corrupt {}", class.to_java_name()))
            })?;
        }
        Ok(())
    }

    /// Returns the key (`index` 0) or the value (1), formatted as Hadoop prints it.
    pub fn get_text(&self, index: usize) -> &[u8] {
        if self.classes[index] != Class::BytesWritable {
            return &self.text[index];
        }
        self.hex_text[index].get_or_init(|| {
            let mut hex_text = Vec::new();
            self.classes[index].print(&self.serialized_bytes[index], &mut hex_text);
            hex_text
        })
    }

    /// Like [`get_text`](Self::get_text), but returns the raw bytes of a `BytesWritable`.
    pub fn get_streaming_bytes(&self, index: usize) -> &[u8] {
        match self.classes[index] {
            Class::BytesWritable => {
                parse_bytes_writable(&self.serialized_bytes[index]).unwrap_or_default()
            }
            _ => &self.text[index],
        }
    }
}
