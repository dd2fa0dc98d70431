package containers

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/rs/zerolog"
	"go.uber.org/goleak"
	"golang.org/x/sys/unix"

	"github.com/spindle-go/spindle"
)

const (
	// agentVariable makes the test binary an agent: a process with one node,
	// which takes orders on standard input.
	agentVariable = "CONTAINERS_AGENT"
	// patience bounds a wait that only a bug makes long.
	patience = 30 * time.Second

	tagPing, tagPong spindle.Tag = 1, 2
)

type order struct {
	Verb string
	// Config is JSON for a spindle.Config.
	Config json.RawMessage `json:",omitempty"`
	Args   []string
	Number uint64
}

type answer struct{ Text, Err string }

func TestMain(m *testing.M) {
	if os.Getenv(agentVariable) == "" {
		goleak.VerifyTestMain(m)
		return
	}
	a := agentState{warnings: make(warnings, 100)}
	in, out := json.NewDecoder(os.Stdin), json.NewEncoder(os.Stdout)
	for {
		var o order
		if in.Decode(&o) != nil {
			return
		}
		text, err := a.obey(o)
		reply := answer{Text: text}
		if err != nil {
			reply.Err = err.Error()
		}
		if out.Encode(reply) != nil {
			return
		}
	}
}

type warnings chan string

func (w warnings) Write(line []byte) (int, error) {
	select {
	case w <- string(line):
	default:
	}
	return len(line), nil
}

type agentState struct {
	node     *spindle.Node
	listener *spindle.Listener
	conn     *spindle.Conn
	warnings warnings
}

func (a *agentState) obey(o order) (text string, err error) {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	switch o.Verb {
	case "open":
		return "", a.open(o.Config)
	case "listen":
		if a.listener, err = a.node.Listen(o.Args[0]); err != nil {
			return "", err
		}
		return a.listener.Addr(), nil
	case "bound":
		return a.listener.LocalAddr(), nil
	case "pause":
		return "", a.listener.Pause()
	case "resume":
		return "", a.listener.Resume()
	case "dial":
		return a.dial(ctx, o.Args)
	case "ping":
		return "", ping(ctx, a.conn)
	case "setting":
		for _, s := range a.node.Settings() {
			if s.Variable == o.Args[0] {
				return s.Value, nil
			}
		}
		return "", errors.New("no such setting")
	case "warning":
		select {
		case line := <-a.warnings:
			return line, nil
		case <-ctx.Done():
			return "", ctx.Err()
		}
	case "warnings":
		for len(a.warnings) > 0 {
			text += <-a.warnings
		}
		return text, nil
	case "setenv":
		return "", os.Setenv(o.Args[0], o.Args[1])
	case "hostname":
		return "", unix.Sethostname([]byte(o.Args[0]))
	case "hosts":
		return "", unix.Mount(o.Args[0], "/etc/hosts", "", unix.MS_BIND, "")
	case "descriptors":
		return "", unix.Setrlimit(unix.RLIMIT_NOFILE, &unix.Rlimit{Cur: o.Number, Max: o.Number})
	case "ip":
		return "", runIP(o.Args...)
	}
	return "", fmt.Errorf("no such order: %q", o.Verb)
}

// open replaces the node with one that answers every ping.
func (a *agentState) open(given json.RawMessage) (err error) {
	if a.node != nil {
		if err := a.node.Close(); err != nil {
			return err
		}
	}
	logger := zerolog.New(a.warnings).Level(zerolog.WarnLevel)
	config := spindle.Config{Logger: &logger}
	if err := json.Unmarshal(given, &config); err != nil {
		return err
	}
	if a.node, err = spindle.Open(config); err != nil {
		return err
	}
	go echo(a.node)
	return nil
}

func echo(node *spindle.Node) {
	for {
		m, err := node.RecvMessage(context.Background(), spindle.Match{Tag: tagPing})
		if err != nil {
			return
		}
		_ = m.Conn.Send(context.Background(), tagPong, m.Data) // the pinger misses it
	}
}

// dial takes an address and perhaps a name, and returns "PEER over PLUGIN".
func (a *agentState) dial(ctx context.Context, args []string) (text string, err error) {
	if len(args) == 2 {
		a.conn, err = a.node.DialPeer(ctx, args[0], args[1])
	} else {
		a.conn, err = a.node.Dial(ctx, args[0])
	}
	if errors.Is(err, spindle.ErrUnauthorized) {
		return "", fmt.Errorf("ErrUnauthorized: %w", err)
	}
	if err != nil {
		return "", err
	}
	return a.conn.PeerName() + " over " + a.conn.Plugin(), ping(ctx, a.conn)
}

// ping passes an eager and an announced message there and back.
func ping(ctx context.Context, conn *spindle.Conn) error {
	for _, data := range []string{"ping", strings.Repeat("0123456", 50_000)} {
		if err := conn.Send(ctx, tagPing, []byte(data)); err != nil {
			return err
		}
		m, err := conn.RecvMessage(ctx, spindle.Match{Tag: tagPong})
		if err != nil {
			return err
		}
		if string(m.Data) != data {
			return fmt.Errorf("%d bytes came back changed", len(data))
		}
	}
	return nil
}

// findIP also looks where an ordinary user's PATH does not.
func findIP() (path string, err error) {
	for _, name := range []string{"/usr/sbin/ip", "/sbin/ip", "ip"} {
		if path, err = exec.LookPath(name); err == nil {
			break
		}
	}
	return path, err
}

// runIP runs each line as the arguments of iproute2's ip.
func runIP(lines ...string) error {
	path, err := findIP()
	if err != nil {
		return err
	}
	cmd := exec.Command(path, "-batch", "-")
	cmd.Stdin = strings.NewReader(strings.Join(lines, "\n") + "\n")
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("ip %q: %w: %s", lines, err, output)
	}
	return nil
}
