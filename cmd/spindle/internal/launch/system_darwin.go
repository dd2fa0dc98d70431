package launch

import (
	"errors"
	"syscall"

	"golang.org/x/sys/unix"
)

// zombie and exiting are SZOMB and P_WEXIT of sys/proc.h.
const (
	zombie  = 5
	exiting = 0x2000
)

// adoptOrphans cannot be done here, so there are no strays: only what stays in a
// rank's process group is ended.
func adoptOrphans() error    { return nil }
func children() []child      { return nil }
func environOf(int) []string { return nil }

func rankAttributes() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }

// reapChildren kills a rank's process group while the dead rank still holds its number.
func reapChildren(running map[int]*process) []exit {
	var exits []exit
	for pid := range running {
		info, err := unix.SysctlKinfoProc("kern.proc.pid", pid)
		if err == nil && info.Proc.P_stat != zombie && info.Proc.P_flag&exiting == 0 {
			continue
		}
		options := unix.WNOHANG
		if err == nil {
			signalChild(pid, unix.SIGKILL)
			options = 0
		}
		var status unix.WaitStatus
		if reaped, _ := unix.Wait4(pid, &status, options, nil); reaped == pid {
			exits = append(exits, exit{pid, status})
		}
	}
	return exits
}

func usableCPUs() ([]int, error) { return nil, errors.New("binding to CPUs needs Linux") }

// hangUps knows no order here, so departures count as they are read.
type hangUps struct{}

func newHangUps() (*hangUps, error)  { return &hangUps{}, nil }
func (*hangUps) watch(*client) error { return nil }
func (*hangUps) forget(*client)      {}
func (*hangUps) take() []*client     { return nil }
