//! A link's state, and the worklist of links to update.
//!
//! A link's *bottlenecked* flows are those whose rate it limits. Its other flows are *cross*
//! traffic, limited elsewhere. A flow's own `max_rate` is modelled as one more link, private to
//! that flow, so it needs no special case.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::heap::Heap;

/// A disk, or one direction of a NIC or an uplink.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct LinkId(pub(super) u32);

/// Identifies a running flow. The id is reused after the flow finishes or is cancelled.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct FlowId(pub(super) u32);

/// The parameters of a new flow.
#[derive(Clone, Copy, Debug)]
pub struct Transfer<'a> {
    /// The links to cross. A link listed twice carries the bytes twice.
    pub path: &'a [LinkId],
    /// The number of bytes to transfer.
    pub bytes: f64,
    /// The rate limit in bytes per second; positive, and possibly infinite.
    pub max_rate: f64,
}

/// A shared link's `rate_bound` relative to its `rate`. A larger value changes the bound less
/// often, but makes more links subscribe.
pub const HEADROOM: f64 = 1.25;

/// The ratio within which rates are equal, so that rounding cannot make tied flows oscillate.
pub const TIE_FACTOR: f64 = 1.0 + 1e-10;

/// The fraction of a link's capacity below which `reserved_load` must fall for it to unsubscribe.
const UNSUBSCRIBE_THRESHOLD: f64 = 0.9;

#[derive(Debug, Default)]
pub struct Link {
    pub capacity: f64,
    /// The fair rate: the bytes per second of each bottlenecked flow.
    pub rate: f64,
    /// The upper bound on `rate` that the other links of the bottlenecked flows reserve.
    pub rate_bound: f64,
    pub headroom: f64,
    /// The total weight of the bottlenecked flows.
    pub own_weight: f64,
    /// The load of the cross traffic if each flow ran at its bottleneck's `rate_bound`.
    pub reserved_load: f64,
    /// Whether cross traffic's rate changes propagate to this link. `cross_load` and
    /// `max_cross_rate` are valid only if they do.
    pub is_subscribed: bool,
    /// The load of the cross traffic.
    pub cross_load: f64,
    /// An upper bound on the rate of any cross flow.
    pub max_cross_rate: f64,
    pub is_queued: bool,
    /// The bytes served to each bottlenecked flow, as of `served_at_s`.
    pub served_bytes: f64,
    pub served_at_s: f64,
    /// The bottlenecked flows, keyed by the value of `served_bytes` at which they finish.
    pub bottlenecked_flows: Heap,
    /// The total weight of all flows on the link.
    pub total_weight: f64,
    /// The hops of all flows on the link.
    pub hops: Vec<HopId>,
    /// The hops of the bottlenecked flows over subscribed links.
    pub subscriptions: Vec<Subscription>,
}

impl Link {
    pub fn get_served_bytes(&self, now_s: f64) -> f64 {
        self.served_bytes + self.rate * (now_s - self.served_at_s)
    }

    pub fn set_rate(&mut self, rate: f64, now_s: f64) {
        self.served_bytes =
            if self.bottlenecked_flows.is_empty() { 0.0 } else { self.get_served_bytes(now_s) };
        self.served_at_s = now_s;
        self.rate = rate;
    }

    /// Estimates the rate of a new flow of `weight`.
    pub fn estimate_rate(&self, weight: f64) -> f64 {
        let load = if self.is_subscribed { self.cross_load } else { self.reserved_load / HEADROOM };
        let spare_rate = (self.capacity - load) / (self.own_weight + weight);
        spare_rate.max(self.capacity / (self.total_weight + weight))
    }

    /// Whether the cross traffic alone may exceed the capacity.
    pub fn is_overloaded(&self) -> bool {
        (if self.is_subscribed { self.cross_load } else { self.reserved_load })
            > self.capacity * TIE_FACTOR
    }

    pub fn can_unsubscribe(&self) -> bool {
        self.is_subscribed && self.reserved_load < self.capacity * UNSUBSCRIBE_THRESHOLD
    }

    pub fn compute_fair_rate(&self) -> f64 {
        (self.capacity - self.cross_load) / self.own_weight
    }
}

/// Identifies a hop by its flow and its index in that flow's path.
#[derive(Clone, Copy, Debug)]
pub struct HopId {
    pub flow: FlowId,
    pub index: u32,
}

/// A copy of a hop, stored at the flow's bottleneck so that propagating a rate is a linear scan.
#[derive(Clone, Copy, Debug)]
pub struct Subscription {
    pub link: LinkId,
    pub weight: f64,
    pub hop: HopId,
}

/// The links whose rate may have to change.
#[derive(Debug, Default)]
pub struct Worklist {
    /// The links keyed by rate. The bits of a non-negative `f64` sort in numeric order.
    by_rate: BinaryHeap<Reverse<(u64, LinkId)>>,
    /// The links without subscriptions. They rarely affect other links, so they are updated last.
    leaves: Vec<LinkId>,
}

impl Worklist {
    #[inline]
    pub fn push(&mut self, id: LinkId, link: &mut Link) {
        if std::mem::replace(&mut link.is_queued, true) {
            return;
        }
        if link.bottlenecked_flows.is_empty() {
            self.by_rate.push(Reverse((link.max_cross_rate.to_bits(), id)));
        } else if link.subscriptions.is_empty() {
            self.leaves.push(id);
        } else {
            self.by_rate.push(Reverse((link.rate.to_bits(), id)));
        }
    }

    /// Enqueues `link` after its cross traffic changed, if it has bottlenecked flows, is
    /// overloaded, or can unsubscribe.
    #[inline]
    pub fn push_if_affected(&mut self, id: LinkId, link: &mut Link) {
        if !link.bottlenecked_flows.is_empty() || link.is_overloaded() || link.can_unsubscribe() {
            self.push(id, link);
        }
    }

    pub fn pop(&mut self) -> Option<LinkId> {
        self.by_rate.pop().map(|Reverse((_, link))| link).or_else(|| self.leaves.pop())
    }
}
