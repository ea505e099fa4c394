"""The suite's `test.util` module, which its source package omits."""

import getpass
import os

from hdfs import InsecureClient


class _IntegrationTest:
    """Each test starts with an empty root. The helpers use the raw calls, not those under test."""

    client = None

    @classmethod
    def setup_class(cls):
        cls.client = InsecureClient(os.environ["HTTP_URI"], user=getpass.getuser(), root="suite")

    @classmethod
    def teardown_class(cls):
        cls.client.delete("", recursive=True)

    def setup_method(self):
        self.client.delete("", recursive=True)

    def _read(self, path, encoding=None):
        content = self.client._open(path).content
        return content.decode(encoding) if encoding else content

    def _write(self, path, data, encoding=None):
        content = data.encode(encoding) if encoding else data
        location = self.client._create(path).headers["location"]
        self.client._request("PUT", location, data=content).raise_for_status()

    def _exists(self, path):
        return bool(self.client._get_file_status(path, strict=False))
