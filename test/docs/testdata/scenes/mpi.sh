# MPI's launchers listen on every interface, so they get a network of their own.
apart() { unshare --map-root-user --net sh -c 'ip link set lo up && exec "$@"' sh "$@"; }

need 'a network namespace' apart true
need 'MPICH and Open MPI' type mpiexec.hydra mpirun.openmpi

mpiexec() { apart mpiexec.hydra -hosts 127.0.0.1 -iface lo "$@"; }

mpirun() {
	apart mpirun.openmpi --allow-run-as-root --oversubscribe --mca oob_tcp_if_include lo --mca orte_tmpdir_base "$SPINDLE_JOB_DIR" \
		--mca btl vader,self --mca btl_vader_single_copy_mechanism none "$@"
}
