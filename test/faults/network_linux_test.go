package faults

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/spindle-go/spindle"
	"github.com/spindle-go/spindle/test/internal/harness"
)

// The two hosts' addresses exist in their own namespaces only.
const (
	listenerIP = "192.0.2.1"
	diallerIP  = "192.0.2.2"
)

// firewall has a chain for the rules of a test, and counters for what they drop.
const firewall = `table inet faults {
	counter dropped {}
	counter redials {}
	chain in { type filter hook input priority 0; }
}`

// needNamespaces tries each tool in a namespace that ends with it.
func needNamespaces(t *testing.T) {
	for _, args := range [][]string{{"ip", "link", "add", "type", "veth"}, {"nft", firewall}} {
		cmd := exec.CommandContext(t.Context(), args[0], args[1:]...)
		require.NoError(t, harness.Isolate(cmd))
		if output, err := cmd.CombinedOutput(); err != nil {
			why := fmt.Sprintf("needs ip, nft and the privilege to make network namespaces: %s: %v %s", args[0], err, output)
			if os.Getenv("CI") != "" {
				t.Fatal(why)
			}
			t.Skip(why)
		}
	}
}

// acrossHosts plays role on two hosts that a veth pair joins. The main side listens.
func acrossHosts(t *testing.T, config spindle.Config, role func(*side, *stream)) {
	config.Insecure = true
	scene{Config: config, Tune: hush, Only: []string{"tcp"}, Unconnected: true, OwnNetworks: true}.Run(t, func(s *side) {
		ours, err := os.Readlink("/proc/self/ns/net")
		require.NoError(s, err)
		parents, err := os.Readlink(fmt.Sprintf("/proc/%d/ns/net", os.Getppid()))
		require.NoError(s, err)
		require.NotEqual(s, parents, ours, "this side must have a network namespace of its own")

		command(s, "ip", "link", "add", "wire", "type", "veth", "peer", "name", "wire", "netns", fmt.Sprint(s.Peers[0].PID()))
		configureHost(s, listenerIP)
		listener := listen(s, listenerIP+":0")
		harness.Tell(s.Line, "address", listener.Addr())
		role(s, newStream(s, accept(s, listener)))
	}, func(s *side) {
		addr := harness.Hear[string](s.Line, "address")
		configureHost(s, diallerIP)
		role(s, newStream(s, dial(s, addr)))
	})
}

func configureHost(s *side, ip string) {
	command(s, "ip", "address", "add", ip+"/24", "dev", "wire")
	command(s, "ip", "link", "set", "wire", "up")
	command(s, "nft", firewall)
}

func command(s *side, name string, args ...string) string {
	output, err := exec.CommandContext(s.Ctx, name, args...).CombinedOutput()
	require.NoError(s, err, "%s %q: %s", name, args, output)
	return string(output)
}

// dropIncoming drops the TCP packets that meet an nftables condition. Dropping
// them on their way out would tell the sender's kernel.
func dropIncoming(s *side, condition string) {
	command(s, "nft", "add rule inet faults in tcp flags & syn == syn "+condition+" counter name redials; "+
		"add rule inet faults in meta l4proto tcp "+condition+" counter name dropped drop")
}

func dropNothing(s *side) { command(s, "nft", "flush chain inet faults in") }

// packets reads one of the firewall's counters.
func packets(s *side, counter string) (count int) {
	_, rest, _ := strings.Cut(command(s, "nft", "list counter inet faults "+counter), "packets")
	_, err := fmt.Sscan(rest, &count)
	require.NoError(s, err, "counter %s", counter)
	return count
}
