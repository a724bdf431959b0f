#!/usr/bin/env bash
# A CI step: records a benchmark, and fails if a zone that matters is slower than in the baseline.
# For the job to keep, it leaves new.tracy, its flame graph new.svg, the graph of the change
# diff.svg, and summary.md for a pull request. The baseline may be a folder of runs, which makes the
# verdict surer. Without a baseline, this run becomes it.
#
# usage: [GATE_PERCENT=10] regression_gate.sh BASELINE.tracy COMMAND...
set -euo pipefail
baseline=${1:?usage: regression_gate.sh BASELINE.tracy COMMAND...}
gate=${GATE_PERCENT:-10}
shift

rm -f new.tracy new.svg diff.svg summary.md
tracyd record -o new.tracy -- "$@"
tracyd export new.tracy new.svg

if [[ -e $baseline ]]; then
    tracyd compare "$baseline" new.tracy threshold_percent="${gate%\%}" --markdown --flame diff.svg >summary.md
    tracyd compare "$baseline" new.tracy --fail-above "$gate"
else
    cp new.tracy "$baseline"
    echo "There was no baseline, so this run is now $baseline"
fi
