#!/usr/bin/env bash
# A CI step: records a benchmark, and fails if a zone that matters is slower than in the baseline.
# It leaves new.tracy and new.svg, a flame graph, for the job to keep. Without a baseline, this run
# becomes it.
#
# usage: [GATE_PERCENT=10] regression_gate.sh BASELINE.tracy COMMAND...
set -euo pipefail
baseline=${1:?usage: regression_gate.sh BASELINE.tracy COMMAND...}
shift

rm -f new.tracy new.svg
tracyd record -o new.tracy -- "$@"
tracyd export new.tracy new.svg

if [[ -e $baseline ]]; then
    tracyd compare "$baseline" new.tracy --fail-above "${GATE_PERCENT:-10}"
else
    cp new.tracy "$baseline"
    echo "There was no baseline, so this run is now $baseline"
fi
