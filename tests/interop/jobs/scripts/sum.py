#!/usr/bin/env python3
"""Sums the counts of adjacent lines with the same key."""

import itertools
import sys

pairs = (line.rstrip(b"\n").split(b"\t") for line in sys.stdin.buffer)
for key, group in itertools.groupby(pairs, lambda pair: pair[0]):
    sys.stdout.buffer.write(b"%s\t%d\n" % (key, sum(int(count) for _, count in group)))
