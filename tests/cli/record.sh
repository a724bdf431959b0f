#!/usr/bin/env bash
# tracyd record, with real clients.
# shellcheck source=tests/support/group_lib.sh
source "$(dirname "$0")/../support/group_lib.sh"
need_targets
file=$SCRATCH/out.tracy said=$SCRATCH/said parent=$TEST_DEPS/bin/parent-0.13.1

# record ARGUMENT...: prints the exit status.
record() {
    local status=0
    rm -f "$file"
    "$TRACYD" record -o "$file" "$@" >"$SCRATCH/printed" 2>"$said" || status=$?
    cat "$said" >>"$SCRATCH/children.log"
    echo "$status"
}
saved() { "$TRACYD" query "$file" --json "$1" | jq -c '.rows[0]'; }
zones() { saved "SELECT count(*), count(DISTINCT tid) FROM zones WHERE name = '$1'"; }
listeners() { ss -Htln | wc -l; }
nobody_waits() { [[ $(listeners) == 0 ]]; }
one_waits() { [[ $(listeners) == 1 ]]; }
# await_welcomes COUNT: prints a command for sh. A client counts itself connected before it sends its
# welcome, of over 1,000 bytes; killed in between, it leaves nothing to capture.
await_welcomes() { echo "until [ \$(ss -Htin | grep -c 'bytes_received:[0-9]\{4\}') -ge $1 ]; do sleep .05; done"; }

equal "the command's status" "$(record sh -c "seq 30 | xargs -P 6 -I@ $NEW short; $OLD short; echo built; exit 7")" 7
equal "every descendant is there" "$(zones compile)" "[3100,31]"
equal "stdout is the command's alone" "$(<"$SCRATCH/printed")" built
equal "they load again as processes, with their outcomes" \
    "$(saved "SELECT count(DISTINCT pid), sum(end_reason = 'exited'), count(DISTINCT parent_pid) FROM processes")" "[31,31,2]"
contains "a file is not replaced unasked" "$("$TRACYD" record -o "$file" touch "$SCRATCH/ran" 2>&1)" "--overwrite"
check "and the command is not run then" test ! -e "$SCRATCH/ran"

record sh -c "$NEW rank 0 & $OLD rank 1 & sleep .2; TRACY_PORT=9123 $NEW rank 2; wait" >/dev/null
equal "any port will do" "$(zones solve)" "[150,3]"
check "processes align within 50 us" test "$(saved "$MISALIGNMENT" | jq '.[0]')" -lt 50000

record sh -c "for i in \$(seq 24); do $NEW late 60 & all=\"\$all \$!\"; done
    $(await_welcomes 24); kill \$all" >/dev/null
equal "more at once than Tracy has ports" "$(saved "SELECT count(*) FROM processes WHERE end_reason = 'connection_lost'")" "[24]"

touch "$SCRATCH/a b.c" "$SCRATCH/flags"
build="cd $SCRATCH; RANK=3 $NEW short 'a b.c' --token=sesame hunter2 --with=flags; TRACYD_LABEL=linker $NEW short"
record sh -c "$build" >/dev/null
equal "a command keeps only its files" "$(saved "SELECT json_group_array(json_array(label, command)) FROM processes" | jq -r '.[0]')" \
    '[["rank 3","workload-0.13.1 a b.c flags"],["linker","workload-0.13.1"]]'
touch "$SCRATCH"/{a.c,link.ld,gone.s}
printf '#!/bin/sh\nexec "$@" -DKEY=sesame\n' >"$SCRATCH/wrapper"
record sh -c "cd $SCRATCH; sh wrapper $parent 'touch a.o a.d; rm gone.s' -o a.o -MFa.d @flags \
    -Wl,--key=sesame,-T,link.ld -I. https://me:sesame@host/a.c gone.s a.c" >/dev/null
equal "and those that it writes or deletes, behind a wrapper" "$(saved "SELECT command FROM processes")" \
    '["parent-0.13.1 a.o a.d flags link.ld gone.s a.c"]'
record --keep-arguments sh -c "$build" >/dev/null
contains "or all of it, if asked" "$(saved "SELECT command FROM processes")" "short a b.c --token=sesame hunter2"

