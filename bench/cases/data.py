"""Data transfer benchmarks: one large file, small reads and flushes, and a tree of small files.

mini-dfs commands use the embedded store's Unix sockets unless a row says TCP; others use TCP.
mini-dfs syncs three replicas before a write returns; HDFS, as by default, syncs none.
"""

import hashlib
import itertools
import os
import random
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from cases import data_setup as setup
from cases.data_setup import INPUT, WARM_UP, Store, assert_digest, build_shell_command, hash_file
from harness import Bench, Case, Row, Sample, Side
from harness.processes import Command, CommandResult, hash_stdout, read_cpu_seconds, run

OUTPUT = Path("output")
NULL_DEVICE = Path(os.devnull)
# A transfer client. Its arguments are `put` or `get`, the store and the local file.
Client = Callable[[str, Store, Path], object]


def time_put(store: Store, command: Command) -> Sample:
    store.delete_all()
    setup.load_page_cache([INPUT])
    setup.prefault_memory(store.cached_copies)
    return store.to_sample(run(command))


def time_direct_writes() -> Sample:
    setup.load_page_cache([INPUT])
    os.sync()
    write = f"dd if={INPUT} of=copy$n bs=4M oflag=direct conv=fdatasync"
    seconds = run(["sh", "-c", f"for n in 1 2 3; do {write} & done; wait"]).seconds
    for copy in Path().glob("copy?"):
        assert copy.stat().st_size == INPUT.stat().st_size
        copy.unlink()
    return Sample(seconds)


def measure_large_file(bench: Bench) -> Iterator[Row]:
    """Writes a file of random bytes from the page cache, and reads it to /dev/null or a new file.
    Before each read, all replicas are loaded into the page cache or evicted from it."""
    expected = setup.make_input(bench)
    with setup.start_stores(bench) as (mini_dfs, apache):
        run([bench.binary, "put", WARM_UP, apache.build_url()])
        unix, tcp, shell, disk = bench.run_interleaved(
            {
                "mini-dfs": lambda: time_put(mini_dfs, [bench.binary, "put", INPUT, "/file"]),
                "TCP": lambda: time_put(
                    mini_dfs, [bench.binary, "put", INPUT, mini_dfs.build_url()]
                ),
                "hdfs dfs": lambda: time_put(
                    apache, build_shell_command(apache, "-put", INPUT, "/file")
                ),
                "three direct synced writes": time_direct_writes,
            },
            once=["hdfs dfs"],
        )
        yield Row("`put` 1 GiB", "s", unix, [shell], disk)
        yield Row("`put` 1 GiB, by TCP", "s", tcp, [shell], disk)

        assert_digest("cat", hash_stdout([bench.binary, "cat", "/file"]), expected)
        assert_digest(
            "Go", setup.hash_download(partial(setup.run_go_client, "get", apache)), expected
        )
        for is_cached in [True, False]:
            for verb in ["cat", "get"]:
                yield read_large_file(bench, mini_dfs, apache, verb, is_cached, expected)


def read_large_file(
    bench: Bench, mini_dfs: Store, apache: Store, verb: str, is_cached: bool, expected: str
) -> Row:
    unverified_readers = {"mini-dfs", "Go", "hdfs dfs"}
    output, operands = (
        (OUTPUT, ["/file", str(OUTPUT)]) if verb == "get" else (NULL_DEVICE, ["/file"])
    )

    def time_operation(name: str, store: Store, read: Callable[[], CommandResult]) -> Sample:
        (setup.load_page_cache if is_cached else setup.evict_page_cache)(store.list_replicas())
        setup.prefault_memory((verb == "get") + (not is_cached))
        sample = store.to_sample(read())
        if verb == "get" and name in unverified_readers:
            unverified_readers.remove(name)
            assert_digest(name, hash_file(OUTPUT), expected)
        OUTPUT.unlink(missing_ok=True)
        return sample

    def read_replicas() -> CommandResult:
        block_replicas = {path.name: path for path in mini_dfs.list_replicas()}.values()
        script = f'cat "$@" >{output}'
        return run(["sh", "-c", script, "sh", *block_replicas])

    run_discarding_stdout = partial(run, discard_stdout=True)
    readers: dict[str, tuple[Store, Callable[[], CommandResult]]] = {
        "mini-dfs": (mini_dfs, lambda: run_discarding_stdout([bench.binary, verb, *operands])),
        "Go": (apache, lambda: setup.run_go_client("get", apache, output)),
        "hdfs dfs": (
            apache,
            lambda: run_discarding_stdout(build_shell_command(apache, f"-{verb}", *operands)),
        ),
        "`cat` of the replicas": (mini_dfs, read_replicas),
    }
    runners = {name: partial(time_operation, name, *reader) for name, reader in readers.items()}
    mini_dfs_side, *peers, files = bench.run_interleaved(runners, once=["hdfs dfs"])
    files.samples = [Sample(sample.value) for sample in files.samples]
    label = f"`{verb}` 1 GiB, {'cached' if is_cached else 'not cached'}"
    return Row(label, "s", mini_dfs_side, peers, files)


