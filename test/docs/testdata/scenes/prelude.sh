# This comes before each script. It does what a reader would do by hand: it gives a server
# a terminal of its own, and waits until the server is ready.
set -e -o pipefail
exec 2>&1

# Whatever still runs is asked to end, and waited for.
trap 'kill $(jobs -p) 2>/dev/null || true; wait' EXIT

# need WHAT COMMAND... skips the block unless the command succeeds.
need() {
	"${@:2}" >/dev/null 2>&1 || { echo "it needs $1"; exit 77; }
}

# usable PLUGIN
usable() {
	command spindle info --json | grep "\"name\":\"$1\",\"usable\":true"
}

# await COMMAND... repeats the command until it succeeds, while the latest background job runs.
await() {
	until "$@" >/dev/null 2>&1; do
		kill -0 $! 2>/dev/null || return
		sleep 0.02
	done
}

# serve TEXT ARGS... starts spindle in the background, and returns once it has logged the text.
serve() {
	log=$(mktemp "$SPINDLE_JOB_DIR/log.XXXXXX")
	(exec spindle "${@:2}" 2>"$log") &
	await grep "$1" "$log" || { cat "$log" >&2; return 1; }
}

# live starts a job whose program is called heat, and which runs until it is ended.
live() {
	mkdir live
	cp deadlock live/heat
	(exec spindle run --id-file job.id -n 3 live/heat) &
	await deadlocked
}

deadlocked() { command spindle ps | grep DEADLOCK; }

# cpus prints the first and the last that this process may use.
cpus() { awk '/^Cpus_allowed_list/ { n = split($2, cpu, /[-,]/); print cpu[1] "," cpu[n] }' /proc/self/status; }

# spindle moves port 7000 of any host to a free one on loopback, takes CPUs that this
# process may use, and shortens measurements.
spindle() {
	local arg previous args=()
	for arg; do
		case "$previous $arg" in
		"--listen "*:7000) arg=127.0.0.1:0 ;;
		"--dial "*:7000) arg=$(sed -n 's/.*listening on //p' "$log") ;;
		"--cpus 0,1") arg=$(cpus) ;;
		esac
		args+=("$arg")
		previous=$arg
	done
	case "$*" in
	*--listen*) serve 'listening on' "${args[@]}" ;;
	view*)
		serve 'open http://' "${args[@]}"
		kill $!
		wait $!
		;;
	bench*) command spindle "${args[@]}" --duration 1ms ;;
	*) command spindle "${args[@]}" ;;
	esac
}

# Of the go commands only "go run ./cmd/spindle" gets here.
go() { (cd "$ROOT" && spindle "${@:3}"); }
