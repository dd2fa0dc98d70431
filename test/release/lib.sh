# shellcheck shell=bash
# What the checks in this folder share. Each starts in the repository's root.
set -euo pipefail
cd "$(dirname "$0")/../.."
unset "${!SPINDLE_@}"

step() { printf -- '-- %s (at %d s)\n' "$1" "$SECONDS"; }
fail() { echo "$0: $*" >&2; exit 1; }

# prints PATTERN COMMAND...: the command succeeds, and a line of its output matches.
prints() {
  local out
  out=$(timeout 120 "${@:2}") || fail "${*:2} failed: $out"
  grep -Eq -- "$1" <<<"$out" || fail "${*:2} printed nothing like /$1/: $out"
}

# works BINARY VERSION: it is that version of the command, and measures between two processes.
works() {
  prints "^spindle $2 " "$1" version
  for plugin in shm tcp; do
    prints "\"plugin\":\"$plugin\".*\"p50_ns\":[1-9]" "$1" bench latency --plugin $plugin --size 8 --duration 20ms --json
  done
}
