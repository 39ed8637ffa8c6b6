#!/usr/bin/env bash
# fuzz.sh FUZZER CPU_SECONDS [TARGET...]: fuzzes each target, or all. Run it with `make fuzz`.
# What a run learns stays beside the fuzzer, and the next one goes on from there.
set -euo pipefail
cd "$(dirname "$0")/.."

fuzzer=$1
export KEELSON_FUZZ_SECONDS=$2
targets=("${@:3}")
((${#targets[@]})) || mapfile -t targets < <(basename -s .yaml tests/fuzz/inputs/*.yaml)

failed=0
for target in "${targets[@]}"; do
  folder=$(dirname "$fuzzer")/runs/$target
  mkdir -p "$folder/corpus"
  # libFuzzer cuts seeds to this size, and these hold whole certificates and proofs.
  [[ $target =~ ^(bundle|layer|trust)$ ]] && size=4096 || size=2048
  if KEELSON_FUZZ_TARGET=$target KEELSON_FUZZ_FOLDER=$folder "$fuzzer" -max_len="$size" \
    -timeout=120 -print_final_stats=1 -dict="$folder/dictionary" -artifact_prefix="$folder/" \
    "$folder/corpus" >"$folder/log" 2>&1; then
    inputs=$(sed -n 's/^stat::number_of_executed_units: *//p' "$folder/log")
    edges=$(sed -n 's/.* cov: \([0-9]*\) .*/\1/p' "$folder/log" | tail -n 1)
    echo "$target: nothing found in $KEELSON_FUZZ_SECONDS CPU-s, $inputs inputs, $edges edges"
  else
    echo "$target: FAILED; $folder/log has the rest"
    grep -aE -m 4 'broken invariant|runtime error|SUMMARY|^Base64|written to' "$folder/log" || true
    failed=1
  fi
done
exit "$failed"
