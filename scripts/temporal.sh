#!/usr/bin/env bash
# A throwaway Temporal server for tests, on loopback.
#   export KEELSON_TEST_TEMPORAL=$(scripts/temporal.sh start /tmp/keelson-temporal 17233)
# `stop` keeps the data, so a later `start` finds it again. `restart` is a crash, with recovery.
set -euo pipefail

fail() { echo "$1" >&2; exit 2; }
usage='Usage: temporal.sh start|restart <dir> <port>, or temporal.sh stop <dir>'

[ $# -ge 2 ] || fail "$usage"
action=$1 dir=$(realpath -m "$2") port=${3:-}

# A process id may have been given out again, so it counts only while it names this folder.
running() {
  [ -f "$dir/pid" ] && [[ $(ps -ww -o args= -p "$(cat "$dir/pid")") == *"$dir/temporal.db"* ]]
}
answers() {
  temporal operator namespace describe --namespace default --address "$(cat "$dir/address")" \
    --disable-config-env --disable-config-file --command-timeout 2s >/dev/null 2>&1
}

start() {
  command -v temporal >/dev/null || fail "temporal is not on PATH. Install Temporal's command line, such as conda-forge's temporalio-cli."
  if ! running; then
    [ -f "$dir/address" ] || [ -z "$(ls -A "$dir" 2>/dev/null)" ] || fail "$dir holds other files. Give a new or empty folder."
    mkdir -p "$dir"
    echo "127.0.0.1:$port" >"$dir/address"
    # It shares the cores with the tests, so it trades memory for less garbage collection.
    GOGC=${GOGC:-400} nohup temporal server start-dev --headless --ip 127.0.0.1 --port "$port" --db-filename "$dir/temporal.db" \
      --sqlite-pragma journal_mode=WAL >>"$dir/log" 2>&1 </dev/null &
    echo $! >"$dir/pid"
  fi
  for _ in $(seq 300); do
    sleep 0.2
    running || break
    if answers; then cat "$dir/address"; return; fi
  done
  tail -n 5 "$dir/log" >&2
  exit 1
}
stop() {
  if running; then kill "-$1" "$(cat "$dir/pid")"; fi
  while running; do sleep 0.1; done
}

[[ $action = stop || $port =~ ^[0-9]+$ ]] || fail "$usage"
case $action in
  start) start ;;
  stop) stop TERM ;;
  restart) stop KILL; start ;;
  *) fail "$usage" ;;
esac
