//! Restores the max-min allocation after flows start or finish.
//!
//! One update rule is applied to one link at a time: divide the capacity that cross traffic leaves
//! among the bottlenecked flows, and become the bottleneck of any cross flow that is faster than
//! the result. At a fixed point every flow has a bottleneck, so the allocation is max-min fair.
//!
//! A link's rate depends only on lower rates, so links are updated in ascending order of rate, and
//! most converge in one update.

use std::cmp::Reverse;

use super::graph::{CrossFlow, FlowGraph};
use super::link::{FlowId, Link, LinkId, TIE_FACTOR};

/// The relative rate change below which a change is rounding error, and is not propagated.
const RATE_EPSILON: f64 = 1e-13;

impl FlowGraph {
    pub fn solve_rates(&mut self) {
        while let Some(link) = self.worklist.pop() {
            self.update_link(link);
            self.schedule_finish(link);
            self.links[link].is_queued = false;
        }
    }

    fn update_link(&mut self, id: LinkId) {
        let link = &self.links[id];
        if link.bottlenecked_flows.is_empty() {
            if link.is_overloaded() {
                self.capture_faster_flows(id);
            } else if link.can_unsubscribe() {
                self.set_subscribed(id, false);
            }
            return;
        }
        let rate = link.compute_fair_rate();
        if link.is_subscribed && link.max_cross_rate <= rate * TIE_FACTOR {
            self.propagate_rate(id, rate);
        } else {
            self.capture_faster_flows(id);
        }
    }

    /// Applies the full update rule, after recomputing the link's sums.
    fn capture_faster_flows(&mut self, id: LinkId) {
        if !self.links[id].is_subscribed {
            self.set_subscribed(id, true);
        }
        let mut cross_flows = std::mem::take(&mut self.cross_flows);
        self.recompute_sums(id, &mut cross_flows);
        let (rate, captured_count) = compute_water_level(&self.links[id], &mut cross_flows);
        if !self.links[id].bottlenecked_flows.is_empty() {
            self.propagate_rate(id, rate);
        }
        for cross in &cross_flows[..captured_count] {
            let bytes = self.get_remaining_bytes(cross.flow);
            self.detach_flow(cross.flow);
            self.attach_flow(cross.flow, id, rate, bytes);
        }
        let rates = cross_flows[captured_count..].iter().map(|cross| cross.rate);
        let link = &mut self.links[id];
        link.max_cross_rate = rates.fold(0.0, f64::max);
        link.cross_load =
            cross_flows[captured_count..].iter().map(|cross| cross.rate * cross.weight).sum();
        self.cross_flows = cross_flows;
    }

    /// Collects the link's cross flows, and recomputes its running sums to discard rounding error.
    fn recompute_sums(&mut self, id: LinkId, cross_flows: &mut Vec<CrossFlow>) {
        cross_flows.clear();
        let (mut own_weight, mut reserved, mut cross_load) = (0.0, 0.0, 0.0);
        for &hop in &self.links[id].hops {
            let (flow, weight) = (hop.flow, self.flows[hop].weight);
            let bottleneck = self.flows[flow].bottleneck;
            if bottleneck == id {
                own_weight += weight;
            } else {
                let Link { rate, rate_bound, .. } = self.links[bottleneck];
                reserved += weight * rate_bound;
                cross_load += weight * rate;
                cross_flows.push(CrossFlow { flow, rate, weight, cumulative_weight: 0.0 });
            }
        }
        let link = &mut self.links[id];
        (link.own_weight, link.reserved_load, link.cross_load) = (own_weight, reserved, cross_load);
    }

    fn propagate_rate(&mut self, id: LinkId, rate: f64) {
        let link = &mut self.links[id];
        let rate_delta = rate - link.rate;
        if rate_delta.abs() <= rate * RATE_EPSILON {
            return;
        }
        link.set_rate(rate, self.now_s);
        let is_bound_valid =
            rate <= link.rate_bound && link.rate_bound <= rate * link.headroom.powi(2);
        if !is_bound_valid {
            self.update_rate_bound(id);
        }
        for index in 0..self.links[id].subscriptions.len() {
            let subscription = self.links[id].subscriptions[index];
            let other = &mut self.links[subscription.link];
            other.cross_load += subscription.weight * rate_delta;
            other.max_cross_rate = other.max_cross_rate.max(rate);
            self.worklist.push_if_affected(subscription.link, other);
        }
    }

    fn update_rate_bound(&mut self, id: LinkId) {
        let link = &mut self.links[id];
        let rate_bound = link.rate * link.headroom;
        let bound_delta = rate_bound - std::mem::replace(&mut link.rate_bound, rate_bound);
        let mut index = 0;
        while let Some(flow) = self.links[id].bottlenecked_flows.get_item(index) {
            for hop in self.flows[FlowId(flow)].hops.iter().filter(|hop| hop.link != id) {
                let other = &mut self.links[hop.link];
                other.reserved_load += hop.weight * bound_delta;
                self.worklist.push_if_affected(hop.link, other);
            }
            index += 1;
        }
    }
}

/// Returns the link's rate after it captures the faster cross flows, and the number of those flows.
/// They are moved to the front of `cross_flows`.
fn compute_water_level(link: &Link, cross_flows: &mut [CrossFlow]) -> (f64, usize) {
    let mut rate = match link.bottlenecked_flows.is_empty() {
        true if link.is_overloaded() => 0.0,
        true => f64::INFINITY,
        false => link.compute_fair_rate(),
    };
    // Each captured flow raises the rate, so only flows above the first estimate need sorting.
    let mut candidate_count = 0;
    for index in 0..cross_flows.len() {
        if cross_flows[index].rate > rate * TIE_FACTOR {
            cross_flows.swap(candidate_count, index);
            candidate_count += 1;
        }
    }
    let (fast, slow_flows) = cross_flows.split_at_mut(candidate_count);
    fast.sort_unstable_by_key(|cross| (Reverse(cross.rate.to_bits()), cross.flow));
    // Weights are only added: subtracting a large sum would lose the precision of a small one.
    let mut weight = link.own_weight;
    for cross in fast.iter_mut() {
        weight += cross.weight;
        cross.cumulative_weight = weight;
    }
    // Capture every candidate, then release the slowest while that raises the rate.
    let mut spare_capacity =
        link.capacity - slow_flows.iter().map(|cross| cross.rate * cross.weight).sum::<f64>();
    while let Some(slowest_flow) = fast[..candidate_count].last() {
        rate = spare_capacity / slowest_flow.cumulative_weight;
        if slowest_flow.rate > rate * TIE_FACTOR
            || (candidate_count == 1 && link.bottlenecked_flows.is_empty())
        {
            return (rate, candidate_count);
        }
        spare_capacity -= slowest_flow.rate * slowest_flow.weight;
        candidate_count -= 1;
    }
    if !link.bottlenecked_flows.is_empty() {
        rate = spare_capacity / link.own_weight;
    }
    (rate, candidate_count)
}
