// The traffic of pattern in pattern_test.go, for Open MPI to count. Change both or neither.
// The argument is the last stage to run: 1 for messages, 2 for groups and windows too, and 3
// for the collectives on those groups too.
#include <mpi.h>
#include <stdlib.h>

enum { root = 1, block = 24, room = 1 << 20 };

static MPI_Comm named(const char *name) {
	MPI_Comm comm;
	MPI_Comm_dup(MPI_COMM_WORLD, &comm);
	MPI_Comm_set_name(comm, name);
	return comm;
}

int main(int argc, char **argv) {
	static const int sizes[] = {0, 1, 2, 3, 4, 7, 8, 1023, 1024, 65535, 65536, room};
	char *out = calloc(room, 1), *in = calloc(room, 1);
	int rank, size, stage = atoi(argv[1]);
	MPI_Comm half;

	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &size);

	for (int i = 0; i < (int)(sizeof sizes / sizeof *sizes); i++) {
		int step = i % 3; // 0 is the rank itself
		MPI_Sendrecv(out, sizes[i], MPI_BYTE, (rank + step) % size, i,
			in, room, MPI_BYTE, (rank + size - step) % size, i, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
	}
	if (stage == 1)
		return MPI_Finalize();

	MPI_Comm_split(MPI_COMM_WORLD, rank % 2, -rank, &half);
	MPI_Comm_set_name(half, "half");
	int other = rank < 2 ? 0 : 1;
	MPI_Sendrecv(out, 100 * (rank + 1), MPI_BYTE, other, 0, in, room, MPI_BYTE, other, 0, half, MPI_STATUS_IGNORE);

	MPI_Comm barrier = named("Barrier"), bcast = named("Bcast"), reduce = named("Reduce"),
		all_reduce = named("AllReduce"), gather = named("Gather"), scatter = named("Scatter"),
		all_gather = named("AllGather"), all_to_all = named("AllToAll");
	if (stage == 3) {
		MPI_Bcast(out, 1000, MPI_BYTE, 0, half);
		MPI_Barrier(barrier);
		MPI_Bcast(out, block, MPI_BYTE, root, bcast);
		MPI_Reduce(out, in, block, MPI_UINT8_T, MPI_SUM, root, reduce);
		MPI_Allreduce(out, in, block, MPI_UINT8_T, MPI_SUM, all_reduce);
		MPI_Gather(out, block, MPI_BYTE, in, block, MPI_BYTE, root, gather);
		MPI_Scatter(out, block, MPI_BYTE, in, block, MPI_BYTE, root, scatter);
		MPI_Allgather(out, block, MPI_BYTE, in, block, MPI_BYTE, all_gather);
		MPI_Alltoall(out, block, MPI_BYTE, in, block, MPI_BYTE, all_to_all);
	}

	MPI_Win window;
	void *memory;
	int next = (rank + 1) % size;
	MPI_Win_allocate(4096, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &memory, &window);
	MPI_Win_lock(MPI_LOCK_SHARED, next, 0, window);
	MPI_Put(out, 40, MPI_BYTE, next, 0, 40, MPI_BYTE, window);
	MPI_Get(in, 500, MPI_BYTE, next, 1024, 500, MPI_BYTE, window);
	MPI_Fetch_and_op(out, in + 1024, MPI_UINT64_T, next, 2048, MPI_SUM, window);
	MPI_Compare_and_swap(out, out + 8, in + 2048, MPI_UINT64_T, next, 3072, window);
	MPI_Win_unlock(next, window);
	MPI_Win_free(&window);

	return MPI_Finalize();
}
