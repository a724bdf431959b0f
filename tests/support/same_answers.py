"""Asks two instances for every row of every SQL table, and for each analysis. Prints what differs, then
how many answers were compared.

usage: same_answers.py URL INSTANCE INSTANCE [IGNORED...]

IGNORED is a table, a tool, or TABLE.COLUMN.
"""
import json
import sys
import urllib.error
import urllib.request
from collections import Counter

PAGE = 100000
# Each instance numbers things in the order it meets them, so what a number stands for is compared.
STACK = ("(SELECT group_concat(address || coalesce(function, '')) FROM callstack_frames f "
         "WHERE f.callstack_id = t.{})")
MEANINGS = {"callstack_id": STACK, "free_callstack_id": STACK,
            "site_id": "(SELECT json_array(name, function, file, line) FROM sites s WHERE s.id = t.{})",
            "parent_id": "(SELECT json_array(tid, ts, depth) FROM zones p WHERE p.id = t.{})"}
NUMBERS = {"zones.id", "sites.id", "callstack_frames.callstack_id"}
UNCOMPARED = {"zone_id", "callstack_id", "site_id", "instance_id", "view", "next", "still_recording",
              "partial_capture", "capture"}
TOOLS = [("zone_stats", {"limit": PAGE}), ("zone_stats", {"gpu": True}), ("find_zones", {"limit": 1}),
         ("call_tree", {}), ("frame_stats", {}), ("explain_frame", {}), ("memory_report", {}),
         ("lock_report", {}), ("messages", {}), ("plots", {})]


def call(url, tool, **arguments):
    try:
        return json.load(urllib.request.urlopen(f"{url}/tools/{tool}", json.dumps(arguments).encode()))
    except urllib.error.HTTPError as refusal:
        return {"error": json.load(refusal)["error"]}


def rows(url, instance, sql):
    """All of them, in no order."""
    found, offset = Counter(), 0
    while offset is not None:
        page = call(url, "query", instance_id=instance, sql=sql, limit=PAGE, offset=offset, timeout_s=300)
        if "error" in page:
            sys.exit(f"{instance}: {sql}: {page['error']['message']}")
        found.update(map(tuple, page["rows"]))
        offset = page.get("next_offset")
    return found


def plain(value):
    """A reply without the instance's own numbers, and with its rows in no order."""
    if isinstance(value, list):
        return [plain(inner) for inner in value]
    if not isinstance(value, dict):
        return value
    if "columns" in value:
        named = [plain(dict(zip(value["columns"], row))) for row in value["rows"]]
        value = dict(value, rows=sorted(named, key=str))
    return {name: plain(inner) for name, inner in value.items() if name not in UNCOMPARED}


def answers(url, instance, ignored=()):
    found = {}
    for table, *_ in call(url, "schema", instance_id=instance)["rows"]:
        if table in ignored:
            continue
        columns = call(url, "query", instance_id=instance, sql=f"SELECT * FROM {table} LIMIT 0")["columns"]
        terms = [MEANINGS.get(column, "{}").format(column) for column in columns
                 if f"{table}.{column}" not in NUMBERS.union(ignored)]
        found[f"table {table}"] = rows(url, instance, f"SELECT {', '.join(terms)} FROM {table} t")
    for tool, arguments in TOOLS:
        if tool not in ignored:
            reply = plain(call(url, tool, instance_id=instance, **arguments))
            found[f"{tool} {arguments}"] = Counter([json.dumps(reply).replace(f'\\"{instance}\\"', "")])
    return found


def differences(first, second):
    for question, answer in first.items():
        missing, extra = answer - second[question], second[question] - answer
        if missing or extra:
            yield (f"{question}: {missing.total()} of {answer.total()} missing, {extra.total()} extra\n"
                   f"  - {str(next(iter(missing), ''))[:900]}\n  + {str(next(iter(extra), ''))[:900]}")


if __name__ == "__main__":
    URL, FIRST, SECOND, *IGNORED = sys.argv[1:]
    wanted = answers(URL, FIRST, IGNORED)
    print(*differences(wanted, answers(URL, SECOND, IGNORED)), f"{len(wanted)} compared", sep="\n")
