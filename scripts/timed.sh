#!/usr/bin/env bash
# timed.sh LABEL COMMAND...: runs the command, and then says how long it took.
TIMEFORMAT="== $1: %0R s (CPU: %0U s user, %0S s system)"
time "${@:2}"
