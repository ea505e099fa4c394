"""Test fixtures: a cluster process and a headless browser."""

import base64
import os
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from selenium import webdriver
from selenium.webdriver.common.by import By
from selenium.webdriver.remote.webelement import WebElement
from selenium.webdriver.support.expected_conditions import url_changes
from selenium.webdriver.support.wait import WebDriverWait

USER = "ann"
ENVIRONMENT = os.environ | {"HADOOP_USER_NAME": USER}
TIMEOUT_S = 60
CHROMIUM_FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-dev-shm-usage",
    "--hide-scrollbars",
]


@dataclass
class Cluster:
    fs_uri: str
    http: str
    console_url: str

    def run_command(self, *arguments: str, stdin: bytes = b"", expect_failure: bool = False) -> str:
        result = subprocess.run(
            [os.environ["MINI_DFS"], *arguments],
            env=ENVIRONMENT | {"MINI_DFS_FS": self.fs_uri},
            input=stdin,
            capture_output=True,
            check=False,
        )
        assert (result.returncode != 0) == expect_failure, result.stderr.decode()
        return result.stdout.decode()

    def put_file(
        self, path: str, content: bytes, block_size: str = "128m", replication: int = 3
    ) -> None:
        settings = ["-D", f"dfs.blocksize={block_size}", "-D", f"dfs.replication={replication}"]
        self.run_command("put", *settings, "-", path, stdin=content)

    def build_url(self, path: str) -> str:
        return f"{self.http}{path}{'&' if '?' in path else '?'}user.name={USER}"


@contextmanager
def start_cluster(datanode_count: int, rack_count: int) -> Iterator[Cluster]:
    topology = ["--datanodes", str(datanode_count), "--racks", str(rack_count)]
    command = [os.environ["MINI_DFS"], "serve", "--ephemeral", "--port", "0", *topology]
    log = Path(f"serve-{datanode_count}.log")
    with (
        log.open("w") as stderr,
        subprocess.Popen(command, env=ENVIRONMENT, stdout=subprocess.PIPE, stderr=stderr) as server,
    ):
        try:
            assert server.stdout
            _, fs_uri, http = server.stdout.readline().decode().split()
            yield Cluster(fs_uri, http, log.read_text().split("the console is at ")[1].split()[0])
        finally:
            server.terminate()


def find_program(name: str) -> str:
    path = shutil.which(name)
    assert path, f"{name} is not on PATH; on Debian, install chromium and chromium-driver"
    return path


class Browser(webdriver.Chrome):
    def __init__(self) -> None:
        options = webdriver.ChromeOptions()
        options.binary_location = find_program("chromium")
        for flag in CHROMIUM_FLAGS + ["--no-sandbox"] * (os.geteuid() == 0):
            options.add_argument(flag)
        self.downloads = Path("downloads").absolute()
        preferences = {"download.default_directory": str(self.downloads)}
        options.add_experimental_option("prefs", preferences)
        options.set_capability("goog:loggingPrefs", {"browser": "SEVERE"})
        super().__init__(options, webdriver.ChromeService(find_program("chromedriver")))
        self.wait = WebDriverWait(self, TIMEOUT_S, poll_frequency=0.02)
        self.set_viewport(1200, "light")

    def set_viewport(self, width: int, scheme: str) -> None:
        size = {"width": width, "height": 600, "deviceScaleFactor": 1, "mobile": False}
        self.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", size)
        features = [{"name": "prefers-color-scheme", "value": scheme}]
        self.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": features})

    def select_one(self, selector: str) -> WebElement:
        return self.find_element(By.CSS_SELECTOR, selector)

    def select_all(self, selector: str, expression: str = "element.textContent") -> list:
        script = f"return [...document.querySelectorAll(arguments[0])].map(element => {expression})"
        return self.execute_script(script, selector)

    def follow_link(self, link: str | WebElement) -> None:
        previous_url = self.current_url
        (self.find_element(By.LINK_TEXT, link) if isinstance(link, str) else link).click()
        self.wait.until(url_changes(previous_url))

    def submit_form(self, form: str, text: str) -> None:
        previous_url, field = self.current_url, self.select_one(f"{form} input:not([type=hidden])")
        field.clear()
        field.send_keys(text + "\n")
        self.wait.until(url_changes(previous_url))

    def save_clipped_screenshot(self, path: Path, bottom_selector: str = "footer") -> None:
        box, width = self.select_one(bottom_selector).rect, self.execute_script("return innerWidth")
        height = min(box["y"] + box["height"] + 14, 2400)
        clip = {"x": 0, "y": 0, "width": width, "height": height, "scale": 1}
        request = {"clip": clip, "captureBeyondViewport": True}
        data = self.execute_cdp_cmd("Page.captureScreenshot", request)["data"]
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(base64.b64decode(data))
