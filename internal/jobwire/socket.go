package jobwire

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/spindle-go/spindle/internal/local"
)

// EnvDir names a folder for the launchers' sockets. A tool sees only the launches
// that were started with the same one.
const EnvDir = "SPINDLE_JOB_DIR"

const (
	// maxAddressBytes is the shortest limit on a socket's path among the systems.
	maxAddressBytes = 103
	// lifelineFD is above the descriptors of most programs.
	lifelineFD = 1000
	// crowdedPause is the wait when the launcher's backlog is full.
	crowdedPause = 10 * time.Millisecond
)

// ErrTaken means that a family is another launch's.
var ErrTaken = unix.EADDRINUSE

// folder is empty where sockets are abstract.
func folder() string {
	dir := os.Getenv(EnvDir)
	if dir == "" {
		return defaultFolder()
	}
	if absolute, err := filepath.Abs(dir); err == nil {
		return absolute
	}
	return dir
}

func namePrefix() string { return fmt.Sprintf("spindle-run-%d-", os.Geteuid()) }

// Address is where this user's launcher of that family listens.
func Address(family uint16) string {
	name := namePrefix() + strconv.Itoa(int(family))
	if dir := folder(); dir != "" {
		return filepath.Join(dir, name)
	}
	return "@" + name
}

// Listen claims a family for as long as the listener is open.
func Listen(family uint16) (*net.UnixListener, error) {
	address := Address(family)
	if len(address) > maxAddressBytes {
		return nil, fmt.Errorf("the socket's path %q is longer than %d bytes: set %s to a shorter one", address, maxAddressBytes, EnvDir)
	}
	return net.ListenUnix("unix", &net.UnixAddr{Name: address})
}

// claimedFamilies lists the families that this user's launchers have claimed.
func claimedFamilies() ([]uint16, error) {
	names, err := socketNames()
	if err != nil {
		return nil, fmt.Errorf("look for launchers: %w", err)
	}
	return familiesIn(names), nil
}

func socketNames() ([]string, error) {
	dir := folder()
	if dir == "" {
		return local.AbstractNames()
	}
	entries, err := os.ReadDir(dir)
	var names []string
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names, err
}

func familiesIn(names []string) []uint16 {
	var families []uint16
	prefix := namePrefix()
	for _, name := range names {
		digits, ours := strings.CutPrefix(name, prefix)
		if family, err := strconv.ParseUint(digits, 10, 16); ours && err == nil {
			families = append(families, uint16(family))
		}
	}
	slices.Sort(families)
	return slices.Compact(families)
}

// Dial connects to a launcher of this user's.
func Dial(ctx context.Context, address string) (*Client, error) {
	socket, err := dial(ctx, address)
	if err != nil {
		return nil, err
	}
	return NewConn[Request, Reply](socket), nil
}

// DialLifeline is Dial for Hello. The launcher blames the rank whose connection
// ended first, so one must end before the rank's peers can see it die. Linux
// promises no order for a dead process's sockets: deferred to task work, they are
// released from the highest descriptor down, and otherwise from the lowest up. So
// this one is moved above the node's descriptors, and that of Tether, dialled
// before the node opens, lies below them.
func DialLifeline(ctx context.Context, address string) (*Client, error) {
	socket, err := dial(ctx, address)
	if err != nil {
		return nil, err
	}
	var high int
	if WithFD(socket, func(fd int) (err error) {
		high, err = unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, lifelineFD)
		return err
	}) != nil {
		return NewConn[Request, Reply](socket), nil // the limit on descriptors is lower
	}
	_ = socket.Close() // the copy keeps it open
	return NewConn[Request, Reply](os.NewFile(uintptr(high), address)), nil
}

func dial(ctx context.Context, address string) (*net.UnixConn, error) {
	var dialer net.Dialer
	socket, err := dialer.DialUnix(ctx, "unix", nil, &net.UnixAddr{Name: address})
	for errors.Is(err, unix.EAGAIN) && ctx.Err() == nil {
		time.Sleep(crowdedPause)
		socket, err = dialer.DialUnix(ctx, "unix", nil, &net.UnixAddr{Name: address})
	}
	switch {
	case errors.Is(err, unix.ECONNREFUSED), errors.Is(err, fs.ErrNotExist):
		return nil, fmt.Errorf("nothing listens at %q: %w", address, ErrGone)
	case err != nil:
		return nil, err
	}
	if err := CheckUser(socket); err != nil {
		_ = socket.Close() // unused
		return nil, fmt.Errorf("the launcher at %q: %w", address, err)
	}
	return socket, nil
}

// CheckUser fails unless the other end is this user's.
func CheckUser(socket *net.UnixConn) error {
	switch p := local.Peer(socket); {
	case p == nil:
		return errors.New("the kernel does not say who is at the other end of the socket")
	case !p.SameUser():
		return fmt.Errorf("users %d and %d have met: a launcher serves only the user who started it, and cannot tell that of an unmapped one", p.UID, os.Geteuid())
	}
	return nil
}

// WithFD calls f with c's descriptor, and leaves its mode alone.
func WithFD(c syscall.Conn, f func(fd int) error) error {
	raw, err := c.SyscallConn()
	if err != nil {
		return err
	}
	if closed := raw.Control(func(fd uintptr) { err = f(int(fd)) }); closed != nil {
		return closed
	}
	return err
}

func isHangUp(err error) bool {
	return errors.Is(err, io.EOF) || errors.Is(err, unix.EPIPE) || errors.Is(err, unix.ECONNRESET)
}
