//! One point of a parameter sweep, which the experiment runs and the report describes.

use std::sync::Arc;

use crate::scenario::Scenario;
use crate::workload::Trace;

/// One combination of swept values.
#[derive(Clone, Debug)]
pub struct Point {
    /// The point's value on each axis of the experiment.
    pub labels: Vec<String>,
    /// The complete settings.
    pub scenario: Scenario,
    /// The recorded jobs to replay, if any.
    pub trace: Option<Arc<Trace>>,
}
