# The reader types the next command only once the job has started, and the id is that job's.
ln -s deadlock server
spindle() {
	case "$*" in
	"run "*) exec spindle "$@" ;;
	"kill --list") await test -s job.id && command spindle "$@" ;;
	*) command spindle "${@/\[4711,2\]/$(cat job.id)}" ;;
	esac
}
