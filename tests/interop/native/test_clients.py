"""Cross-client tests: WebHDFS verifies hdfs-native, and snakebite reads what hdfs-native wrote."""

import getpass
import os
import random
from urllib.parse import urlsplit

import hdfs
import hdfs_native
import pytest
from hdfs_native import AclEntry, WriteOptions
from snakebite.client import Client as Snakebite
from snakebite.errors import FileNotFoundException

BLOCK_BYTES = 1 << 20
SIZES = [
    0,
    1,
    511,
    512,
    513,
    65537,
    BLOCK_BYTES - 1,
    BLOCK_BYTES,
    BLOCK_BYTES + 1,
    3 * BLOCK_BYTES + 1000,
]


def generate_data(size):
    return random.Random(size).randbytes(size)


@pytest.fixture(scope="module")
def native(tmp_path_factory):
    empty_config_directory = str(tmp_path_factory.mktemp("conf"))
    return hdfs_native.Client(os.environ["FS_URI"], config_dir=empty_config_directory)


@pytest.fixture(scope="module")
def snakebite():
    server = urlsplit(os.environ["FS_URI"])
    return Snakebite(server.hostname, server.port)


@pytest.fixture(scope="module")
def web():
    return hdfs.InsecureClient(os.environ["HTTP_URI"], user=getpass.getuser())


@pytest.fixture
def path(request):
    return "/" + "".join(char if char.isalnum() else "_" for char in request.node.nodeid)


def write_file(native, path, data):
    with native.create(path, WriteOptions(block_size=BLOCK_BYTES)) as file:
        file.write(data)


def read_file(web, path):
    with web.read(path) as file:
        return file.read()


class TestHdfsNative:
    @pytest.mark.parametrize("size", SIZES)
    def test_write(self, native, web, path, size):
        write_file(native, path, generate_data(size))
        assert read_file(web, path) == generate_data(size)

    @pytest.mark.parametrize("size", SIZES)
    def test_read(self, native, web, path, size):
        web.write(path, generate_data(size), blocksize=BLOCK_BYTES)
        with native.read(path) as file:
            assert file.read() == generate_data(size)

    def test_read_ranges(self, native, web, path):
        data, rng = generate_data(SIZES[-1]), random.Random(1)
        web.write(path, data, blocksize=BLOCK_BYTES)
        with native.read(path) as file:
            for _ in range(50):
                start, end = sorted(rng.sample(range(len(data)), 2))
                assert file.read_range(start, end - start) == data[start:end]

    @pytest.mark.parametrize("size", SIZES)
    def test_append(self, native, web, path, size):
        data = generate_data(size)
        write_file(native, path, data)
        for suffix in map(generate_data, [1, 700, BLOCK_BYTES + 3]):
            with native.append(path) as file:
                file.write(suffix)
            data += suffix
        assert read_file(web, path) == data
        with native.read(path) as file:
            assert file.read() == data

    def test_hsync(self, native, web, path):
        with native.create(path) as file:
            file.write(generate_data(700))
            file.hsync()
            assert read_file(web, path) == generate_data(700)
            file.write(generate_data(900))
        assert read_file(web, path) == generate_data(700) + generate_data(900)

    def test_list_in_pages(self, native, path):
        names = [f"{path}/{number:04}" for number in range(1100)]
        for name in names:
            native.mkdirs(name, create_parent=True)
        assert [status.path for status in native.list_status(path)] == names

    def test_rename_and_delete(self, native, web, path):
        write_file(native, f"{path}/a", b"a")
        write_file(native, f"{path}/b", b"b")
        with pytest.raises(FileExistsError):
            native.rename(f"{path}/a", f"{path}/b")
        native.rename(f"{path}/a", f"{path}/b", overwrite=True)
        assert read_file(web, f"{path}/b") == b"a"
        assert native.delete(path, recursive=True)
        with pytest.raises(FileNotFoundError):
            native.get_file_info(path)

    def test_attributes(self, native, web, path):
        write_file(native, path, b"abc")
        native.set_owner(path, "ann", "staff")
        native.set_permission(path, 0o640)
        native.set_times(path, 1000, 2000)
        native.set_replication(path, 2)
        native.modify_acl_entries(path, [AclEntry("user", "access", "r--", "bob")])
        fields = ["owner", "group", "permission", "modificationTime", "accessTime", "replication"]
        assert [web.status(path)[field] for field in fields] == [
            "ann",
            "staff",
            "640",
            1000,
            2000,
            2,
        ]
        assert web.acl_status(path)["entries"] == ["user:bob:r--", "group::r--"]
        assert native.get_content_summary(path).space_consumed == 6


class TestSnakebite:
    @pytest.mark.parametrize("size", SIZES)
    def test_read(self, native, snakebite, path, size):
        write_file(native, path, generate_data(size))
        (chunks,) = snakebite.cat([path], check_crc=size <= BLOCK_BYTES)
        assert b"".join(chunks) == generate_data(size)

    def test_list_and_count(self, native, snakebite, path):
        write_file(native, f"{path}/a", b"a")
        write_file(native, f"{path}/b/c", b"cc")
        listed = [(entry["path"], entry["length"]) for entry in snakebite.ls([path], recurse=True)]
        assert listed == [(f"{path}/a", 1), (f"{path}/b", 0), (f"{path}/b/c", 2)]
        (count,) = snakebite.count([path])
        assert (count["directoryCount"], count["fileCount"], count["length"]) == (2, 2, 3)

    def test_missing_file(self, snakebite, path):
        with pytest.raises(FileNotFoundException):
            list(snakebite.cat([path]))
