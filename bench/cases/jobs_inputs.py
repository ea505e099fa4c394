"""Seeded job inputs. The seed selects their distribution parameters as well as their contents.

Text is built as rows of equal width, whose zero bytes are then dropped.
"""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

type Rows = NDArray[np.uint8]
BATCH_ROWS = 100_000
# Approximates English letter frequencies.
LETTERS = b"eeeeeeetttttaaaaooooiiiinnnnssshhhrrrddllccuummwfgypbvkjxqz"
URL_PREFIXES = [
    b"https://www.example.com/catalog/products/",
    b"https://www.example.com/catalog/reviews/",
    b"https://www.example.com/account/orders/history/",
    b"https://static.example.com/assets/images/thumbnails/",
    b"https://en.example.org/wiki/",
]


def write_batches(path: Path, size: int, generate_batch: Callable[[], Rows]) -> None:
    """Writes complete lines from `generate_batch`, up to `size` bytes."""
    with path.open("wb") as file:
        while True:
            text, remaining = generate_batch().tobytes().translate(None, b"\0"), size - file.tell()
            file.write(text[: text.rfind(b"\n", 0, remaining) + 1])
            if len(text) >= remaining:
                return


def sample_zipf(rng: np.random.Generator, ranks: int, count: int) -> NDArray[np.intp]:
    """Returns `count` integers below `ranks`, with probability proportional to 1 / (n + 2)."""
    spread = np.exp(rng.random(count) * np.log(ranks / 2 + 1))
    return np.minimum((2 * spread - 2).astype(np.intp), ranks - 1)


def sample_letters(rng: np.random.Generator, alphabet: bytes, count: int, width: int) -> Rows:
    choices = rng.integers(len(alphabet), size=(count, width), dtype=np.uint8)
    rows: Rows = np.frombuffer(alphabet, np.uint8)[choices]
    return rows


def format_digits(numbers: NDArray[np.intp], width: int) -> Rows:
    powers = 10 ** np.arange(width - 1, -1, -1)
    rows: Rows = (numbers[:, None] // powers % 10 + ord("0")).astype(np.uint8)
    return rows


def write_reference(path: Path, lines: int) -> None:
    with path.open("w") as file:
        for first in range(1, lines + 1, BATCH_ROWS):
            numbers = map(str, range(first, min(first + BATCH_ROWS, lines + 1)))
            file.write("hello hongten " + "\nhello hongten ".join(numbers) + "\n")


def write_prose(path: Path, size: int, seed: int) -> None:
    """Writes 8 to 20 words per line, from a Zipf-distributed vocabulary of 1 to 3 million words.
    Rare words are longer."""
    rng = np.random.default_rng(seed)
    word_count, words_per_line = int(rng.integers(1_000_000, 3_000_000)), int(rng.integers(8, 21))
    vocabulary = sample_letters(rng, LETTERS, word_count, 16)
    lengths = 1 + rng.poisson(rng.uniform(0.45, 0.65) * np.log(np.arange(word_count) + 4))
    vocabulary[np.arange(16) >= lengths[:, None]] = 0
    vocabulary[:, -1] = ord(" ")

    def generate_batch() -> Rows:
        rows: Rows = vocabulary.take(sample_zipf(rng, word_count, BATCH_ROWS), axis=0)
        line_ends = rng.integers(BATCH_ROWS, size=BATCH_ROWS // words_per_line)
        rows[line_ends, -1] = rows[-1, -1] = ord("\n")
        return rows

    write_batches(path, size, generate_batch)


def write_urls(path: Path, size: int, seed: int) -> None:
    """Writes one URL of 45 to 90 bytes per line, from 2 to 8 million Zipf-distributed URLs."""
    rng = np.random.default_rng(seed)
    page_count, directory_count = (
        int(rng.integers(2_000_000, 8_000_000)),
        int(rng.integers(20, 500)),
    )
    prefixes = np.array(URL_PREFIXES).view(np.uint8).reshape(len(URL_PREFIXES), -1)
    sections = sample_letters(rng, LETTERS, directory_count, int(rng.integers(6, 15)))
    sections[:, -1] = ord("/")
    names = sample_letters(
        rng, LETTERS + b"-\0\0\0\0\0\0\0\0\0\0", page_count, int(rng.integers(14, 25))
    )
    names[:, -1] = ord("\n")

    def generate_batch() -> Rows:
        page = sample_zipf(rng, page_count, BATCH_ROWS)
        parts = [
            (prefixes, page % len(prefixes)),
            (sections, page // 7 % directory_count),
            (names, page),
        ]
        rows: Rows = np.hstack([table.take(indices, axis=0) for table, indices in parts])
        return rows

    write_batches(path, size, generate_batch)


def write_records(path: Path, count: int, seed: int) -> None:
    """Writes the sort benchmark's records as text, which every peer can read: 100 bytes, of which
    the first 10 are a random printable key, the 11th is a tab and the last is LF."""
    rng = np.random.default_rng(seed)
    rows = sample_letters(rng, b"0123456789ABCDEF", BATCH_ROWS, 100)
    rows[:, 10], rows[:, -1] = ord("\t"), ord("\n")
    lowest = ord("!") + int(rng.integers(20))
    with path.open("wb") as file:
        for first in range(0, count, BATCH_ROWS):
            rows[:, :10] = rng.integers(lowest, ord("~") + 1, (BATCH_ROWS, 10), np.uint8)
            rows[:, 11:17] = format_digits(np.array([first // BATCH_ROWS]), 6)
            file.write(rows[: count - first].data)
