#!/usr/bin/env bash
# pre-commit-apply.sh POLICY... [FLAG...] -- FILE...: pre-commit puts the changed files last, and
# `keelson policy apply` wants a flag before each.
set -euo pipefail

words=()
while (($#)) && [[ $1 != -- ]]; do
  words+=("$1")
  shift
done
if (($# == 0)); then
  echo "the hook's args must name the policies and end with --, as in: args: [policies/, --]" >&2
  exit 2
fi
shift
exec keelson policy apply "${words[@]}" "${@/#/--resource=}"
