"""Memory and restart of a namenode with a million files, each of one block with three replicas.

Memory is the increase due to the files, after block reports to a restarted namenode.
For mini-dfs it is the resident memory minus an empty namenode's. For Apache it is only the live
heap after a full collection minus an empty namenode's, which excludes its hash tables and the
collector's headroom.

A restart lasts from the launch to the first `stat` response, with the store in the page cache.
The mini-dfs store was filled by calls and its namenode killed, so edits follow its image; Apache's
was just saved. mini-dfs queues calls until all three million replicas are reported; Apache responds
before any is.
"""

import re
from collections.abc import Iterator

from cases import meta_servers as servers
from cases.meta_servers import find_free_port, get_address, restart_namenode, run_generator
from harness import Bench, Case, Row, Sample, Side
from harness.processes import read_megabytes, run
from harness.servers import Server

DEFAULT_FILE_COUNT = 1_000_000


def read_resident_bytes(pid: int) -> float:
    return read_megabytes(pid, "VmRSS") * 1e6


def read_live_heap_bytes(server: Server) -> float:
    """Returns the live heap size. A class histogram forces a full collection first."""
    histogram = run(["jcmd", str(server.pid), "GC.class_histogram"]).stdout
    total = re.search(r"^Total\s+\d+\s+(\d+)", histogram, re.MULTILINE)
    assert total
    return float(total[1])


def measure_million_files(bench: Bench) -> Iterator[Row]:
    file_count = bench.scale_size(DEFAULT_FILE_COUNT)
    last_path = servers.write_tree(file_count, bench.seed)
    mini_dfs_memory, memory_after_writes = Side("mini-dfs"), Side("mini-dfs")
    with servers.start_mini_dfs_namenode(bench) as server:
        empty_bytes = read_resident_bytes(server.pid)
        run_generator("fill", get_address(server), "paths", "replicas")
        added_bytes = read_resident_bytes(server.pid) - empty_bytes
        memory_after_writes.samples.append(
            Sample(added_bytes / file_count, read_megabytes(server.pid))
        )

    def restart_mini_dfs() -> Sample:
        port = find_free_port()
        with restart_namenode(
            servers.build_mini_dfs_command(bench, port), port, last_path, "replicas"
        ) as (pid, sample):
            mini_dfs_memory.samples.append(
                Sample((read_resident_bytes(pid) - empty_bytes) / file_count)
            )
            return sample

    def restart_apache() -> Sample:
        port = find_free_port()
        with restart_namenode(servers.build_apache_command("serve", port), port, last_path) as (
            _,
            sample,
        ):
            return sample

    apache_memory, restarts = Side("HDFS"), {"mini-dfs": restart_mini_dfs}
    if bench.is_enabled("HDFS"):
        with servers.start_apache_namenode("serve") as server:
            empty_heap = read_live_heap_bytes(server)
        with servers.start_apache_namenode("fill"):
            pass
        with servers.start_apache_namenode("report") as server:
            apache_memory.samples.append(
                Sample((read_live_heap_bytes(server) - empty_heap) / file_count)
            )
        restarts["HDFS"] = restart_apache
    mini_dfs_side, *peers = bench.run_interleaved(restarts)
    yield Row(
        f"Namenode memory for each of {file_count:,} files", "B", mini_dfs_memory, [apache_memory]
    )
    yield Row("The same, just after writing them", "B", memory_after_writes)
    yield Row(f"Namenode restart with {file_count:,} files", "s", mini_dfs_side, peers)


def measure_ten_million_files(bench: Bench) -> Iterator[Row]:
    """Measures only mini-dfs, from a directly written image, and then runs each kind of call."""
    file_count, port = bench.scale_size(10 * DEFAULT_FILE_COUNT), find_free_port()
    last_path = servers.write_tree(file_count, bench.seed)
    servers.write_image(bench)
    with restart_namenode(
        servers.build_mini_dfs_command(bench, port), port, last_path, "replicas"
    ) as (
        pid,
        restart,
    ):
        memory = Sample(read_resident_bytes(pid) / file_count)
        counts = run([bench.binary, "count", f"--fs=hdfs://127.0.0.1:{port}", "/"]).stdout
        assert int(counts.split()[1]) == file_count
        run_generator("rates", f"127.0.0.1:{port}", 16, 200, bench.seed)
    yield Row(f"Namenode memory for each of {file_count:,} files", "B", Side("mini-dfs", [memory]))
    yield Row(f"Namenode restart with {file_count:,} files", "s", Side("mini-dfs", [restart]))


CASES = [
    Case("million-files", "namenode", measure_million_files),
    Case("ten-million-files", "namenode", measure_ten_million_files),
]
