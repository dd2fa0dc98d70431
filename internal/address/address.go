// Package address parses Spindle's addresses and opens their stream sockets.
//
// An address is host:port, unix:/path, unix:@name or, for a plugin's own place,
// NAME://place. One that Parse accepts holds printable text only, so it can go
// into an error or a log unquoted.
package address

import (
	"context"
	"errors"
	"fmt"
	"net"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"golang.org/x/sys/unix"

	"github.com/spindle-go/spindle/internal/errs"
)

const (
	unixPrefix = "unix:"
	// maxUnixName leaves room for the terminating zero.
	maxUnixName = len(unix.RawSockaddrUnix{}.Path) - 1
	// backlogRetry is the pause before a full Unix listener is tried again.
	backlogRetry = 10 * time.Millisecond
	// noKeepAlive leaves it to PeerTimeout alone to judge a silent peer.
	noKeepAlive = -1
)

// ErrNotLocal is Listen's answer to an address that other hosts could reach.
var ErrNotLocal = errors.New("the address is not on loopback")

// Address is a parsed address.
type Address struct {
	unix   bool
	plugin string
	name   string
}

// Parse checks the form of s. It looks up no name.
func Parse(s string) (Address, error) {
	bad := func(why string) (Address, error) {
		return Address{}, fmt.Errorf("%w %q: %s", errs.ErrBadAddress, s, why)
	}
	if !printable(s) {
		return bad("it holds a character that cannot be printed")
	}
	name, isUnix := strings.CutPrefix(s, unixPrefix)
	plugin, place, isPlace := strings.Cut(s, "://")
	switch {
	case isPlace && !isUnix:
		if plugin == "" || place == "" {
			return bad("want PLUGIN://place")
		}
		return Address{plugin: plugin, name: place}, nil
	case !isUnix:
		_, port, err := net.SplitHostPort(s)
		if err != nil {
			return bad("want host:port, [IPv6]:port, unix:/path or unix:@name")
		}
		if _, err := strconv.ParseUint(port, 10, 16); err != nil {
			return bad("want host:port with a port from 0 to 65535, unix:/path or unix:@name")
		}
	case name == "" || name == "@":
		return bad("want unix:/path or unix:@name")
	case name[0] == '@':
		if runtime.GOOS != "linux" {
			return bad("only Linux has abstract sockets: use unix:/path")
		}
	case !filepath.IsAbs(name):
		// A peer, or this process later, may have another working directory.
		var err error
		if name, err = filepath.Abs(name); err != nil {
			return bad(err.Error())
		}
	}
	if isUnix && len(name) > maxUnixName {
		return bad(fmt.Sprintf("a Unix socket's name has at most %d bytes, and this has %d", maxUnixName, len(name)))
	}
	return Address{unix: isUnix, name: name}, nil
}

func printable(s string) bool {
	return utf8.ValidString(s) && !strings.ContainsFunc(s, func(r rune) bool { return !strconv.IsPrint(r) })
}

// Scheme splits NAME://place. Both are empty for an address of the kernel's,
// and only such an address can Listen or Dial.
func (a Address) Scheme() (plugin, place string) {
	if a.plugin == "" {
		return "", ""
	}
	return a.plugin, a.name
}

// Host is the host of host:port, without brackets; for other forms it is empty.
func (a Address) Host() string {
	if a.unix || a.plugin != "" {
		return ""
	}
	host, _, _ := net.SplitHostPort(a.name)
	return host
}

// Abstract reports whether a is unix:@name, which no file's permissions guard.
func (a Address) Abstract() bool { return a.unix && a.name[0] == '@' }

// Abstract reports whether a is a name of the form unix:@name. An unnamed
// socket's is not: ask of the listener's end.
func Abstract(a net.Addr) bool {
	u, ok := a.(*net.UnixAddr)
	return ok && u != nil && len(u.Name) > 1 && u.Name[0] == '@'
}

// Format returns the address of one end of a socket. An unnamed Unix socket,
// such as a dialler's, is "unix:".
func Format(a net.Addr) string {
	switch a := a.(type) {
	case nil:
		return ""
	case *net.UnixAddr:
		if a == nil || a.Name == "@" {
			return unixPrefix
		}
		return unixPrefix + a.Name
	default:
		return a.String()
	}
}

// Listen binds a. Unless anywhere is set, an address beyond loopback fails with
// ErrNotLocal before it is bound. A socket file gets access, replaces only a
// socket that no process has open, and is removed when the listener is closed.
func (a Address) Listen(anywhere bool, access Access) (net.Listener, error) {
	if a.unix && !a.Abstract() {
		return listenFile(a.name, access)
	}
	network, name := "unix", a.name
	if !a.unix {
		// The name is looked up once, so what is checked is what is bound.
		resolved, err := net.ResolveTCPAddr("tcp", a.name)
		if err != nil {
			return nil, err
		}
		if !anywhere && !resolved.IP.IsLoopback() {
			return nil, ErrNotLocal
		}
		network, name = "tcp", resolved.String()
		if resolved.IP.To4() != nil {
			// As "tcp", 0.0.0.0 would listen on IPv6 as well.
			network = "tcp4"
		}
	}
	config := net.ListenConfig{KeepAlive: noKeepAlive}
	config.SetMultipathTCP(false)
	l, err := config.Listen(context.Background(), network, name)
	return l, bare(err)
}

// Dial connects to a.
func (a Address) Dial(ctx context.Context) (net.Conn, error) {
	dialer := net.Dialer{KeepAlive: noKeepAlive}
	if !a.unix {
		sock, err := dialer.DialContext(ctx, "tcp", a.name)
		return sock, bare(err)
	}
	for {
		// Where TCP waits for room in the backlog, a Unix socket says EAGAIN.
		sock, err := dialer.DialContext(ctx, "unix", a.name)
		if !errors.Is(err, unix.EAGAIN) {
			return sock, bare(err)
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(backlogRetry):
		}
	}
}

// bare drops the operation and address from err: callers name both.
func bare(err error) error {
	if op, ok := errors.AsType[*net.OpError](err); ok {
		return op.Err
	}
	return err
}
