/* The fan-out loop of package worker, on ZeroMQ's ipc transport.
 * Usage: PROGRAM SOCKET RANK RECEIVERS. Rank 0 publishes. With no arguments it
 * prints the library's version. */
#include "harness.h"
#include <sys/prctl.h>
#include <zmq.h>

enum { DUE_OFFSET = 8, LEAD_IN_NS = 2000000 };

static void *sock;
static struct job job;
static struct payload message;
static uint64_t seq = 1;

static int must(int result, const char *call)
{
	if (result < 0)
		die("%s: %s", call, zmq_strerror(zmq_errno()));
	return result;
}

static void set(int option, int value)
{
	must(zmq_setsockopt(sock, option, &value, sizeof value), "zmq_setsockopt");
}

static void put(void) { must(zmq_send(sock, message.head, job.size, 0), "zmq_send"); }
static long take(void) { return must(zmq_recv(sock, message.head, job.size, 0), "zmq_recv"); }

static void meet(void)
{
	dprintf(control, "meet\n");
	hear();
}

static void send_paced(long ticks)
{
	prctl(PR_SET_TIMERSLACK, 1); /* as host.Nap does */
	int64_t due = now_ns() + LEAD_IN_NS;
	for (long i = 0; i < ticks; i++, due += job.interval_ns) {
		for (int64_t left; (left = due - now_ns()) > 0;)
			if (!job.spin)
				nanosleep(&(struct timespec){left / 1000000000, left % 1000000000}, NULL);
		stamp(&message, seq++);
		put64(message.head + DUE_OFFSET, due);
		put();
	}
}

static void publish(void *context, const char *endpoint, int receivers)
{
	sock = zmq_socket(context, ZMQ_XPUB);
	set(ZMQ_SNDHWM, 0);       /* drop nothing */
	set(ZMQ_XPUB_VERBOSE, 1); /* report every subscriber */
	must(zmq_bind(sock, endpoint), "zmq_bind");
	meet();
	while (receivers-- > 0)
		take();
	for (long i = 0; i < checked_messages(job.size); i++) {
		fill(&message, i);
		put();
	}
	send_paced(job.ticks / 8 + 1);
	ready();
	send_paced(job.ticks);
	dprintf(control, "result\n");
}

static void receive_paced(int64_t *delays, long ticks)
{
	for (long i = 0; i < ticks; i++) {
		long received = take();
		delays[i] = now_ns() - (int64_t)get64(message.head + DUE_OFFSET);
		check(&message, received, seq++);
	}
}

static int ascending(const void *a, const void *b)
{
	int64_t x = *(const int64_t *)a, y = *(const int64_t *)b;
	return (x > y) - (x < y);
}

static long long percentile(const int64_t *sorted, long n, long percent)
{
	return sorted[(n * percent + 99) / 100 - 1];
}

static void subscribe(void *context, const char *endpoint)
{
	int64_t *delays = allocate(job.ticks * sizeof *delays);
	sock = zmq_socket(context, ZMQ_SUB);
	set(ZMQ_RCVHWM, 0);
	must(zmq_setsockopt(sock, ZMQ_SUBSCRIBE, "", 0), "zmq_setsockopt");
	meet();
	must(zmq_connect(sock, endpoint), "zmq_connect");
	for (long i = 0; i < checked_messages(job.size); i++)
		verify(&message, take(), i);
	receive_paced(delays, job.ticks / 8 + 1);
	ready();
	receive_paced(delays, job.ticks);
	qsort(delays, job.ticks, sizeof *delays, ascending);
	dprintf(control, "result p50_ns=%lld p99_ns=%lld\n",
		percentile(delays, job.ticks, 50), percentile(delays, job.ticks, 99));
	free(delays);
}

int main(int argc, char **argv)
{
	char endpoint[256];
	if (argc == 1) {
		int major, minor, patch;
		zmq_version(&major, &minor, &patch);
		printf("%d.%d.%d\n", major, minor, patch);
		return 0;
	}
	if (argc != 4)
		die("usage: %s SOCKET RANK RECEIVERS", argv[0]);
	int rank = atoi(argv[2]);
	join_crew(argv[1]);
	dprintf(control, "hello %d\n", rank);
	if (!next_job(&job))
		return 0;

	void *context = zmq_ctx_new();
	snprintf(endpoint, sizeof endpoint, "ipc://%s.zmq", argv[1]);
	message = new_payload(job.size);
	if (rank == 0)
		publish(context, endpoint, atoi(argv[3]));
	else
		subscribe(context, endpoint);
	hear();
	set(ZMQ_LINGER, 0);
	zmq_close(sock);
	zmq_ctx_term(context);
	return 0;
}
