//! Max-min fair sharing of disks, NICs and uplinks between flows, solved incrementally.
//!
//! In a max-min allocation every flow has a *bottleneck*: a saturated link on which no flow is
//! faster. All flows with the same bottleneck run at that link's *fair rate*. Progressive filling
//! recomputes this after every event; this solver updates it instead. The result is exact, and an
//! update is cheap for three reasons:
//!
//! - A link counts the bytes served per flow, like the virtual time of fair queueing, and keeps its
//!   flows in a heap by the count at which they finish. A rate change updates no flow.
//! - A rate change propagates only to links that are saturated or nearly so. The others reserve an
//!   upper bound on the rate, and are updated only when that bound changes.
//! - A flow is moved only when its bottleneck changes.
//!
//! `graph` maintains the flows and links, and `solve` restores the allocation.

mod graph;
mod heap;
mod link;
mod solve;
#[cfg(test)]
mod tests;

use graph::FlowGraph;
pub use link::{FlowId, LinkId, Transfer};

/// The interval within which finish times count as simultaneous, and share one solve.
const TIME_EPSILON_S: f64 = 1e-9;

/// The links, their flows and the virtual time. A flow's `Tag` is returned when it finishes.
///
/// ```
/// use mini_dfs_sim::flow::{Flows, Transfer};
///
/// let mut flows = Flows::default();
/// let path = &[flows.add_link(100.0)];
/// flows.start_flow(Transfer { path, bytes: 100.0, max_rate: f64::INFINITY }, "short");
/// flows.start_flow(Transfer { path, bytes: 300.0, max_rate: f64::INFINITY }, "long");
/// assert_eq!((flows.advance_time(f64::INFINITY), flows.now_s()), (Some("short"), 2.0));
/// assert_eq!((flows.advance_time(f64::INFINITY), flows.now_s()), (Some("long"), 4.0));
/// ```
#[derive(Debug)]
pub struct Flows<Tag> {
    graph: FlowGraph,
    tags: Vec<Option<Tag>>,
}

impl<Tag> Default for Flows<Tag> {
    fn default() -> Self {
        Self { graph: FlowGraph::default(), tags: Vec::new() }
    }
}

impl<Tag> Flows<Tag> {
    /// Returns the virtual time in seconds. Only [`Self::advance_time`] changes it.
    pub fn now_s(&self) -> f64 {
        self.graph.now_s
    }

    /// Adds a link. `bytes_per_s` must be finite and positive.
    pub fn add_link(&mut self, bytes_per_s: f64) -> LinkId {
        let is_valid = bytes_per_s > 0.0 && bytes_per_s.is_finite();
        assert!(is_valid, "link capacity is {bytes_per_s} bytes/s, expected finite and positive");
        self.graph.add_shared_link(bytes_per_s)
    }

    /// Starts a flow at the current time.
    pub fn start_flow(&mut self, transfer: Transfer<'_>, tag: Tag) -> FlowId {
        let is_valid = transfer.bytes.is_finite() && transfer.max_rate > 0.0;
        assert!(is_valid, "expected finite bytes and a positive max_rate in {transfer:?}");
        let flow = self.graph.add_flow(transfer);
        match self.tags.get_mut(flow.0 as usize) {
            Some(reused) => *reused = Some(tag),
            None => self.tags.push(Some(tag)),
        }
        flow
    }

    /// Removes a running `flow`, and returns its tag.
    pub fn remove_flow(&mut self, flow: FlowId) -> Option<Tag> {
        self.graph.remove_flow(flow);
        self.tags[flow.0 as usize].take()
    }

    /// Returns the bytes that a running `flow` has yet to transfer.
    pub fn get_remaining_bytes(&self, flow: FlowId) -> f64 {
        assert!(self.tags[flow.0 as usize].is_some(), "{flow:?} is not running");
        self.graph.get_remaining_bytes(flow)
    }

    /// Advances the time until a flow finishes, and returns that flow's tag.
    ///
    /// If none finishes by `until_s`, advances to `until_s` (unless it is infinite or in the past)
    /// and returns `None`. Rates are solved lazily, so simultaneous changes share one solve.
    pub fn advance_time(&mut self, until_s: f64) -> Option<Tag> {
        let now_s = self.now_s();
        if let Some((_, flow)) = self.graph.peek_finish(now_s + TIME_EPSILON_S) {
            return self.remove_flow(flow);
        }
        if until_s <= now_s {
            return None;
        }
        self.graph.solve_rates();
        if let Some((finish_s, flow)) = self.graph.peek_finish(until_s) {
            self.graph.now_s = finish_s.max(now_s);
            return self.remove_flow(flow);
        }
        if until_s.is_finite() {
            self.graph.now_s = until_s;
        }
        None
    }
}
