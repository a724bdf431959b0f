"""Checks that every SQL table and analysis says of a group's member what it says of the member alone,
with the times moved by the member's offset. Prints what differs, then how many answers were compared.

usage: group_answers.py URL GROUP MEMBER...
"""
import json
import sys
import urllib.error
import urllib.request

URL, GROUP, *MEMBERS = sys.argv[1:]
# A group numbers these anew, and words the others differently.
RENUMBERED = {"id", "parent_id", "site_id", "callstack_id", "zone_id", "process_id", "process"}
UNCOMPARED = RENUMBERED | {"clock_offset_ns", "view", "next", "summary", "note", "capture"}
TOOLS = [("zone_stats", {}), ("zone_stats", {"gpu": True}), ("find_zones", {"limit": 50}), ("call_tree", {}),
         ("frame_stats", {}), ("explain_frame", {"frame": 38}), ("memory_report", {}), ("lock_report", {}),
         ("messages", {}), ("plots", {}), ("plots", {"name": "entities"})]


def call(tool, **arguments):
    try:
        return json.load(urllib.request.urlopen(f"{URL}/tools/{tool}", json.dumps(arguments).encode()))
    except urllib.error.HTTPError as refusal:
        return {"error": json.load(refusal)["error"]}


def plain(value, offset, key=""):
    """The value with tables as lists of objects, and times on the member's own clock."""
    if isinstance(value, dict):
        if "columns" in value:
            value = dict(value, rows=[dict(zip(value["columns"], row)) for row in value["rows"]])
        return {name: plain(inner, offset, name) for name, inner in value.items() if name not in UNCOMPARED}
    if isinstance(value, list):
        return [plain(inner, offset, key) for inner in value]
    is_time = key in ("ts", "from_ns", "to_ns") or key.endswith("_ts")
    return value - offset if is_time and value is not None else value


def questions():
    for table, *_ in call("schema", instance_id=GROUP)["rows"]:
        yield "query", {"sql": f"SELECT * FROM {table}", "limit": 100000}
    yield "query", {"limit": 100000, "sql": "SELECT z.ts, p.ts AS parent_ts, s.line, f.function FROM zones z "
                    "JOIN zones p ON p.id = z.parent_id JOIN sites s ON s.id = z.site_id "
                    "LEFT JOIN callstack_frames f USING (callstack_id) ORDER BY 1, 2, 4"}
    yield from TOOLS


offsets = call("query", instance_id=GROUP, sql="SELECT clock_offset_ns FROM processes")["rows"]
compared = 0
for index, (member, (offset,)) in enumerate(zip(MEMBERS, offsets)):
    for tool, arguments in questions():
        alone = plain(call(tool, instance_id=member, **arguments), 0)
        grouped = plain(call(tool, instance_id=GROUP, process_id=index, **arguments), offset)
        if "error" in alone or alone != grouped:
            print(f"{member}: {tool} {arguments}:\n  {str(alone)[:900]}\n  {str(grouped)[:900]}")
        compared += 1
print(compared)
