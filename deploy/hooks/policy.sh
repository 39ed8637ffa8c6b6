#!/usr/bin/env bash
# The GitHub Action's step. It runs `keelson policy COMMAND`, whose words come from the variables
# PATHS, RESOURCES and ARGS, one to a line, so that no shell reads them.
set -euo pipefail

if [[ $COMMAND != test && $COMMAND != apply ]]; then
  echo "command must be test or apply, not ${COMMAND@Q}" >&2
  exit 2
fi

words=()
# add PREFIX LINES
add() {
  local line
  while read -r line; do
    line=${line%$'\r'}
    if [[ $line ]]; then words+=("$1$line"); fi
  done <<<"$2"
}
# A misspelt folder would otherwise pass, having checked nothing.
if [[ $COMMAND == test ]]; then words+=(--require-tests); fi
add "" "${ARGS-}"
add --resource= "${RESOURCES-}"
words+=(--)
add "" "$PATHS"
exec keelson policy "$COMMAND" "${words[@]}"
