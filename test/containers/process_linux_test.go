package containers

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

// worldVariable is set in a test that has been started again by inWorld.
const worldVariable = "CONTAINERS_WORLD"

// lack ends a test that this host cannot run.
func lack(t *testing.T, what string, err error) {
	t.Helper()
	if os.Getenv("CI") != "" {
		t.Fatalf("CI must have %s: %v", what, err)
	}
	t.Skipf("this test needs %s: %v", what, err)
}

// again prepares the test binary to run without the user's settings. Its link in
// /proc also serves a user who may not enter the binary's folder.
func again(variable string, attr *unix.SysProcAttr, args ...string) *exec.Cmd {
	cmd := exec.Command("/proc/self/exe", args...)
	cmd.Env = slices.DeleteFunc(os.Environ(), func(v string) bool {
		return strings.HasPrefix(v, "SPINDLE_") || strings.HasPrefix(v, "PSP_")
	})
	cmd.Env = append(cmd.Env, variable+"=1", "GORACE=atexit_sleep_ms=0 halt_on_error=1")
	cmd.Dir, cmd.SysProcAttr = "/", attr
	return cmd
}

// agent is the test's end of an agent process.
type agent struct {
	t       *testing.T
	cmd     *exec.Cmd
	orders  *json.Encoder
	answers *json.Decoder
	killed  bool
}

// startAgent starts one that ends with the test, or with the test's process.
func startAgent(t *testing.T, attr *unix.SysProcAttr) *agent {
	t.Helper()
	cmd := again(agentVariable, attr)
	cmd.Stderr = os.Stderr
	in, err := cmd.StdinPipe()
	require.NoError(t, err)
	out, err := cmd.StdoutPipe()
	require.NoError(t, err)
	if err = cmd.Start(); err != nil && attr != nil {
		lack(t, "the right to make namespaces", err)
	}
	require.NoError(t, err)
	a := &agent{t: t, cmd: cmd, orders: json.NewEncoder(in), answers: json.NewDecoder(out)}
	t.Cleanup(func() {
		if !a.killed {
			in.Close()
			assert.NoError(t, cmd.Wait())
		}
	})
	return a
}

func (a *agent) pid() int { return a.cmd.Process.Pid }

func (a *agent) kill() {
	a.t.Helper()
	a.killed = true
	require.NoError(a.t, a.cmd.Process.Kill())
	require.ErrorContains(a.t, a.cmd.Wait(), "killed")
}

// tell gives an order, whose answer hear then waits for.
func (a *agent) tell(o order) {
	a.t.Helper()
	require.NoError(a.t, a.orders.Encode(o))
}

func (a *agent) hear() (reply answer) {
	a.t.Helper()
	require.NoError(a.t, a.answers.Decode(&reply))
	return reply
}

// must has o carried out, and returns the result.
func (a *agent) must(o order) string {
	a.t.Helper()
	a.tell(o)
	reply := a.hear()
	require.Empty(a.t, reply.Err, "%s %q", o.Verb, o.Args)
	return reply.Text
}

func (a *agent) do(verb string, args ...string) string {
	a.t.Helper()
	return a.must(order{Verb: verb, Args: args})
}

// fail returns the error of an order that must have one.
func (a *agent) fail(verb string, args ...string) string {
	a.t.Helper()
	a.tell(order{Verb: verb, Args: args})
	reply := a.hear()
	require.NotEmpty(a.t, reply.Err, "%s %q gave %q", verb, args, reply.Text)
	return reply.Err
}

// open gives the agent a new node, with the fields of a Config written in JSON.
func (a *agent) open(fields string) *agent {
	a.t.Helper()
	a.must(order{Verb: "open", Config: json.RawMessage("{" + fields + "}")})
	return a
}

// inWorld runs the test again as root of a network namespace of its own, and
// reports whether this is that run.
func inWorld(t *testing.T) bool {
	t.Helper()
	if os.Getenv(worldVariable) != "" {
		return true
	}
	if _, err := findIP(); err != nil {
		lack(t, "ip from iproute2", err)
	}
	attr := &unix.SysProcAttr{Cloneflags: unix.CLONE_NEWNET}
	if os.Getuid() != 0 {
		attr.Cloneflags |= unix.CLONE_NEWUSER
		attr.UidMappings, attr.GidMappings = mapID(0, os.Getuid()), mapID(0, os.Getgid())
	}
	probe := startAgent(t, attr)
	probe.tell(order{Verb: "ip", Args: []string{"link add eth0 type veth peer name eth1", "link add br0 type bridge"}})
	if reply := probe.hear(); reply.Err != "" {
		lack(t, "veth and bridge devices", errors.New(reply.Err))
	}
	output, err := again(worldVariable, attr, "-test.run=^"+t.Name()+"$", "-test.v", "-test.timeout=5m").CombinedOutput()
	require.NoError(t, err, "%s", output)
	require.Contains(t, string(output), "--- PASS: "+t.Name())
	return false
}

// startHost starts an agent with a network, a host name and mounts of its own.
// It is for a test in its world.
func startHost(t *testing.T) *agent {
	t.Helper()
	// Among Unshareflags, CLONE_NEWNS also makes every mount private.
	a := startAgent(t, &unix.SysProcAttr{Cloneflags: unix.CLONE_NEWNET | unix.CLONE_NEWUTS, Unshareflags: unix.CLONE_NEWNS})
	a.do("hostname", "twin")
	a.do("ip", "link set lo up")
	return a
}

// wire joins two hosts with a cable that both call device.
func wire(t *testing.T, device string, a *agent, aAddr string, b *agent, bAddr string) {
	t.Helper()
	require.NoError(t, runIP(fmt.Sprintf("link add %s netns %d type veth peer name %s netns %d", device, a.pid(), device, b.pid())))
	a.configure(device, aAddr)
	b.configure(device, bAddr)
}

// bridge gives the host a device that leads nowhere, as Docker's does.
func (a *agent) bridge(device, addr string) {
	a.t.Helper()
	a.do("ip", "link add "+device+" type bridge")
	a.configure(device, addr)
}

func (a *agent) configure(device string, addrs ...string) {
	a.t.Helper()
	var lines []string
	for _, addr := range addrs {
		if strings.Contains(addr, ":") {
			addr += " nodad" // usable at once
		}
		lines = append(lines, "addr add "+addr+" dev "+device)
	}
	a.do("ip", append(lines, "link set "+device+" up")...)
}
