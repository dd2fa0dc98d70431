package job

import (
	"fmt"
	"strconv"
)

const (
	slurmJob   = "SLURM_JOB_ID"
	slurmStep  = "SLURM_STEP_ID"
	slurmRank  = "SLURM_PROCID"
	slurmSize  = "SLURM_STEP_NUM_TASKS"
	slurmHosts = "SLURM_STEP_NUM_NODES"
	// slurmTerminal is set by srun --pty, which runs a shell.
	slurmTerminal = "SLURM_PTY_PORT"

	// lastSlurmStep is below the numbers of the batch, extern and interactive steps.
	lastSlurmStep = 0xfffffff0
)

// underSrun is for an srun that offers no PMI. A batch script has a rank and a
// number of tasks too, but runs once: only a step of srun's is a job.
func underSrun() (starter, error) {
	step, err := strconv.ParseUint(getenv(slurmStep), 10, 32)
	if err != nil || step > lastSlurmStep || getenv(slurmRank) == "" || getenv(slurmTerminal) != "" {
		return nil, nil
	}
	p, err := parsePlace(getenv, slurmRank, slurmSize)
	if err != nil {
		return nil, fmt.Errorf("under srun: %w", err)
	}
	launch := getenv(slurmJob) + "." + getenv(slurmStep)
	s, err := newRooted(identity{name: p.in(firstJobOf(launch)), scope: launch}, p.size, getenv(rootVariable), getenv(slurmHosts) == "1")
	if err != nil {
		return nil, fmt.Errorf("under srun without --mpi=pmi2: %w", err)
	}
	return s, nil
}
