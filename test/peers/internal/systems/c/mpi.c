/* The loops of package worker, on MPI. Usage: PROGRAM SOCKET CPU...
 * Rank 0 leads: it announces each leg, and times it. */
#include "harness.h"
#include <mpi.h>
#include <sched.h>

/* The matching loops use the tags from TAG_DATA up. */
enum { TAG_CONTROL, TAG_CHECK, TAG_DATA };
enum { END_OF_PHASE = -1, MAX_WINDOW = 64 };

static int rank, ranks, leader, other;
static struct job job;
static struct payload out[MAX_WINDOW], in[MAX_WINDOW];
static uint64_t seq;
static int64_t untimed_ns;

static inline void put(const struct payload *p, int tag)
{
	MPI_Send(p->head, p->size, MPI_BYTE, other, tag, MPI_COMM_WORLD);
}

/* The timed loops do not ask for the length: that is a further call in MPI, and
 * the stamp at the tail shows a short message anyway. */
static inline void take(const struct payload *p, int tag)
{
	MPI_Recv(p->head, p->size, MPI_BYTE, other, tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

/* The leader tells and awaits every other rank; those, the leader. */
static void tell(int64_t word)
{
	for (int peer = leader; peer < (leader ? ranks : 1); peer++)
		MPI_Send(&word, 1, MPI_INT64_T, peer, TAG_CONTROL, MPI_COMM_WORLD);
}

static int64_t await(void)
{
	int64_t word = 0;
	for (int peer = leader; peer < (leader ? ranks : 1); peer++)
		MPI_Recv(&word, 1, MPI_INT64_T, peer, TAG_CONTROL, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
	return word;
}

static void check_every_byte(int sending)
{
	for (long i = 0; i < checked_messages(job.size); i++) {
		MPI_Status status;
		int received;
		if (sending) {
			fill(out, i);
			put(out, TAG_CHECK);
			continue;
		}
		MPI_Recv(in->head, job.size, MPI_BYTE, other, TAG_CHECK, MPI_COMM_WORLD, &status);
		MPI_Get_count(&status, MPI_BYTE, &received);
		verify(in, received, i);
	}
}

static void bounce(long n, const struct payload *from, const struct payload *to)
{
	for (; n > 0; n--, seq += 2) {
		if (leader) {
			stamp(from, seq);
			put(from, TAG_DATA);
			take(to, TAG_DATA);
			check(to, job.size, seq + 1);
		} else {
			take(to, TAG_DATA);
			check(to, job.size, seq);
			stamp(from, seq + 1);
			put(from, TAG_DATA);
		}
	}
}

static void pingpong(long n) { bounce(n, out, in); }
static void echo(long n) { bounce(n, in, in); }

static void stream(long n)
{
	for (; n > 0; n--, seq++) {
		if (leader) {
			stamp(out, seq);
			put(out, TAG_DATA);
		} else {
			take(in, TAG_DATA);
			check(in, job.size, seq);
		}
	}
}

/* Keeps job.window requests in flight, each with a buffer of its own. */
static void stream_windowed(long n)
{
	MPI_Request requests[MAX_WINDOW];
	for (long i = 0, slot = 0; i < n + job.window; i++, slot = slot + 1 < job.window ? slot + 1 : 0) {
		if (i >= job.window) {
			MPI_Wait(&requests[slot], MPI_STATUS_IGNORE);
			if (!leader)
				check(&in[slot], job.size, seq + i - job.window);
		}
		if (i < n && leader) {
			stamp(&out[slot], seq + i);
			MPI_Isend(out[slot].head, job.size, MPI_BYTE, other, TAG_DATA, MPI_COMM_WORLD, &requests[slot]);
		} else if (i < n) {
			MPI_Irecv(in[slot].head, job.size, MPI_BYTE, other, TAG_DATA, MPI_COMM_WORLD, &requests[slot]);
		}
	}
	seq += n;
}

static MPI_Request *posts;
static unsigned char *words;

static void posted(long n)
{
	for (; n > 0; n--, seq += job.depth) {
		if (!leader) {
			await();
			for (long i = job.depth - 1; i >= 0; i--) {
				stamp(out, seq + i);
				put(out, TAG_DATA + i);
			}
			continue;
		}
		int64_t start = now_ns();
		for (long i = 0; i < job.depth; i++)
			MPI_Irecv(words + 8 * i, 8, MPI_BYTE, other, TAG_DATA + i, MPI_COMM_WORLD, &posts[i]);
		untimed_ns += now_ns() - start;
		tell(0);
		for (long i = job.depth - 1; i >= 0; i--) {
			MPI_Wait(&posts[i], MPI_STATUS_IGNORE);
			if (get64(words + 8 * i) != seq + i)
				die("posted receive %ld got the wrong message", i);
		}
	}
}

static void unexpected(long n)
{
	for (; n > 0; n--, seq += job.depth) {
		if (!leader) {
			await();
			for (long i = 0; i < job.depth; i++) {
				stamp(out, seq + i);
				put(out, TAG_DATA + i);
			}
			tell(0);
			continue;
		}
		int64_t start = now_ns();
		tell(0);
		await();
		untimed_ns += now_ns() - start;
		for (long i = job.depth - 1; i >= 0; i--) {
			take(in, TAG_DATA + i);
			check(in, job.size, seq + i);
		}
	}
}

typedef void leg_fn(long n);

/* Runs legs until span_ns has passed. *n is the length of the next leg. */
static int64_t lead_phase(leg_fn *leg, int64_t span_ns, long *n, long *steps)
{
	int64_t start = now_ns(), elapsed = 0;
	untimed_ns = *steps = 0;
	while (elapsed < span_ns) {
		tell(*n);
		leg(*n);
		await();
		int64_t took = now_ns() - start - elapsed;
		elapsed += took;
		*steps += *n;
		double fits = (double)*n * (job.duration_ns / 8) / (took + 1);
		*n = fits < 1 ? 1 : fits > 8.0 * *n ? 8 * *n : (long)fits;
	}
	tell(END_OF_PHASE);
	return elapsed - untimed_ns;
}

static void follow_phase(leg_fn *leg)
{
	for (int64_t n; (n = await()) != END_OF_PHASE; tell(0))
		leg(n);
}

static void run(leg_fn *leg, long messages_per_step)
{
	long n = 1, steps;
	if (!leader) {
		follow_phase(leg);
		ready();
		follow_phase(leg);
		dprintf(control, "result\n");
		return;
	}
	lead_phase(leg, job.duration_ns / 8, &n, &steps);
	ready();
	tell(0); /* an empty leg: the follower is awake before the clock starts */
	await();
	int64_t ns = lead_phase(leg, job.duration_ns, &n, &steps);
	dprintf(control, "result messages=%ld ns=%lld\n", steps * messages_per_step, (long long)ns);
}

static int is(const char *work) { return strcmp(job.work, work) == 0; }

#include "collectives.h"

static void do_pair_job(void)
{
	long buffers = job.window > 0 ? job.window : 1;
	if (buffers > MAX_WINDOW)
		die("window %ld: at most %d", job.window, MAX_WINDOW);
	for (long i = 0; i < buffers; i++) {
		out[i] = new_payload(job.size);
		in[i] = new_payload(job.size);
	}
	posts = allocate((job.depth + 1) * sizeof *posts);
	words = allocate((job.depth + 1) * 8);
	seq = 1;

	check_every_byte(leader);
	if (!is("stream"))
		check_every_byte(!leader);
	if (is("pingpong"))
		run(pingpong, 2);
	else if (is("echo"))
		run(echo, 2);
	else if (is("stream"))
		run(job.window > 0 ? stream_windowed : stream, 1);
	else if (is("posted"))
		run(posted, job.depth);
	else if (is("unexpected"))
		run(unexpected, job.depth);
	else
		die("unknown work %s", job.work);

	for (long i = 0; i < buffers; i++) {
		free(out[i].head);
		free(in[i].head);
	}
	free(posts);
	free(words);
}

int main(int argc, char **argv)
{
	cpu_set_t cpus;
	if (argc < 3)
		die("usage: %s SOCKET CPU...", argv[0]);
	/* Before any thread starts, so that the whole process is confined. */
	CPU_ZERO(&cpus);
	for (int i = 2; i < argc; i++)
		CPU_SET(atoi(argv[i]), &cpus);
	if (sched_setaffinity(0, sizeof cpus, &cpus) != 0)
		die("pin to CPU %s: %s", argv[2], strerror(errno));
	join_crew(argv[1]);

	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &ranks);
	leader = rank == 0;
	other = 1 - rank;
	dprintf(control, "hello %d\n", rank);
	while (next_job(&job))
		if (!do_collective_job())
			do_pair_job();
	MPI_Finalize();
	return 0;
}
