/* The loops of group.go in package worker. This is a part of mpi.c. */

static double *values;
static long value_count;

static void barriers(long n)
{
	for (; n > 0; n--)
		MPI_Barrier(MPI_COMM_WORLD);
}

static void check_barrier(void)
{
	if (rank == ranks - 1)
		usleep(1000);
	int64_t entered = now_ns();
	barriers(1);
	int64_t left = now_ns();
	MPI_Allreduce(MPI_IN_PLACE, &entered, 1, MPI_INT64_T, MPI_MAX, MPI_COMM_WORLD);
	if (left < entered)
		die("rank %d left a barrier before another had entered it", rank);
}

static void broadcasts(long n)
{
	for (int rotate = is("bcast"); n > 0; n--, seq++) {
		int root = rotate ? seq % ranks : 0;
		if (rank == root)
			stamp(in, seq);
		MPI_Bcast(in->head, job.size, MPI_BYTE, root, MPI_COMM_WORLD);
		check(in, job.size, seq);
	}
}

static void check_broadcast(void)
{
	for (int root = 0; root < ranks; root += ranks - 1) {
		if (rank == root)
			fill(in, root);
		MPI_Bcast(in->head, job.size, MPI_BYTE, root, MPI_COMM_WORLD);
		verify(in, job.size, root);
	}
}

/* The sum of base + rank over all ranks. */
static inline double total(uint64_t base)
{
	return (double)(base * ranks + ranks * (ranks - 1) / 2);
}

static void all_reduces(long n)
{
	for (; n > 0; n--, seq++) {
		values[0] = values[value_count - 1] = (double)(seq + rank);
		MPI_Allreduce(MPI_IN_PLACE, values, value_count, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
		if (values[0] != total(seq) || values[value_count - 1] != total(seq))
			die("all-reduce %llu is wrong", (unsigned long long)seq);
	}
}

static void check_all_reduce(void)
{
	for (long i = 0; i < value_count; i++)
		values[i] = (double)(i + rank);
	MPI_Allreduce(MPI_IN_PLACE, values, value_count, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
	for (long i = 0; i < value_count; i++) {
		if (values[i] != total(i))
			die("element %ld of the checked all-reduce is wrong", i);
		values[i] = 0;
	}
}

/* Returns 0 if the job is no collective. */
static int do_collective_job(void)
{
	seq = 1;
	if (is("barrier")) {
		check_barrier();
		run(barriers, 1);
	} else if (is("bcast") || is("bcast-stream")) {
		*in = new_payload(job.size);
		check_broadcast();
		run(broadcasts, 1);
		free(in->head);
	} else if (is("allreduce")) {
		value_count = (job.size + 7) / 8;
		values = allocate(8 * value_count);
		check_all_reduce();
		run(all_reduces, 1);
		free(values);
	} else {
		return 0;
	}
	return 1;
}
