#!/usr/bin/env bash
# A CI job with a memory: records a benchmark, judges it against the last ten runs of the main
# branch, and keeps it in the history. Have CI cache the folder tracyd-history between jobs, or set
# TRACYD_HISTORY_URL and TRACYD_STORE_URL for a history that all runners share.
#
# usage: BRANCH=NAME COMMIT=HASH [TESTBED=NAME] [GATE_PERCENT=10] history_job.sh PROJECT COMMAND...
set -euo pipefail
project=${1:?usage: history_job.sh PROJECT COMMAND...}
shift
export TRACYD_HISTORY_DIR=${TRACYD_HISTORY_DIR:-$PWD/tracyd-history}
main=${MAIN_BRANCH:-main} testbed=${TESTBED:-ci}

rm -f new.tracy
tracyd record -o new.tracy -- "$@"
# It is archived first, so that a run that fails the gate can be looked into. A run is never part
# of its own base.
tracyd archive new.tracy project="$project" labels=branch="${BRANCH:?}" labels=commit="${COMMIT:?}" \
    labels=testbed="$testbed"

base_runs=$(tracyd history project="$project" show=runs limit=100000 --json |
    jq --arg branch "branch=$main" --arg testbed "testbed=$testbed" \
        '[.runs.rows[] | select(.[2] | index($branch) and index($testbed))] | length')
[[ $BRANCH != "$main" ]] || base_runs=$((base_runs - 1))
if ((base_runs == 0)); then
    echo "There is no earlier run of $main to compare with"
    exit 0
fi
tracyd history project="$project" labels=branch="$main" labels=testbed="$testbed" show=changes
tracyd compare new.tracy base_project="$project" base_labels=branch="$main" \
    base_labels=testbed="$testbed" --fail-above "${GATE_PERCENT:-10}"
