/* What the C programs share: the control socket (see package crew), the clock,
 * and payloads that are stamped and checked exactly as in package worker. */
#define _GNU_SOURCE
#include <endian.h>
#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <time.h>
#include <unistd.h>

__attribute__((noreturn, cold, format(printf, 1, 2)))
static void die(const char *format, ...)
{
	va_list args;
	va_start(args, format);
	vfprintf(stderr, format, args);
	va_end(args);
	fputc('\n', stderr);
	_exit(1);
}

static int64_t now_ns(void)
{
	struct timespec t;
	clock_gettime(CLOCK_MONOTONIC, &t);
	return t.tv_sec * INT64_C(1000000000) + t.tv_nsec;
}

static void *allocate(size_t size)
{
	void *p;
	if (posix_memalign(&p, 4096, size) != 0)
		die("cannot allocate %zu bytes", size);
	return memset(p, 0, size);
}

static int control;
static FILE *control_in;

/* A launcher stands between the driver and an MPI rank, so no parent-death
 * signal reaches the rank. This thread sleeps until the driver is gone. */
static void *watch_driver(void *unused)
{
	struct pollfd p = {.fd = control, .events = POLLRDHUP};
	while (poll(&p, 1, -1) < 0 && errno == EINTR)
		;
	_exit(1);
	return unused;
}

static void join_crew(const char *path)
{
	struct sockaddr_un address = {.sun_family = AF_UNIX};
	pthread_t watcher;
	snprintf(address.sun_path, sizeof address.sun_path, "%s", path);
	control = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	if (control < 0 || connect(control, (struct sockaddr *)&address, sizeof address) != 0)
		die("connect %s: %s", path, strerror(errno));
	control_in = fdopen(control, "r");
	if (!control_in || pthread_create(&watcher, NULL, watch_driver, NULL) != 0)
		die("cannot watch the control socket");
}

/* The line is valid until the next call. */
static const char *hear(void)
{
	static char line[1024];
	if (!fgets(line, sizeof line, control_in))
		die("the driver is gone");
	return line;
}

static void ready(void)
{
	dprintf(control, "ready\n");
	hear();
}

struct job {
	char work[16];
	long size, duration_ns, window, depth, ticks, interval_ns, spin;
};

/* Returns 0 when told to quit. */
static int next_job(struct job *j)
{
	const char *line = hear();
	if (strcmp(line, "quit\n") == 0)
		return 0;
	if (sscanf(line, "%15s %ld %ld %ld %ld %ld %ld %ld", j->work, &j->size, &j->duration_ns,
		   &j->window, &j->depth, &j->ticks, &j->interval_ns, &j->spin) != 8)
		die("bad job: %s", line);
	return 1;
}

struct payload {
	unsigned char *head, *tail;
	uint64_t mask;
	long size;
};

static struct payload new_payload(long size)
{
	struct payload p = {.head = allocate(size < 4096 ? 4096 : size), .mask = UINT64_MAX, .size = size};
	p.tail = size < 16 ? p.head : p.head + size - 8;
	if (size < 8)
		p.mask = (UINT64_C(1) << 8 * size) - 1;
	return p;
}

static inline void put64(unsigned char *at, uint64_t v)
{
	v = htole64(v);
	memcpy(at, &v, 8);
}

static inline uint64_t get64(const unsigned char *at)
{
	uint64_t v;
	memcpy(&v, at, 8);
	return le64toh(v);
}

static inline void stamp(const struct payload *p, uint64_t seq)
{
	put64(p->head, seq);
	put64(p->tail, seq);
}

static inline void check(const struct payload *p, long received, uint64_t seq)
{
	if (received != p->size || (((get64(p->head) ^ seq) | (get64(p->tail) ^ seq)) & p->mask))
		die("message %llu is wrong (%ld of %ld bytes)", (unsigned long long)seq, received, p->size);
}

static inline uint64_t pattern(uint64_t seed, long offset)
{
	uint64_t x = ((seed << 32) + (uint64_t)offset + 1) * UINT64_C(0x9e3779b97f4a7c15);
	return x ^ x >> 32;
}

static void fill(const struct payload *p, uint64_t seed)
{
	long i = 0;
	for (; i + 8 <= p->size; i += 8)
		put64(p->head + i, pattern(seed, i));
	for (; i < p->size; i++)
		p->head[i] = (unsigned char)pattern(seed, i);
}

static void verify(const struct payload *p, long received, uint64_t seed)
{
	long i = 0;
	while (i + 8 <= p->size && get64(p->head + i) == pattern(seed, i))
		i += 8;
	if (i + 8 > p->size)
		while (i < p->size && p->head[i] == (unsigned char)pattern(seed, i))
			i++;
	if (received != p->size || i < p->size)
		die("checked message %llu is wrong near byte %ld (%ld of %ld bytes)",
		    (unsigned long long)seed, i, received, p->size);
}

/* The number of messages in the untimed pass that checks every byte. */
static long checked_messages(long size)
{
	long n = (4 << 20) / size;
	return n < 1 ? 1 : n > 64 ? 64 : n;
}
