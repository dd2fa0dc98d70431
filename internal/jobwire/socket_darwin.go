package jobwire

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

func defaultFolder() string { return os.TempDir() }

func abstractNames() ([]string, error) { return nil, errors.ErrUnsupported }

func peerUID(fd int) (int, error) {
	cred, err := unix.GetsockoptXucred(fd, unix.SOL_LOCAL, unix.LOCAL_PEERCRED)
	if err != nil {
		return 0, err
	}
	return int(cred.Uid), nil
}
