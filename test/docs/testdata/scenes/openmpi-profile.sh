# An MPI program to record, and profiles of ours.
. "$SCENES/mpi.sh"
need "Open MPI's headers" mpicc.openmpi -o program -x c - <<'END'
#include <mpi.h>
int main(void) {
	MPI_Init(0, 0);
	MPI_Barrier(MPI_COMM_WORLD);
	return MPI_Finalize();
}
END
SPINDLE_PROFILE=heat spindle run -n 4 ./heat --steps 5
