package job

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"

	"golang.org/x/sys/unix"
)

const (
	ompiRank      = "OMPI_COMM_WORLD_RANK"
	ompiSize      = "OMPI_COMM_WORLD_SIZE"
	ompiLocalSize = "OMPI_COMM_WORLD_LOCAL_SIZE"
	// ompiNamespace names the job. Up to Open MPI 4 it is the job's ID.
	ompiNamespace = "PMIX_NAMESPACE"
	// ompiFolder is the launch's own on this host, and mpirun removes it.
	ompiFolder = "PMIX_SERVER_TMPDIR"
	// ompiSecret has 128 random bits that mpirun makes for the job.
	ompiSecret = "OMPI_MCA_orte_precondition_transports"

	// maxSocketPath is the longest that every system takes, less room for a rank.
	maxSocketPath = 103 - len(".1048575")
)

// underMpirun speaks no PMIx. Ranks on one host meet in mpirun's folder, and
// those on several at the root address.
func underMpirun() (starter, error) {
	if getenv(ompiRank) == "" {
		return nil, nil
	}
	s, err := fromMpirun()
	if err != nil {
		return nil, fmt.Errorf("under mpirun: %w", err)
	}
	return s, nil
}

func fromMpirun() (starter, error) {
	p, err := parsePlace(getenv, ompiRank, ompiSize)
	if err != nil {
		return nil, err
	}
	launch := getenv(ompiNamespace)
	id, err := ParseID(launch)
	if err != nil || id.special() || id.IsDaemon() {
		id = firstJobOf(launch)
	}
	who := identity{name: p.in(id), key: getenv(ompiSecret), scope: launch}
	root, oneHost := getenv(rootVariable), getenv(ompiLocalSize) == getenv(ompiSize)
	switch {
	case root != "" || p.size == 1:
		return newRooted(who, p.size, root, oneHost)
	case !oneHost:
		return nil, fmt.Errorf("the job has several hosts, so it needs rank 0's address: mpirun -x %s=host:port, with the first host and a free port", rootVariable)
	}
	if who.key, root, err = meetingPlace(getenv(ompiFolder), launch); err != nil {
		return nil, fmt.Errorf("%w; or set %s", err, rootVariable)
	}
	return newRooted(who, p.size, root, true)
}

// meetingPlace returns the same key and address to all ranks of a launch, and to
// no other user.
func meetingPlace(folder, launch string) (key, root string, err error) {
	var stat unix.Stat_t
	if err := unix.Stat(folder, &stat); err != nil {
		return "", "", fmt.Errorf("%s=%q: %w", ompiFolder, folder, err)
	}
	if int(stat.Uid) != os.Geteuid() || stat.Mode&0o022 != 0 {
		return "", "", fmt.Errorf("%s=%q: want a folder that only this user can write to", ompiFolder, folder)
	}
	stem := filepath.Join(folder, "sp"+digest("", launch)[:8])
	if key, err = agreeOnKey(stem + ".key"); err != nil {
		return "", "", fmt.Errorf("share the job's key: %w", err)
	}
	if len(stem) > maxSocketPath && runtime.GOOS == "linux" {
		return key, "unix:@spindle-job-" + digest(key, "root")[:32], nil
	}
	return key, "unix:" + stem, nil
}

// agreeOnKey returns the key in the file, which the first caller makes. A link
// appears whole, and replaces nothing.
func agreeOnKey(path string) (string, error) {
	draft, err := os.CreateTemp(filepath.Dir(path), "spindle-draft-")
	if err != nil {
		return "", err
	}
	_, err = draft.WriteString(newKey())
	if err = errors.Join(err, draft.Close()); err == nil {
		if err = os.Link(draft.Name(), path); errors.Is(err, fs.ErrExist) {
			err = nil
		}
	}
	if err = errors.Join(err, os.Remove(draft.Name())); err != nil {
		return "", err
	}
	key, err := os.ReadFile(path)
	return string(key), err
}
