"""Browser tests of the console. The CLI and the Prometheus parser are the reference."""

import json
import os
import re
import threading
from collections import Counter
from collections.abc import Iterator
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.request import urlopen

import pytest
from fixtures import USER, Browser, Cluster, start_cluster
from prometheus_client.parser import text_string_to_metric_families

MARKUP = "<img src=x onerror=document.title='ran'>"
SPECIAL_NAMES = {
    name: name for name in [MARKUP, 'a"b&amp;c', "100% #1?x=y", "two  spaces", "שלום é"]
}
SPECIAL_NAMES |= {
    "w" * 255: "w" * 255,
    "line\nend": "line\\nend",
    "\u202egnp.exe": "\\u{202e}gnp.exe",
}
VIEWPORTS = [("narrow", 380, "light"), ("dark", 1200, "dark"), ("light", 1200, "light")]
LINE = b"to be or not to be, that is one\n"


def generate_text(kib: int) -> bytes:
    return LINE * (kib * 1024 // len(LINE))


@pytest.fixture(scope="module")
def browser() -> Iterator[Browser]:
    with Browser() as browser:
        yield browser


@pytest.fixture(scope="module")
def cluster() -> Iterator[Cluster]:
    with start_cluster(datanode_count=6, rack_count=2) as cluster:
        yield cluster


def check_page(browser: Browser, name: str) -> None:
    """Asserts that nothing is blocked or injected, and that the page fits each viewport."""
    errors = [entry["message"] for entry in browser.get_log("browser")]
    assert [error for error in errors if "status of 4" not in error] == []
    assert browser.select_all("script, main img") == []
    for view, width, scheme in VIEWPORTS:
        browser.set_viewport(width, scheme)
        assert browser.select_all("html", "element.scrollWidth") == [width], view
        if directory := os.environ.get("PICTURES"):
            browser.save_clipped_screenshot(Path(directory, f"{name}-{view}.png"))


def read_tiles(browser: Browser) -> dict[str, str]:
    return dict(zip(browser.select_all(".tile dt"), browser.select_all(".tile b"), strict=True))


def test_empty_cluster_shows_hints(browser: Browser) -> None:
    with start_cluster(datanode_count=3, rack_count=1) as cluster:
        browser.get(cluster.console_url)
        assert browser.select_all(".racks .badge") == ["live"] * 3
        check_page(browser, "empty-cluster")
        for section, hint in [("Files", "mini-dfs put"), ("Jobs", "mini-dfs run")]:
            browser.follow_link(section)
            assert hint in browser.select_one(".empty").text
            assert browser.select_one("#user input").get_attribute("value") == USER
            check_page(browser, f"empty-{section.lower()}")


def test_large_cluster_shows_dead_datanode_and_missing_block(browser: Browser) -> None:
    with start_cluster(datanode_count=40, rack_count=5) as cluster:
        cluster.put_file("/big", generate_text(140), block_size="4k")
        cluster.run_command("run", "wordcount", "/big", "/counts", "--policy", "random")
        browser.get(cluster.build_url("/jobs"))
        browser.follow_link(browser.select_one("tbody a"))
        check_page(browser, "large-job")

        cluster.put_file("/lone", LINE, replication=1)
        [host] = json.loads(cluster.run_command("splits", "/lone", "--json"))[0]["hosts"]
        cluster.run_command("cluster", "stop-node", host, "--dead")
        browser.get(cluster.build_url("/"))
        assert len(browser.select_all(".racks h3")) == 5
        assert Counter(browser.select_all(".racks .badge")) == {"live": 39, "dead": 1}
        assert (read_tiles(browser)["Live datanodes"], read_tiles(browser)["Missing blocks"]) == (
            "39",
            "1",
        )
        browser.select_one("summary").click()
        check_page(browser, "large-cluster")
        browser.get(cluster.build_url("/files/lone"))
        assert browser.select_all("#blocks .badge") == ["missing"]
        assert browser.select_one(".notice").text.startswith("1 block shown here cannot be read")
        check_page(browser, "missing-file")
        browser.get(cluster.build_url("/files/big"))
        check_page(browser, "large-file")
        browser.follow_link("Next")
        assert browser.select_all("#blocks td:first-child") == ["32", "33", "34"]


def test_paginated_listing_has_every_name_once(browser: Browser, cluster: Cluster) -> None:
    names = [f"day-{number:03}" for number in range(230)]
    cluster.run_command("mkdir", "/long", *(f"/long/{name}" for name in names))
    browser.get(cluster.build_url("/files/long"))
    check_page(browser, "long-listing")
    actual_names = browser.select_all("td.name")
    for _ in range(2):
        browser.follow_link("Next")
        actual_names += browser.select_all("td.name")
    assert actual_names == names
    assert browser.select_all(".pager span")[0] == "201–230 of 230"
    browser.submit_form("#skip", "day-227")
    assert browser.select_all("td.name") == names[-2:]


def test_special_names_are_escaped_and_link_to_their_files(
    browser: Browser, cluster: Cluster
) -> None:
    Path("special/directory").mkdir(parents=True)
    for name in SPECIAL_NAMES:
        Path("special", name).write_bytes(LINE)
    cluster.run_command("put", "special", "/special")
    browser.get(cluster.build_url("/files/special"))
    check_page(browser, "special-listing")
    links = dict(browser.select_all("a.file", "[element.textContent, element.href]"))
    assert set(links) == set(SPECIAL_NAMES.values())
    for displayed_name, link in links.items():
        browser.get(link)
        assert browser.select_all("h1") == [f"Files / special / {displayed_name}"]
    browser.get(links["w" * 255])
    check_page(browser, "special-file")


def test_file_diagram_matches_job_splits(browser: Browser, cluster: Cluster) -> None:
    def assert_splits(path: str, count: int, *settings: str) -> None:
        splits = json.loads(cluster.run_command("splits", *settings, path, "--json"))
        splits.sort(key=lambda split: split["start"])
        widths = browser.select_all("rect.split", "element.getBBox().width")
        assert len(splits) == len(widths) == count
        total = sum(split["length"] for split in splits)
        fractions = [split["length"] / total for split in splits]
        assert [width / sum(widths) for width in widths] == pytest.approx(fractions, abs=0.005)
        hosts = [sorted(text.split(", ")) for text in browser.select_all("#splits td:last-child")]
        assert hosts == [sorted(split["hosts"]) for split in splits]

    for path, kib, splits, blocks in [("/140", 140, 1, 2), ("/414", 414, 4, 4)]:
        cluster.put_file(path, generate_text(kib), block_size="128k")
        browser.get(cluster.build_url(f"/files{path}"))
        assert_splits(path, splits)
        assert [len(browser.select_all(selector)) for selector in [".block", ".replica"]] == [
            blocks,
            3 * blocks,
        ]
        check_page(browser, f"file-{kib}")
    browser.submit_form("#split", "100 KiB")
    assert_splits("/414", 5, *browser.select_one("#layout p code").text.split())
    check_page(browser, "file-recut")
    browser.follow_link("Double")
    assert_splits("/414", 2, *browser.select_one("#layout p code").text.split())


def test_split_edge_cases_are_explained(browser: Browser, cluster: Cluster) -> None:
    cluster.put_file("/empty", b"")
    cluster.put_file("/log.gz", generate_text(12), block_size="4k")
    cluster.put_file("/log", generate_text(12), block_size="4k")
    for name, page, expected_text in [
        ("empty", "empty", "gets one empty split"),
        ("gzip", "log.gz", "is not splittable"),
        ("thin", "log?split=8", "1,536 splits: too narrow to draw"),
        ("mistyped", "log?split=big", "is not a size"),
    ]:
        browser.get(cluster.build_url(f"/files/{page}"))
        assert expected_text in browser.select_one("#layout").text
        check_page(browser, f"file-{name}")


def test_timeline_has_bar_for_each_attempt(browser: Browser, cluster: Cluster) -> None:
    cluster.put_file("/words", generate_text(96), block_size="4k", replication=1)
    cluster.run_command("run", "wordcount", "/words", "/counts", "--policy", "random")
    browser.get(cluster.build_url("/jobs"))
    browser.follow_link(browser.select_one("tbody a"))
    counters = dict(
        browser.select_all(
            "#counters tr:has(td)", "[...element.cells].map(cell => cell.textContent)"
        )
    )
    bars = browser.select_all(
        "#timeline .wide path:has(title)", "[element.textContent, element.getAttribute('fill')]"
    )
    kinds = [(re.split("[:,] ", tooltip)[1], colour) for tooltip, colour in bars]
    assert len(set(kinds)) == len(dict(kinds)) == len({colour for _, colour in kinds})
    bar_counts = Counter(kind for kind, _ in kinds)
    assert (bar_counts.total(), bar_counts["reduce"]) == (25, 1)
    assert bar_counts["node-local"] == int(counters["Data-local map tasks"])
    assert bar_counts["rack-local"] == int(counters["Rack-local map tasks"])
    check_page(browser, "job")
    browser.follow_link("reduce 0")
    assert "Reduce output records" in browser.select_all("#counters td")
    check_page(browser, "attempt")


def test_failed_job_shows_stderr_only_to_its_user(browser: Browser, cluster: Cluster) -> None:
    cluster.put_file("/line", LINE)
    Path("fail.sh").write_text(f'echo "{MARKUP}" >&2; echo "ValueError: no" >&2; exit 3\n')
    job = ["-D", f"mapreduce.job.name={MARKUP}", "-files", "fail.sh", "-mapper", "sh fail.sh"]
    cluster.run_command(
        "streaming", *job, "-input", "/line", "-output", "/none", expect_failure=True
    )
    browser.get(cluster.build_url("/jobs"))
    assert browser.select_all("td.name")[0] == MARKUP
    check_page(browser, "jobs")
    browser.follow_link(browser.select_one("tbody a"))
    assert browser.select_one("#failures .log").text == f"{MARKUP}\nValueError: no"
    assert MARKUP in browser.select_all("#configuration td")
    check_page(browser, "failed-job")
    browser.follow_link(browser.select_one("#failures summary a"))
    assert MARKUP in browser.select_one("#log .log").text
    check_page(browser, "failed-attempt")
    browser.submit_form("#user", "bob")
    assert browser.select_one("h1").text == "Permission denied"
    check_page(browser, "denied")


def test_stored_html_is_downloaded_not_executed(browser: Browser, cluster: Cluster) -> None:
    page = b"<!doctype html><script>document.title = 'ran'</script>"
    cluster.put_file("/page.html", page)
    browser.get(cluster.build_url("/files/page.html"))
    browser.select_one(".heading a.button").click()
    saved = browser.downloads / "page.html"
    browser.wait.until(lambda _: saved.exists() and saved.read_bytes() == page)
    assert browser.title == "/page.html · mini-dfs"


def test_cross_origin_navigation_is_rejected(browser: Browser, cluster: Cluster) -> None:
    Path("site").mkdir()
    Path("site/index.html").write_text(f'<a href="{cluster.build_url("/files")}">go</a>')
    handler = partial(SimpleHTTPRequestHandler, directory="site")
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as site:
        threading.Thread(target=site.serve_forever, args=[0.02], daemon=True).start()
        browser.get(f"http://127.0.0.1:{site.server_port}/")
        browser.follow_link("go")
        site.shutdown()
    assert "cross-origin requests are not allowed" in browser.page_source
    browser.get_log("browser")


def test_prometheus_parses_metrics(cluster: Cluster) -> None:
    cluster.run_command("ls", "/")
    with urlopen(f"{cluster.http}/metrics") as response:
        families = {
            family.name: family
            for family in text_string_to_metric_families(response.read().decode())
        }
    assert {family.type for family in families.values()} == {"gauge", "counter", "summary"}
    assert [sample.value for sample in families["mini_dfs_datanode_up"].samples] == [1] * 6
    calls = families["mini_dfs_call_seconds"].samples
    quantiles = [
        call.labels.get("quantile") for call in calls if call.labels["method"] == "getListing"
    ]
    assert quantiles == ["0.5", "0.9", "0.99", "0.999", "1", None, None]
