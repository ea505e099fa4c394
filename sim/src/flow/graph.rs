//! The bipartite graph of flows and links, with each flow's bottleneck and finish time.

use std::ops::{Index, IndexMut};

use super::heap::{ABSENT, Heap};
use super::link::*;

/// The rate of a flow that has no link and no limit; finite, so that arithmetic stays defined.
const UNLIMITED_BYTES_PER_S: f64 = 1e30;

/// One link of one flow's path.
#[derive(Clone, Copy, Debug)]
pub struct Hop {
    pub link: LinkId,
    /// The number of times that the flow crosses the link; an integer, so that sums are exact.
    pub weight: f64,
    link_index: u32,
    subscription_index: u32,
}

/// A flow on a link that is not its bottleneck.
#[derive(Clone, Copy, Debug)]
pub struct CrossFlow {
    pub flow: FlowId,
    pub rate: f64,
    pub weight: f64,
    /// After sorting, the total weight of this flow, the faster flows and the bottlenecked flows.
    pub cumulative_weight: f64,
}

#[derive(Debug)]
pub struct Flow {
    pub hops: Vec<Hop>,
    pub bottleneck: LinkId,
    private_link: LinkId,
}

/// Implements indexing of a vector by a typed id.
macro_rules! index_by {
    ($id:ty, $row:ty, $output:ty, |$rows:ident, $key:ident| $index:expr) => {
        impl Index<$id> for Vec<$row> {
            type Output = $output;

            fn index(&self, $key: $id) -> &$output {
                let $rows = self.as_slice();
                &$index
            }
        }

        impl IndexMut<$id> for Vec<$row> {
            fn index_mut(&mut self, $key: $id) -> &mut $output {
                let $rows = self.as_mut_slice();
                &mut $index
            }
        }
    };
}

index_by!(LinkId, Link, Link, |links, id| links[id.0 as usize]);
index_by!(FlowId, Flow, Flow, |flows, id| flows[id.0 as usize]);
index_by!(HopId, Flow, Hop, |flows, id| flows[id.flow.0 as usize].hops[id.index as usize]);

#[derive(Debug, Default)]
pub struct FlowGraph {
    pub now_s: f64,
    pub links: Vec<Link>,
    pub flows: Vec<Flow>,
    pub worklist: Worklist,
    /// A buffer that the solver reuses, to avoid an allocation per update.
    pub cross_flows: Vec<CrossFlow>,
    free_flows: Vec<FlowId>,
    flow_positions: Vec<u32>,
    /// The links with bottlenecked flows, keyed by the time at which the first one finishes.
    finish_heap: Heap,
    finish_positions: Vec<u32>,
}

impl FlowGraph {
    pub fn add_shared_link(&mut self, capacity: f64) -> LinkId {
        self.add_link(Link { capacity, headroom: HEADROOM, ..Link::default() })
    }

    fn add_link(&mut self, link: Link) -> LinkId {
        self.links.push(link);
        self.finish_positions.push(ABSENT);
        LinkId(self.links.len() as u32 - 1)
    }

    pub fn add_flow(&mut self, transfer: Transfer<'_>) -> FlowId {
        let id = self.free_flows.pop().unwrap_or_else(|| self.allocate_flow());
        for &link in transfer.path {
            self.add_hop(id, link);
        }
        let private_link = self.flows[id].private_link;
        if transfer.max_rate.is_finite() || self.flows[id].hops.is_empty() {
            self.links[private_link].capacity = transfer.max_rate.min(UNLIMITED_BYTES_PER_S);
            self.add_hop(id, private_link);
        }
        // A wrong estimate of the bottleneck only costs time, because `solve_rates` corrects it.
        let mut best_bottleneck = (f64::INFINITY, private_link);
        for hop in &self.flows[id].hops {
            let link = &mut self.links[hop.link];
            let estimated_rate = link.estimate_rate(hop.weight);
            link.total_weight += hop.weight;
            if estimated_rate < best_bottleneck.0 {
                best_bottleneck = (estimated_rate, hop.link);
            }
        }
        self.attach_flow(id, best_bottleneck.1, best_bottleneck.0, transfer.bytes);
        id
    }

    fn allocate_flow(&mut self) -> FlowId {
        let private_link = self.add_link(Link { headroom: 1.0, ..Link::default() });
        let flow = Flow { hops: Vec::new(), bottleneck: private_link, private_link };
        self.flows.push(flow);
        self.flow_positions.push(ABSENT);
        FlowId(self.flows.len() as u32 - 1)
    }

    fn add_hop(&mut self, flow: FlowId, link: LinkId) {
        let hops = &mut self.flows[flow].hops;
        if let Some(existing_hop) = hops.iter_mut().find(|hop| hop.link == link) {
            existing_hop.weight += 1.0;
            return;
        }
        let link_hops = &mut self.links[link].hops;
        let link_index = link_hops.len() as u32;
        link_hops.push(HopId { flow, index: hops.len() as u32 });
        hops.push(Hop { link, weight: 1.0, link_index, subscription_index: ABSENT });
    }

