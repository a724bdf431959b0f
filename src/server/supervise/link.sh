#!/bin/sh
# usage: link.sh PROGRAM LINK_COMMAND...
# Links the program, then copies its symbol table into a section that `strip` leaves alone, so that
# the crash report of a stripped binary still names functions (see symbols.c).
set -e
program=$1
shift
"$@"

names=$program.names
objcopy=${OBJCOPY:-objcopy}
{ $objcopy --only-keep-debug "$program" "$names" && $objcopy --strip-debug "$names" &&
    $objcopy --add-section .function_names="$names" "$program"; } ||
    echo "warning: once $program is stripped, its crash reports will lack function names" >&2
rm -f "$names"
