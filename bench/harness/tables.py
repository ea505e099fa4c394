"""Formats rows as Markdown, for the terminal and the manual."""

from pathlib import Path

from harness import Row, Side

TABLE_HEADER = "| Case | mini-dfs | Peers | Ratio | Hardware limit |\n|---|---|---|---|---|"


def format_number(value: float) -> str:
    return f"{value:,.0f}" if value >= 99.5 else f"{value:#.3g}"


def format_side(side: Side, unit: str) -> str:
    """Formats the median, followed by the range and the peak memory if known."""
    values = [sample.value for sample in side.samples]
    peak = max(sample.peak_megabytes or 0 for sample in side.samples)
    details = (
        [f"{format_number(min(values))}–{format_number(max(values))}"] if len(values) > 1 else []
    )
    details += [f"{peak:,.0f} MB"] if peak else []
    median = f"{format_number(side.median)} {unit}".replace(" /", "/")
    return f"{median} ({'; '.join(details)})" if details else median


def format_row(row: Row) -> str:
    peers = [peer for peer in row.peers if peer.samples]
    ratios = [peer.median / row.mini_dfs.median for peer in peers]
    ratio = min((1 / value if row.unit == "/s" else value for value in ratios), default=None)
    limit = row.hardware_limit
    cells = [
        row.label,
        format_side(row.mini_dfs, row.unit),
        "<br>".join(f"{peer.name} {format_side(peer, row.unit)}" for peer in peers),
        format_number(ratio) if ratio else "",
        f"{limit.name} {format_side(limit, row.unit)}" if limit and limit.samples else "",
    ]
    return f"| {' | '.join(cells)} |"


def update_table(page: Path, table: str, row: Row) -> None:
    """Replaces or adds the row in the table that follows `<!-- TABLE -->` and a blank line."""
    before, marker, rest = page.read_text().partition(f"<!-- {table} -->\n\n")
    old_table, _, after = rest.partition("\n\n")
    lines = {text.split(" | ")[0]: text for text in old_table.splitlines()[2:]}
    lines[f"| {row.label}"] = format_row(row)
    page.write_text(before + marker + "\n".join([TABLE_HEADER, *lines.values()]) + "\n\n" + after)
