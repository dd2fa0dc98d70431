// Package job lets the copies of one program find each other by rank.
//
// [Join] finds out how the process was started: by spindle run, by MPICH's
// mpiexec, Slurm's srun or Open MPI's mpirun, from plain variables, or alone. It
// returns the process's [Name], its node and its groups.
//
// A job's connections are made on demand, and admit only nodes that have the job's
// key. A job on one host listens where no other host can reach it. A message for
// one epoch of a process never reaches another.
package job