def measure_clients(bench: Bench) -> Iterator[Row]:
    """Runs the same client against each server: Hadoop's in a warm JVM, colinmarc/hdfs, and curl.
    A server's CPU time is that of its one process, excluding the kernel's later write-back."""
    expected = setup.make_input(bench)
    with setup.start_stores(bench) as stores, setup.start_java_client() as java:
        setup.build_go_program()
        clients: dict[str, Client] = {
            "Java": java,
            "Go": setup.run_go_client,
            "WebHDFS": setup.run_curl,
        }
        for name, client in clients.items():
            if bench.is_enabled(name):
                yield from measure_client(bench, stores, name, client, expected)


def measure_client(
    bench: Bench, stores: tuple[Store, Store], name: str, client: Client, expected: str
) -> Iterator[Row]:
    server_cpu = {store.name: Side(store.name) for store in stores}

    def time_operation(verb: str, store: Store, local: Path) -> Sample:
        started = time.perf_counter()
        client(verb, store, local)
        return Sample(time.perf_counter() - started)

    def time_write(store: Store) -> Sample:
        store.delete_all()
        setup.load_page_cache([INPUT])
        setup.prefault_memory(store.cached_copies)
        before = read_cpu_seconds(store.server.pid)
        sample = time_operation("put", store, INPUT)
        server_cpu[store.name].samples.append(Sample(read_cpu_seconds(store.server.pid) - before))
        return sample

    def time_read(store: Store) -> Sample:
        setup.load_page_cache(store.list_replicas())
        return time_operation("get", store, NULL_DEVICE)

    stores[1].delete_all()
    client("put", stores[1], WARM_UP)
    mini_dfs_side, peer = bench.run_interleaved(
        {store.name: partial(time_write, store) for store in stores}, ["HDFS"]
    )
    yield Row(f"{name} writes 1 GiB", "s", mini_dfs_side, [peer])
    mini_dfs_side, peer = server_cpu.values()
    yield Row(f"{name} writes 1 GiB: the server's CPU", "CPU s", mini_dfs_side, [peer])
    os.sync()
    for store in stores:
        if bench.is_enabled(store.name):
            assert_digest(name, setup.hash_download(partial(client, "get", store)), expected)
    mini_dfs_side, peer = bench.run_interleaved(
        {store.name: partial(time_read, store) for store in stores}
    )
    yield Row(f"{name} reads 1 GiB, cached", "s", mini_dfs_side, [peer])


