"""Reads exported files strictly, and prints what they hold as JSON.

read.py FORMAT PATH ranges|kernels    the name, start and end of each
read.py columns FILE A,B              those columns of a CSV file
read.py query DATABASE SQL            the rows of a query
"""

import csv
import json
import re
import sqlite3
import subprocess
import sys
from decimal import Decimal
from pathlib import Path
from typing import Any

Slices = list[tuple[str, int, int]]


def table(path: Path) -> list[dict[str, str]]:
    with path.open(encoding="utf-8", newline="") as file:
        header, *rows = (row for row in csv.reader(file, strict=True) if row)
    return [dict(zip(header, row, strict=True)) for row in rows]


def beside(path: Path, name: str) -> list[dict[str, str]]:
    """One table, if it is there, once every table in the folder has been parsed."""
    tables = {file.name: table(file) for file in path.parent.glob("*.csv")}
    assert tables or name.startswith(("roctx", "results"))
    return tables.get(name, [])


def pick(rows: list[dict[str, str]], name: str, start: str, end: str) -> Slices:
    return [(row[name], int(row[start]), int(row[end])) for row in rows]


def read_csv(path: Path, ranges: bool) -> Slices:
    stem, name = ("marker_api", "Function") if ranges else ("kernel", "Kernel_Name")
    rows = beside(path, f"x_{stem}_trace.csv")
    return pick(rows, name, "Start_Timestamp", "End_Timestamp")


def read_json(path: Path, ranges: bool) -> Slices:
    [tool] = json.loads(path.read_text("utf-8"))["rocprofiler-sdk-tool"]
    markers = {pair["key"]: pair["value"] for pair in tool["strings"]["marker_api"]}
    slices = []
    for record in tool["buffer_records"]["marker_api" if ranges else "kernel_dispatch"]:
        if ranges:
            name = markers[record["correlation_id"]["internal"]]
        else:
            symbol = tool["kernel_symbols"][record["dispatch_info"]["kernel_id"]]
            name = symbol["formatted_kernel_name"]
        slices.append((name, record["start_timestamp"], record["end_timestamp"]))
    return slices


def query(path: Path, sql: str) -> list[Any]:
    database = sqlite3.connect(path)
    assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
    views = database.execute("SELECT name FROM sqlite_master WHERE type = 'view'")
    for (view,) in views.fetchall():
        database.execute(f"SELECT * FROM {view}").fetchall()
    return database.execute(sql).fetchall()


def read_rocpd(path: Path, ranges: bool) -> Slices:
    if not ranges:
        return query(path, "SELECT name, start, end FROM kernels")
    sql = "SELECT extdata, start, end FROM regions WHERE category LIKE 'MARKER%'"
    return [(json.loads(data)["message"], a, b) for data, a, b in query(path, sql)]


def read_chrome(path: Path, ranges: bool) -> Slices:
    events = json.loads(path.read_text("utf-8"), parse_float=Decimal)["traceEvents"]
    ends = {event["id"]: event["ts"] for event in events if event["ph"] == "e"}
    slices = []
    for event in events:
        category = "user_annotation" if ranges else "kernel"
        if event.get("cat") == category and event["ph"] in "Xb":
            end = event["ts"] + event["dur"] if "dur" in event else ends[event["id"]]
            slices.append((event["name"], int(event["ts"] * 1000), int(end * 1000)))
    return slices


def read_otf2(path: Path, ranges: bool) -> Slices:
    command = ["otf2-print", "--warnings-as-errors", f"{path}.otf2"]
    printed = subprocess.run(command, capture_output=True, check=True)
    assert not printed.stderr, printed.stderr
    pattern = r'^(ENTER|LEAVE) +(\d+) +(\d+) +Region: "(.*?)" <\d+>\n( +ADD[^\n]*)?'
    stacks: dict[str, list[tuple[str, int, str]]] = {}
    slices = []
    for event in re.findall(pattern, printed.stdout.decode(), re.DOTALL | re.MULTILINE):
        what, location, time, name, attributes = event
        stack = stacks.setdefault(location, [])
        if what == "ENTER":
            stack.append((name, int(time), attributes))
            continue
        entered, start, attributes = stack.pop()
        assert entered == name
        if ("marker_api" if ranges else "kernel_dispatch") in attributes:
            slices.append((name, start, int(time)))
    assert not any(stacks.values())
    return slices


def read_rocprof(path: Path, ranges: bool) -> Slices:
    if ranges:
        return read_chrome(path.with_suffix(".json"), ranges)
    return pick(beside(path, "x.csv"), "KernelName", "BeginNs", "EndNs")


def read_rocprofv2(path: Path, ranges: bool) -> Slices:
    if not ranges:
        rows = beside(path, "results_x.csv")
        return pick(rows, "Kernel_Name", "Start_Timestamp", "End_Timestamp")
    rows = beside(path, "roctx_trace_x.csv")
    ends = {row["ROCTX_ID"]: row["Timestamp"] for row in rows}
    begun = [row | {"End": ends[row["ROCTX_ID"]]} for row in rows if row["Message"]]
    return pick(begun, "Message", "Timestamp", "End")


def read(what: str, path: Path, more: str) -> list[Any]:
    if what == "columns":
        return [[row[column] for column in more.split(",")] for row in table(path)]
    if what == "query":
        return query(path, more)
    slices: Slices = globals()[f"read_{what}"](path, more == "ranges")
    return [(name, start, end) for name, start, end in slices if start < end]


if __name__ == "__main__":
    json.dump(read(sys.argv[1], Path(sys.argv[2]), sys.argv[3]), sys.stdout)
