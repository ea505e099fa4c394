//! Compares the incremental solver with a reference that recomputes all rates after every change.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;

use super::*;

impl<Tag> Flows<Tag> {
    fn get_rate(&mut self, flow: FlowId) -> f64 {
        self.graph.solve_rates();
        self.graph.links[self.graph.flows[flow].bottleneck].rate
    }

    /// Returns the bytes per second that `link` carries.
    pub(crate) fn get_load(&mut self, link: LinkId) -> f64 {
        self.graph.solve_rates();
        let FlowGraph { links, flows, .. } = &self.graph;
        let loads = links[link].hops.iter();
        loads.map(|&hop| flows[hop].weight * links[flows[hop.flow].bottleneck].rate).sum()
    }
}

#[derive(Clone, Debug)]
struct ReferenceFlow {
    path: Vec<usize>,
    bytes: f64,
    max_rate: f64,
}

#[derive(Clone, Debug)]
enum Step {
    Start(ReferenceFlow),
    Cancel(Index),
    Advance(f64),
}

/// Progressive filling: raise all rates together, and freeze each flow when it reaches a limit.
fn compute_reference_rates(
    capacities: &[f64],
    flows: &[(FlowId, usize, ReferenceFlow)],
) -> Vec<f64> {
    let mut rates: Vec<Option<f64>> = vec![None; flows.len()];
    loop {
        let (mut spare_capacities, mut weights) =
            (capacities.to_vec(), vec![0.0; capacities.len()]);
        for ((.., flow), rate) in flows.iter().zip(&rates) {
            for &link in &flow.path {
                match rate {
                    Some(rate) => spare_capacities[link] -= rate,
                    None => weights[link] += 1.0,
                }
            }
        }
        let get_limit = |flow: &ReferenceFlow| {
            let rates = flow.path.iter().map(|&link| spare_capacities[link] / weights[link]);
            rates.fold(flow.max_rate, f64::min)
        };
        let unfrozen_flows = (0..flows.len()).filter(|&i| rates[i].is_none());
        match unfrozen_flows
            .min_by(|&a, &b| get_limit(&flows[a].2).total_cmp(&get_limit(&flows[b].2)))
        {
            Some(first) => rates[first] = Some(get_limit(&flows[first].2)),
            None => return rates.into_iter().flatten().collect(),
        }
    }
}

#[track_caller]
fn assert_close(actual: f64, expected: f64, scale: f64) {
    assert!((actual - expected).abs() <= 1e-6 * scale, "got {actual}, expected {expected}");
}

/// The solver, and the reference state of the same flows.
struct Fixture {
    solver: Flows<usize>,
    capacities: Vec<f64>,
    links: Vec<LinkId>,
    live_flows: Vec<(FlowId, usize, ReferenceFlow)>,
}

impl Fixture {
    fn apply_step(&mut self, tag: usize, step: Step) {
        match step {
            Step::Start(mut flow) => {
                flow.path.iter_mut().for_each(|link| *link %= self.links.len());
                let path: Vec<_> = flow.path.iter().map(|&link| self.links[link]).collect();
                let ReferenceFlow { bytes, max_rate, .. } = flow;
                let id = self.solver.start_flow(Transfer { path: &path, bytes, max_rate }, tag);
                self.live_flows.push((id, tag, flow));
            }
            Step::Cancel(_) if self.live_flows.is_empty() => {}
            Step::Cancel(index) => {
                let (id, _, flow) = self.live_flows.remove(index.index(self.live_flows.len()));
                assert_close(self.solver.get_remaining_bytes(id), flow.bytes, 1000.0);
                self.solver.remove_flow(id);
            }
            Step::Advance(seconds) => self.advance_and_check(seconds),
        }
    }

    fn advance_and_check(&mut self, seconds: f64) {
        let rates = compute_reference_rates(&self.capacities, &self.live_flows);
        for ((id, ..), &rate) in self.live_flows.iter().zip(&rates) {
            assert_close(self.solver.get_rate(*id), rate, rate);
        }
        for (&link, capacity) in self.links.iter().zip(&self.capacities) {
            assert!(self.solver.get_load(link) <= capacity * (1.0 + 1e-9));
        }
        let before_s = self.solver.now_s();
        let finished_tag = self.solver.advance_time(before_s + seconds);
        for ((_, tag, flow), rate) in self.live_flows.iter_mut().zip(&rates) {
            flow.bytes -= rate * (self.solver.now_s() - before_s);
            let remaining_bytes =
                if finished_tag == Some(*tag) { 0.0 } else { flow.bytes.max(0.0) };
            assert_close(flow.bytes, remaining_bytes, 1000.0);
        }
        self.live_flows.retain(|(_, tag, _)| finished_tag != Some(*tag));
    }
}

/// Generates round numbers half of the time, because ties are the error-prone case.
fn generate_number(
    round_numbers: &'static [f64],
    range: std::ops::Range<f64>,
) -> impl Strategy<Value = f64> {
    prop_oneof![select(round_numbers), range]
}

fn generate_steps() -> impl Strategy<Value = Vec<Step>> {
    let max_rate =
        prop_oneof![Just(f64::INFINITY), generate_number(&[10.0, 25.0, 50.0], 1.0..100.0)];
    let flow = (vec(0..60usize, 1..5), generate_number(&[0.0, 100.0], 0.0..500.0), max_rate)
        .prop_map(|(path, bytes, max_rate)| ReferenceFlow { path, bytes, max_rate });
    let step = prop_oneof![
        6 => flow.prop_map(Step::Start),
        1 => any::<Index>().prop_map(Step::Cancel),
        5 => generate_number(&[f64::INFINITY, 1.0], 0.0..2.0).prop_map(Step::Advance),
    ];
    vec(step, 1..150)
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn rates_and_finish_times_match_progressive_filling(
        capacities in vec(generate_number(&[100.0, 100.0, 200.0], 10.0..1000.0), 1..16),
        steps in generate_steps(),
    ) {
        let mut solver = Flows::default();
        let links = capacities.iter().map(|&capacity| solver.add_link(capacity)).collect();
        let mut fixture = Fixture { solver, capacities, links, live_flows: Vec::new() };
        for (tag, step) in steps.into_iter().enumerate() {
            fixture.apply_step(tag, step);
        }
        for _ in 0..fixture.live_flows.len() {
            fixture.advance_and_check(f64::INFINITY);
        }
        prop_assert!(fixture.live_flows.is_empty());
        prop_assert_eq!(fixture.solver.advance_time(f64::INFINITY), None);
    }
}

#[test]
fn flow_without_links_runs_at_max_rate() {
    let mut flows = Flows::default();
    flows.start_flow(Transfer { path: &[], bytes: 10.0, max_rate: 5.0 }, "limited");
    flows.start_flow(Transfer { path: &[], bytes: 10.0, max_rate: f64::INFINITY }, "free");
    assert_eq!(flows.advance_time(1.0), Some("free"));
    assert_eq!((flows.advance_time(1.0), flows.now_s()), (None, 1.0));
    assert_eq!((flows.advance_time(9.0), flows.now_s()), (Some("limited"), 2.0));
}
