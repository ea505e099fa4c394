"""Generates the input files of cases.txt."""

import bz2
import gzip
import io
import random
import struct
import tarfile
import zipfile

WORDS = ["the", "of", "and", "a", "Zebra", "zebra", "naïve", "日本", "😀", "ｚ", "x-1", "10", "9"]
INTEGERS = ["0", "7", "-7", "10", "9", "-10", "100", "1234567890" * 3]
NUMBERS = [*INTEGERS, "007.5", "3.14", "-3.14", ".5", "-.25", "99.999"]


def encode_lines(items):
    return "".join(f"{item}\n" for item in items).encode()


def build_sequence_file(key_class, value_class, records):
    """Returns an uncompressed SequenceFile of already serialised `records`."""
    names = [f"org.apache.hadoop.io.{name}".encode() for name in (key_class, value_class)]
    header = b"SEQ\x06" + b"".join(map(pack_text, names)) + bytes(6) + bytes(range(16))
    return header + b"".join(
        struct.pack(">ii", len(key + value), len(key)) + key + value for key, value in records
    )


def pack_text(text):
    return bytes([len(text)]) + text


def build_sequence_files():
    """Returns a file for each Writable as key and value, and two files of mixed classes."""

    def pack_each(code, *numbers):
        return [struct.pack(f">{code}", number) for number in numbers]

    floats = [0.0, -0.0, 0.1, 1e-3, 9.9e-4, 1e7, 2e23, 123456.789, float("nan"), float("-inf")]
    variable_length = [b"\x7f", b"\x90", b"\x8f\x80", b"\x87\x70"]
    values = {
        "Text": [pack_text(text.encode()) for text in ["", "a\tb", "naïve", "two\nlines"]],
        "BytesWritable": [
            struct.pack(">i", len(data)) + data for data in [b"", b"ab", b"\0\xff\t\n\x80"]
        ],
        "NullWritable": [b""] * 2,
        "BooleanWritable": [b"\0", b"\1"],
        "ByteWritable": pack_each("b", -128, 0, 127),
        "ShortWritable": pack_each("h", -32768, 7),
        "IntWritable": pack_each("i", -(2**31), 7),
        "LongWritable": pack_each("q", 10, -(2**63), 9, -1, 2**40),
        "VIntWritable": variable_length,
        "VLongWritable": variable_length,
        "FloatWritable": pack_each("f", *floats, 1e-45),
        "DoubleWritable": pack_each("d", *floats, 5e-324),
    }
    files = {
        f"writables/{name}": build_sequence_file(name, name, zip(items, items, strict=True))
        for name, items in values.items()
    }
    numbered = [(key, pack_text(b"value")) for key in values["LongWritable"]]
    unkeyed = [(b"", value) for value in values["BytesWritable"]]
    return files | {
        "numbered.seq": build_sequence_file("LongWritable", "Text", numbered),
        "unkeyed.seq": build_sequence_file("NullWritable", "BytesWritable", unkeyed),
    }


def build_input_files():
    """Returns the content of each path under /in. With 4 KiB blocks, large files have several splits."""
    rng = random.Random(1)
    words = encode_lines(" ".join(rng.choices(WORDS, k=rng.randrange(9))) for _ in range(500))
    choice, randrange = rng.choice, rng.randrange
    aggregates = {
        "LongValueSum": lambda: randrange(-50, 10**12),
        "longvaluemax": lambda: randrange(-900, -5),
        "LongValueMin": lambda: randrange(5, 900),
        "DoubleValueSum": lambda: randrange(10**8) / 4,
        "StringValueMax": lambda: choice(WORDS),
        "StringValueMin": lambda: choice(["😀", "ｚ"]),
        "UniqValueCount": lambda: choice(WORDS),
        "ValueHistogram": lambda: choice(WORDS) + choice(["", "\t3"]),
    }
    return {
        **build_sequence_files(),
        "two": b"b 1\na 2\n",
        "words": words,
        "words.gz": gzip.compress(words[:2000]) + gzip.compress(words[2000:]),
        "words.bz2": bz2.compress(words),
        "cut.gz": gzip.compress(words)[:-200],
        "empty": b"",
        "pairs": encode_lines(f"{choice(WORDS)}\t{randrange(1000)}" for _ in range(900)),
        "table": encode_lines(
            rng.sample(
                [f"{word}\t{number}\tv{len(word)}" for word in WORDS for number in NUMBERS], 150
            )
        ),
        "dotted": encode_lines(
            f"{randrange(3)}.{randrange(12)}.{index}.{randrange(99)}.rest" for index in range(300)
        ),
        "commas": encode_lines(f"k{index * 7 % 50},{index},b,c" for index in range(50)),
        "endings": b"\xef\xbb\xbfbom\r\ncrlf\r\nlone\rcr\r\r\n\n\ttab first\ntab last\t\nno end",
        "bytes": b"\xfd\tbad\nnul\0in\tkey\n\xc3\tcut\n\x80\x01\t\xe9\nz\t\x7f\n",
        "long": b"first\n" + b"x" * 20_000 + b"\tvalue\nlast\n",
        "records": b"one\ntwo||three||four\r\nfive||",
        "typed": encode_lines(
            f"{kind}:{kind[:9]}:{randrange(3)}\t{generate_value()}"
            for _ in range(30)
            for kind, generate_value in aggregates.items()
        ),
        "directory/a.txt": b"a\n",
        "directory/b.txt": b"bb\nb\n",
        "directory/c.log": b"ccc\ncc\nc\n",
        "directory/zero": b"",
        "directory/_hidden": b"hidden\n",
        "directory/.hidden": b"hidden\n",
        "nested/top": b"top\n",
        "nested/deep/file": b"deep file\n",
    }


def write_shipped(directory):
    """Writes the files for -files and -archives."""
    (directory / "stop-words").write_bytes(b"the\nof\n")
    (directory / "crlf.sh").write_bytes(b"#!/bin/sh\r\ncat\r\n")
    (directory / "bare").write_bytes(b"tr a-z A-Z\n")
    (directory / "lost.py").write_bytes(b"#!/usr/bin/env no-such-python\n")
    (directory / "site.xml").write_text(
        "<configuration><property><name>mapred.reduce.tasks</name><value>3</value></property>"
        "</configuration>"
    )
    with zipfile.ZipFile(directory / "data.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("sub/zipped", "from the zip\n")
    with tarfile.open(directory / "data.tgz", "w:gz") as archive:
        entry = tarfile.TarInfo("tarred")
        entry.size = 13
        archive.addfile(entry, io.BytesIO(b"from the tar\n"))
