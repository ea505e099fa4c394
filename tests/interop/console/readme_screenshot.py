"""Takes a screenshot of the page of a 414 MiB file: readme_screenshot.py OUT.png"""

import sys
from pathlib import Path

from fixtures import Browser, start_cluster

with start_cluster(datanode_count=6, rack_count=2) as cluster, Browser() as browser:
    cluster.run_command("mkdir", "/books")
    cluster.put_file("/books/all.txt", bytes(414 << 20))
    browser.set_viewport(1000, "light")
    browser.get(cluster.build_url("/files/books/all.txt"))
    browser.save_clipped_screenshot(Path(sys.argv[1]), bottom_selector="#layout")