def measure_latencies(bench: Bench) -> Iterator[Row]:
    """Measures one thread of Hadoop's client, after an untimed round for JIT compilation.
    Reads are at random offsets of a cached 1 GiB file, and are compared with the original."""
    setup.make_input(bench)
    call_count = bench.scale_size(4000)
    with setup.start_stores(bench) as stores, setup.start_java_client() as java:

        def measure_operation(
            label: str, verb: str, size: int, warm_up_calls: int
        ) -> Iterator[Row]:
            p99_sides = {store.name: Side(store.name) for store in stores}
            seeds = random.Random(bench.seed)

            def measure_percentiles(store: Store, count: int) -> list[Sample]:
                response = java(verb, store, INPUT, size, count, seeds.getrandbits(31))
                return [Sample(float(word)) for word in response.split()]

            def measure_median(store: Store) -> Sample:
                p50, p99 = measure_percentiles(store, call_count)
                p99_sides[store.name].samples.append(p99)
                return p50

            for store in stores:
                measure_percentiles(store, bench.scale_size(warm_up_calls))
            mini_dfs_side, peer = bench.run_interleaved(
                {store.name: partial(measure_median, store) for store in stores}
            )
            yield Row(f"{label}, p50", "µs", mini_dfs_side, [peer])
            mini_dfs_side, peer = p99_sides.values()
            yield Row(f"{label}, p99", "µs", mini_dfs_side, [peer])

        for store in stores:
            run([bench.binary, "put", INPUT, store.build_url()])
            os.sync()
            setup.load_page_cache(store.list_replicas())
        yield from measure_operation("Java reads 4 KiB at random", "read", 4 << 10, 40_000)
        yield from measure_operation("Java reads 64 KiB at random", "read", 64 << 10, 10_000)
        for store in stores:
            store.delete_all()
        yield from measure_operation(
            "Java writes 1,000 bytes and calls `hflush`", "hflush", 1000, 15_000
        )
        with INPUT.open("rb") as file:
            expected = hashlib.sha256(file.read(1000 * call_count)).hexdigest()
        for store in stores:
            assert_digest("hflush", hash_stdout([bench.binary, "cat", store.build_url()]), expected)


def hash_tree(root: Path) -> str:
    hasher = hashlib.sha256()
    for path in sorted(root.glob("*/*")):
        hasher.update(bytes(path.relative_to(root)) + path.read_bytes())
    return hasher.hexdigest()


def measure_tree(bench: Bench) -> Iterator[Row]:
    """Copies directories of 100 files. Hadoop's shell gets threads, and `-d` to skip the renames.
    Nothing is deleted between runs, because deletions slow later runs on some file systems."""
    generator = random.Random(bench.seed)
    for number in range(bench.scale_size(10_000)):
        (directory := INPUT / f"{number // 100}").mkdir(parents=True, exist_ok=True)
        (directory / f"{number}").write_bytes(generator.randbytes(4096))
    expected = hash_tree(INPUT)

    names = (f"copy{number}" for number in itertools.count())
    latest_paths: dict[str, str] = {}

    def time_put_tree(store: Store, command: Command) -> Sample:
        os.sync()
        latest_paths[store.name] = f"/{next(names)}"
        return store.to_sample(run([*command, INPUT, latest_paths[store.name]]))

    def time_synced_copies() -> Sample:
        os.sync()
        count = str(bench.scale_size(10_000))
        return Sample(run([setup.build_go_program(), "sync", next(names), count]).seconds)

    def time_get_tree(store: Store, command: Command) -> Sample:
        os.sync()
        sample = store.to_sample(run([*command, latest_paths[store.name], output := next(names)]))
        assert_digest(store.name, hash_tree(Path(output)), expected)
        return sample

    with setup.start_stores(bench) as (mini_dfs, apache):
        if bench.is_enabled("hdfs dfs"):  # Warms up the JVM of Apache HDFS.
            run([bench.binary, "put", *sorted(INPUT.iterdir())[:20], apache.build_url("/")])
            run([bench.binary, "cat", apache.build_url("/*/*")], discard_stdout=True)
        for name, time_transfer in [("put", time_put_tree), ("get", time_get_tree)]:
            flags = ["-t", "16", *(["-d"] if name == "put" else [])]
            runners = {
                "mini-dfs": partial(time_transfer, mini_dfs, [bench.binary, name]),
                "hdfs dfs": partial(
                    time_transfer, apache, build_shell_command(apache, f"-{name}", *flags)
                ),
            }
            mini_dfs_side, shell = bench.run_interleaved(runners, once=["hdfs dfs"])
            disk = {"30,000 files written and synced": time_synced_copies}
            limit = bench.run_interleaved(disk, once=disk)[0] if name == "put" else None
            yield Row(f"`{name}` 10,000 files of 4 KiB", "s", mini_dfs_side, [shell], limit)


CASES = [
    Case("large-file", "data", measure_large_file),
    Case("clients", "data", measure_clients),
    Case("latency", "data", measure_latencies),
    Case("tree", "data", measure_tree),
]
