# A server on a socket file. Only root may give that to a group which it is not in.
./server() {
	[ "$(id -u)" = 0 ] || SPINDLE_SOCKET_GROUP=$(id -g)
	spindle pipe --listen "unix:$SPINDLE_JOB_DIR/server"
	find "$SPINDLE_JOB_DIR/server" -group "$SPINDLE_SOCKET_GROUP" -perm "$SPINDLE_SOCKET_MODE" | grep server
}
