#!/usr/bin/env python3
"""Checks the shape of the source, which no compiler or linter sees. Part of tests/lint.sh."""
import graphlib
import re
import sys
from collections import Counter
from os.path import dirname
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
MOST_LINES = 600

# A folder of src may include those in the layers before its own. A nested folder has a layer of its own.
LAYERS = [
    {"base"},
    {"store"},
    {"tracy/file", "tracy/wire", "analysis", "discover"},
    {"tracy/decode", "analysis/zones"},
    {"capture", "analysis/code"},
    {"analysis/waits"},
    {"state", "analysis/trees", "analysis/frames", "analysis/memory"},
    {"analysis/gpu", "import"},
    {"analysis/compare", "import/chrome", "import/nsight"},
    {"import/open", "export", "history"},
    {"sql", "service"},
    {"group"},
    {"relay"},
    {"tools"},
    {"tools/instances", "tools/events", "tools/code", "tools/waits", "tools/memory", "tools/history"},
    {"tools/gpu"},
    {"tools/zones", "tools/frames", "tools/compare"},
    {"tools/overview", "tools/guide", "tools/sql"},
    {"server/supervise"},
    {"server/http"},
    {"server/mcp", "web"},
    {"client"},
    {"server"},
    {"cli"},
]
LAYER_OF = {folder: level for level, layer in enumerate(LAYERS) for folder in layer}

COMMENT_OR_LITERAL = re.compile(r"""/\*.*?\*/|//[^\n]*|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'""", re.S)
FUNCTION = re.compile(r"^(?!typedef)\w[\w *]*?[ *](\w+)\((?!\*)[^;{]*([;{])", re.M)


def read(*patterns):
    paths = sorted(path for pattern in patterns for path in ROOT.glob(pattern))
    return {str(path.relative_to(ROOT)): path.read_text() for path in paths}


def includes(text):
    return re.findall(r'^#include "(.*)"', text, re.M)


def wrong_way_includes(sources):
    for path, text in sources.items():
        folder = dirname(path.removeprefix("src/"))
        if folder not in LAYER_OF:
            yield f"{path}: its folder is in no layer"
            continue
        for header in includes(text):
            other = dirname(header)
            if other != folder and LAYER_OF.get(other, len(LAYERS)) >= LAYER_OF[folder]:
                yield f"{path}: {folder} may not include {header}"
    try:
        graph = {path: [f"src/{header}" for header in includes(text)] for path, text in sources.items()}
        graphlib.TopologicalSorter(graph).prepare()
    except graphlib.CycleError as error:
        yield f"headers include each other: {' '.join(error.args[1])}"


def long_files(sources):
    for path, text in sources.items():
        if text.count("\n") > MOST_LINES:
            yield f"{path}: over {MOST_LINES} lines"


def unused_names(sources):
    """The compiler finds unused statics. This finds what a header offers and nobody takes."""
    code = {path: COMMENT_OR_LITERAL.sub("", text) for path, text in sources.items()}
    words = {path: Counter(re.findall(r"\w+", text)) for path, text in code.items()}
    uses = Counter()
    for counts in words.values():
        uses.update(counts)
    for path in (path for path in code if path.endswith(".h")):
        guard = re.findall(r"^#ifndef (\w+)", code[path], re.M)
        for name in re.findall(r"^#define (\w+)", code[path], re.M):
            if uses[name] == 1 and name not in guard:
                yield f"{path}: {name} is never used"
        for name, ending in FUNCTION.findall(code[path]):
            is_inline = ending == "{"
            if uses[name] <= (1 if is_inline else 2):
                yield f"{path}: {name} is never used"
            elif not is_inline and words[path][name] == 1 and sum(name in w for w in words.values()) == 2:
                yield f"{path}: {name} is used in one file only, so make it static"


def unlisted_files(sources):
    """Automake builds, distributes and runs only what it is told of."""
    lists = read("src/**/local.am", "tests/**/local.am")
    listed = {word.replace("%D%", dirname(path)) for path, text in lists.items() for word in text.split()}
    scripts = [path for path, text in read("tests/*/**/*.sh").items() if "finish" in text.split()[-1:]]
    programs = [path.removesuffix(".c") for path in read("tests/**/*_test.c", "tests/fuzz/*_fuzz.c")]
    nested_lists = read("src/*/**/local.am", "tests/*/**/local.am")
    for path in [*sources, *read("src/web/*.js"), *scripts, *programs, *nested_lists]:
        if path not in listed:
            yield f"{path}: not listed in a local.am"


def broken_links():
    for path, text in read("README.md", "docs/*.md", "examples/*.md").items():
        for target in re.findall(r"\]\((?!\w+:|#)([^)#]+)", text):
            if not (ROOT / path).parent.joinpath(target).exists():
                yield f"{path}: the link to {target} leads nowhere"


def main():
    sources = read("src/*/**/*.[ch]")
    with_tests = sources | read("tests/**/*.[ch]")
    faults = [*wrong_way_includes(sources), *long_files(with_tests), *unused_names(with_tests),
              *unlisted_files(sources), *broken_links()]
    sys.exit("\n".join(faults) or None)


if __name__ == "__main__":
    main()
