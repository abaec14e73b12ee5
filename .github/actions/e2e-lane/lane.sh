#!/usr/bin/env bash
# Written by `e2e-harness lanes generate`. Change the lanes and run that again.
# The commands of a lane's steps. Every value comes in a variable, so none is read as shell.
set -euo pipefail

# From a runner on the Windows side, start again inside WSL. Only what WSLENV names goes along.
if [ "${E2E_THROUGH_WSL:-}" = 1 ]; then
  exec wsl.exe --exec bash --login .github/actions/e2e-lane/lane.sh "$@"
fi

venv=${RUNNER_TEMP:-$HOME}/e2e-venv
if [ "$1" = install ]; then
  rm -rf "$venv"
  uv venv --python "$E2E_PYTHON" "$venv"
fi
for activate in "$venv/bin/activate" "$venv/Scripts/activate"; do
  # shellcheck disable=SC1090
  if [ -f "$activate" ]; then source "$activate"; fi
done

case $1 in
  install) exec bash -euo pipefail -c "$E2E_INSTALL" ;;
  setup) exec bash -euo pipefail -c "$E2E_SETUP" ;;
  harness) exec e2e-harness "${@:2}" ;;
  run)
    # Git for Windows would otherwise take a name with a slash for a path, and rewrite it.
    MSYS2_ARG_CONV_EXCL='--name=' exec e2e-harness run --lanes="$E2E_LANES" --lane="$E2E_LANE" \
      --out=e2e-results ${E2E_SDK:+"--sdk=$E2E_SDK"} ${E2E_SCENARIO:+"--name=$E2E_SCENARIO"}
    ;;
  report)
    expected=()
    while read -r result column; do
      if [ -n "$column" ] && [ "$result" != skipped ]; then expected+=("--expect=$column"); fi
    done <<< "$E2E_COLUMNS"
    exec e2e-harness report e2e-downloads --out=e2e-report "${expected[@]}"
    ;;
  *) echo "lane.sh: unknown step $1" >&2; exit 2 ;;
esac
