//! Runs the flow solver alone, for the comparison in `bench/simgrid`.
//!
//! Standard input is a plan in the format of `bench/simgrid/run.py`. Standard output is the
//! wall-clock seconds of the simulation, followed by the virtual finish time of each read.

use std::error::Error;
use std::io::{self, Write};
use std::time::Instant;

use mini_dfs_sim::flow::{Flows, LinkId, Transfer};

fn main() -> Result<(), Box<dyn Error>> {
    let text = io::read_to_string(io::stdin())?;
    let numbers: Vec<usize> = text.split_whitespace().map(str::parse).collect::<Result<_, _>>()?;
    let [host_count, rack_size, slot_count, disk_rate, nic_rate, uplink_rate, ref reads @ ..] =
        numbers[..]
    else {
        return Err(format!("the plan has {} numbers, expected at least 6", numbers.len()).into());
    };
    let (reads, _) = reads.as_chunks::<2>();

    let mut flows = Flows::default();
    let mut add_links =
        |count, rate| -> Vec<LinkId> { (0..count).map(|_| flows.add_link(rate as f64)).collect() };
    let (disks, nics_out, nics_in) = (
        add_links(host_count, disk_rate),
        add_links(host_count, nic_rate),
        add_links(host_count, nic_rate),
    );
    let rack_count = host_count.div_ceil(rack_size);
    let (uplinks, downlinks) =
        (add_links(rack_count, uplink_rate), add_links(rack_count, uplink_rate));
    let start_read = |flows: &mut Flows<usize>, read_index: usize| {
        let Some(&[source_host, bytes]) = reads.get(read_index) else { return };
        let reader_host = read_index % host_count;
        let (source_uplink, reader_downlink) =
            (uplinks[source_host / rack_size], downlinks[reader_host / rack_size]);
        let full_path = [
            disks[source_host],
            nics_out[source_host],
            nics_in[reader_host],
            source_uplink,
            reader_downlink,
        ];
        let path = match (
            source_host == reader_host,
            source_host / rack_size == reader_host / rack_size,
        ) {
            (true, _) => &full_path[..1],
            (_, true) => &full_path[..3],
            _ => &full_path,
        };
        let bytes = bytes as f64;
        flows.start_flow(Transfer { path, bytes, max_rate: f64::INFINITY }, read_index);
    };

    let mut finishes_s = vec![0.0; reads.len()];
    let start_time = Instant::now();
    (0..host_count * slot_count).for_each(|read_index| start_read(&mut flows, read_index));
    while let Some(read_index) = flows.advance_time(f64::INFINITY) {
        finishes_s[read_index] = flows.now_s();
        start_read(&mut flows, read_index + host_count * slot_count);
    }
    let elapsed_s = start_time.elapsed().as_secs_f64();

    let mut stdout = io::BufWriter::new(io::stdout().lock());
    for seconds in [elapsed_s].into_iter().chain(finishes_s) {
        writeln!(stdout, "{seconds}")?;
    }
    Ok(stdout.flush()?)
}
