# ps.sh RANKS TEXT [RANK] runs the deadlock example, stops RANK once the others wait,
# and prints the first report of spindle ps that matches TEXT.
spindle run --id-file job.id --grace 0s -n "$1" sh -c 'echo $$ > pid.$SPINDLE_JOB_RANK; exec ./deadlock' &
launcher=$!
trap 'kill $launcher; wait' EXIT

await() {
	for _ in $(seq 600); do
		[ -s job.id ] && spindle ps "$(cat job.id)" > report 2>&1
		grep -qs "$1" report && return
		sleep 0.05
	done
}

if [ -n "$3" ]; then
	await DEADLOCK
	kill -STOP "$(cat "pid.$3")"
fi
await "$2"
cat report
