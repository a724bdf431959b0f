#!/usr/bin/env bash
# No capture is lost or mixed up, whatever happens in whichever order. SEEDS picks other sequences.
# shellcheck source=tests/support/lib.sh
source "$(dirname "$0")/../support/lib.sh"

read -ra seeds <<<"${SEEDS:-1 2 4}"
counts=$(python3 "$TESTS_DIR/service/sequences.py" "$TRACYD" "$SCRATCH" 80 "${seeds[@]}" 2>>"$SCRATCH/children.log") || true
echo "$counts"
for case in back "back from a kept file" groups windows uploads disk_full "recorded in part"; do
    equal "the sequences hold, and reach: $case" "$(jq --arg case "$case" '.[$case] > 0' <<<"$counts")" true
done
finish
