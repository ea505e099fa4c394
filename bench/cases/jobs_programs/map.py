"""A conventional streaming WordCount mapper: emits each word with a count of 1."""

import sys

for line in sys.stdin:
    for word in line.split():
        sys.stdout.write(f"{word}\t1\n")