equal "a crash" "$(record "$NEW" crash)" 134
equal "is kept with its signal" "$(saved 'SELECT end_reason, signal FROM processes')" '["crashed",6]'
record --linger 100 sh -c "(sleep .3; exec $NEW open) & exit 0" >/dev/null
equal "an orphan's sudden exit is clean" "$(saved 'SELECT end_reason, exit_code FROM processes')" '["exited",0]'

record "$parent" "$parent $OLD\ short; $NEW short" >/dev/null
equal "children that inherit their parent's sockets" "$(zones parent) $(zones compile)" "[2,2] [200,2]"
equal "one that holds a dead parent's connection open" \
    "$(record --linger 0 "$parent" "sleep 1000 & echo \$!; $(await_welcomes 1); kill -KILL \$PPID")" 137
equal "does not hide its end" "$(saved 'SELECT end_reason, signal FROM processes')" '["connection_lost",9]'
kill "$(<"$SCRATCH/printed")"

TRACY_NO_EXIT=1 spawn "$NEW" short
eventually one_waits
equal "no instrumented process" "$(record sh -c 'sleep .5; exit 3')" 3
contains "gets a message" "$(<"$said")" "no instrumented process was captured"
check "and no file" test ! -e "$file"
check "a stranger is left waiting" one_waits
kill "$PID"
eventually nobody_waits

equal "a file that can no longer be written" "$(TMPDIR=$SCRATCH record sh -c "$NEW short; touch $file")" 125
mv "$SCRATCH"/tracyd-*.tracy "$file"
equal "is written elsewhere" "$(zones compile)" "[100,1]"

equal "no such command" "$(record "$SCRATCH/none")" 127
equal "no command at all" "$(record)" 2
record --linger 0 sh -c "$NEW short; sleep 100 & echo \$!" >/dev/null
contains "a daemon does not hold it up" "$(<"$said")" "still run"
kill "$(<"$SCRATCH/printed")"

equal "past the memory limit" "$(record --memory-limit-mb 40 sh -c "$NEW flood 6000000; $NEW short")" 0
contains "it says so, and lets children go" "$(<"$said")" "memory limit is reached"
equal "and keeps what it had" "$(saved 'SELECT count(*) > 100000 FROM zones')" "[1]"

equal "a protocol that cannot be read" "$(record sh -c "python3 $TESTS_DIR/cli/unknown_client.py; $NEW short")" 0
contains "is told of" "$(<"$said")" "goes on uncaptured"
equal "and holds up nothing" "$(zones compile)" "[100,1]"
recordings() { find "$XDG_STATE_HOME" -name '*.tracyrec'; }
equal "a run whose file was written leaves no recording, unlike the one above that failed" "$(recordings | wc -l)" 1
rm "$(recordings)"

# The command kills one of tracyd's two processes between its two programs.
front="\$(cut -d ' ' -f 4 /proc/\$PPID/stat)"
equal "tracyd is killed" "$(record sh -c "$NEW short; kill -KILL $front; $NEW short")" 137
check "the file is still written" eventually test -e "$file"
equal "with both programs" "$(zones compile)" "[200,2]"
no_recordings() { [[ -z $(recordings) ]]; }
eventually no_recordings
equal "its worker is killed" "$(record sh -c "$NEW short; kill -KILL \$PPID; $NEW short; echo done")" 125
equal "the command runs to its end" "$(<"$SCRATCH/printed")" "done"
equal "the first program is on disk" \
    "$("$TRACYD" query "$(recordings)" --json "SELECT count(*) FROM zones" | jq -c '.rows[0]')" "[100]"

# The key, on a terminal of its own; and the signal, sent to tracyd alone.
for how in key signal; do
    rm -f "$file"
    equal "Ctrl-C as a $how" "$(python3 "$TESTS_DIR/cli/interrupt.py" $how "$TRACYD" record -o "$file" \
        sh -c "$NEW short; $NEW short; $NEW late 100 | $parent 'echo ready; exec sleep 100'; $NEW short")" 130
    equal "still writes the file" "$(zones compile)" "[200,2]"
    check "and leaves no child waiting" nobody_waits
done
finish
