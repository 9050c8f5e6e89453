#!/bin/sh
# Does one job: the document is on standard input, and the result goes to standard output.
set -eu

job=$(tr -d ' \t\r\n')
shelf() { printf '%s\n' "$job" | sed -n "s/.*\"$1\":\"\([A-F][0-9]*\)\".*/\1/p"; }
from=$(shelf from)
to=$(shelf to)

if [ -z "$from" ] || [ -z "$to" ] || [ "$from" = "$to" ]; then
	echo "a move needs two different shelves" >&2
	exit 1
fi

# A real worker drives the robot here.
printf '{"moved":"%s to %s"}\n' "$from" "$to"
