#!/usr/bin/env bash
# A throwaway PostgreSQL cluster for tests, on loopback and without passwords.
#   export KEELSON_TEST_POSTGRES=$(scripts/postgres.sh start /tmp/keelson-pg 15432)
# `stop` keeps the data, so a later `start` finds it again. `restart` is a crash, with recovery.
set -euo pipefail

fail() { echo "$1" >&2; exit 2; }
usage='Usage: postgres.sh start|restart <dir> <port>, or postgres.sh stop <dir>'

[ $# -ge 2 ] || fail "$usage"
action=$1 dir=$(realpath -m "$2") port=${3:-}
bin=$(printf '%s\n' /usr/lib/postgresql/*/bin | sort -V | tail -n 1)
[ -x "$bin/pg_ctl" ] || fail 'PostgreSQL is not installed. Run: apt-get install postgresql'

# PostgreSQL refuses to run as root.
as_owner() {
  if [ "$(id -u)" = 0 ]; then (cd / && runuser -u postgres -- "$@"); else "$@"; fi
}
control() { as_owner "$bin/pg_ctl" --pgdata "$dir/data" --silent --wait "$@"; }
running() { control status >/dev/null 2>&1; }

start() {
  if [ ! -f "$dir/data/PG_VERSION" ]; then
    [ -z "$(ls -A "$dir" 2>/dev/null)" ] || fail "$dir holds other files. Give a new or empty folder."
    mkdir -p "$dir"
    if [ "$(id -u)" = 0 ]; then chown postgres "$dir"; fi
    as_owner "$bin/initdb" --pgdata "$dir/data" --username postgres --auth trust \
      --encoding UTF8 --locale C --no-sync >/dev/null
  fi
  running || control start --log "$dir/log" \
    --options "-p $port -c listen_addresses=127.0.0.1 -c unix_socket_directories=''" >&2 </dev/null ||
    { tail -n 5 "$dir/log" >&2; exit 1; }
  echo "postgres://postgres@127.0.0.1:$(sed -n 4p "$dir/data/postmaster.pid")/postgres"
}
stop() { if running; then control stop --mode "$1"; fi; }

[[ $action = stop || $port =~ ^[0-9]+$ ]] || fail "$usage"
case $action in
  start) start ;;
  stop) stop fast ;;
  restart) stop immediate; start ;;
  *) fail "$usage" ;;
esac