    pub fn remove_flow(&mut self, id: FlowId) {
        self.detach_flow(id);
        while let Some(hop) = self.flows[id].hops.pop() {
            let link = &mut self.links[hop.link];
            link.total_weight -= hop.weight;
            link.hops.swap_remove(hop.link_index as usize);
            if let Some(&moved_hop) = link.hops.get(hop.link_index as usize) {
                self.flows[moved_hop].link_index = hop.link_index;
            } else if link.hops.is_empty() {
                (link.total_weight, link.reserved_load, link.cross_load) = (0.0, 0.0, 0.0);
                link.max_cross_rate = 0.0;
            }
        }
        // Rescheduling here, not in `solve_rates`, lets simultaneous finishes share one solve.
        self.schedule_finish(self.flows[id].bottleneck);
        self.free_flows.push(id);
    }

    /// Attaches `flow` to `bottleneck`, whose rate starts at `initial_rate` if it had no flows.
    pub fn attach_flow(&mut self, flow: FlowId, bottleneck: LinkId, initial_rate: f64, bytes: f64) {
        self.flows[flow].bottleneck = bottleneck;
        let link = &mut self.links[bottleneck];
        if link.bottlenecked_flows.is_empty() {
            link.set_rate(initial_rate, self.now_s);
            link.rate_bound = initial_rate * link.headroom;
        }
        let (rate, rate_bound) = (link.rate, link.rate_bound);
        let finish_bytes = link.get_served_bytes(self.now_s) + bytes;
        link.bottlenecked_flows.insert(flow.0, finish_bytes, &mut self.flow_positions);
        for index in 0..self.flows[flow].hops.len() as u32 {
            let id = HopId { flow, index };
            let hop = self.flows[id];
            let link = &mut self.links[hop.link];
            if hop.link == bottleneck {
                link.own_weight += hop.weight;
                continue;
            }
            link.reserved_load += hop.weight * rate_bound;
            link.cross_load += hop.weight * rate;
            link.max_cross_rate = link.max_cross_rate.max(rate);
            self.worklist.push_if_affected(hop.link, link);
            if link.is_subscribed {
                self.add_subscription(id);
            }
        }
        self.worklist.push(bottleneck, &mut self.links[bottleneck]);
    }

    /// Detaches `flow` from its bottleneck, and removes its load from its other links.
    pub fn detach_flow(&mut self, flow: FlowId) {
        let bottleneck = self.flows[flow].bottleneck;
        let link = &mut self.links[bottleneck];
        let (rate, rate_bound) = (link.rate, link.rate_bound);
        link.bottlenecked_flows.remove(flow.0, &mut self.flow_positions);
        for index in 0..self.flows[flow].hops.len() as u32 {
            let id = HopId { flow, index };
            let hop = self.flows[id];
            let link = &mut self.links[hop.link];
            if hop.link == bottleneck {
                link.own_weight -= hop.weight;
                continue;
            }
            link.reserved_load -= hop.weight * rate_bound;
            link.cross_load -= hop.weight * rate;
            self.worklist.push_if_affected(hop.link, link);
            self.remove_subscription(id);
        }
        self.worklist.push(bottleneck, &mut self.links[bottleneck]);
    }

    /// Starts or stops propagating the rates of cross traffic to `link`.
    pub fn set_subscribed(&mut self, link: LinkId, is_subscribed: bool) {
        self.links[link].is_subscribed = is_subscribed;
        for index in 0..self.links[link].hops.len() {
            let hop = self.links[link].hops[index];
            if !is_subscribed {
                self.remove_subscription(hop);
            } else if self.flows[hop.flow].bottleneck != link {
                self.add_subscription(hop);
            }
        }
    }

    fn add_subscription(&mut self, id: HopId) {
        let subscriptions = &mut self.links[self.flows[id.flow].bottleneck].subscriptions;
        let hop = &mut self.flows[id];
        hop.subscription_index = subscriptions.len() as u32;
        subscriptions.push(Subscription { link: hop.link, weight: hop.weight, hop: id });
    }

    fn remove_subscription(&mut self, id: HopId) {
        let index = std::mem::replace(&mut self.flows[id].subscription_index, ABSENT);
        if index != ABSENT {
            let subscriptions = &mut self.links[self.flows[id.flow].bottleneck].subscriptions;
            subscriptions.swap_remove(index as usize);
            if let Some(moved_subscription) = subscriptions.get(index as usize) {
                self.flows[moved_subscription.hop].subscription_index = index;
            }
        }
    }

    /// Recomputes when the first bottlenecked flow of link `id` finishes.
    pub fn schedule_finish(&mut self, id: LinkId) {
        let link = &self.links[id];
        match link.bottlenecked_flows.peek() {
            Some((finish, _)) => {
                let finish_s = link.served_at_s + (finish - link.served_bytes) / link.rate;
                self.finish_heap.insert(id.0, finish_s, &mut self.finish_positions);
            }
            None => self.finish_heap.remove(id.0, &mut self.finish_positions),
        }
    }

    /// Returns the earliest finish time and its flow, if that time is no later than `until_s`.
    pub fn peek_finish(&self, until_s: f64) -> Option<(f64, FlowId)> {
        let (finish_s, link) = self.finish_heap.peek().filter(|first| first.0 <= until_s)?;
        Some((finish_s, FlowId(self.links[LinkId(link)].bottlenecked_flows.peek()?.1)))
    }

    pub fn get_remaining_bytes(&self, id: FlowId) -> f64 {
        let flow = &self.flows[id];
        let link = &self.links[flow.bottleneck];
        let finish_bytes = link.bottlenecked_flows.get_key(id.0, &self.flow_positions);
        (finish_bytes - link.get_served_bytes(self.now_s)).max(0.0)
    }
}
