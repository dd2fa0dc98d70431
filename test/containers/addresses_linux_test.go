package containers

import (
	"net"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const insecure = `"Insecure": true`

// twins returns two hosts with the same name and the same docker0, which comes
// first among their devices. The server is .1 on eth0 and eth1, and the client .2.
func twins(t *testing.T) (server, client *agent) {
	server, client = startHost(t), startHost(t)
	server.bridge("docker0", "172.17.0.1/16")
	client.bridge("docker0", "172.17.0.1/16")
	wire(t, "eth0", server, "10.0.0.1/24", client, "10.0.0.2/24")
	wire(t, "eth1", server, "10.1.0.1/24", client, "10.1.0.2/24")
	return server, client
}

func split(t *testing.T, addr string) (host, port string) {
	t.Helper()
	host, port, err := net.SplitHostPort(addr)
	require.NoError(t, err)
	return host, port
}

// reaches checks that a listener on bind reports host, and that this leads there.
func reaches(t *testing.T, client, server *agent, bind, host string) {
	t.Helper()
	addr := server.open(`"Name": "server", `+insecure).do("listen", bind)
	got, _ := split(t, addr)
	require.Equal(t, host, got, "listening on %s", bind)
	assert.Equal(t, "server over tcp", client.open("").do("dial", addr))
}

func TestHostsWithTheSameNameAndBridgeAddressGetTCPAndTheRightNode(t *testing.T) {
	if !inWorld(t) {
		return
	}
	a, b := twins(t)
	aAddr := a.open(`"Name": "a", `+insecure).do("listen", "0.0.0.0:7000")
	bAddr := b.open(`"Name": "b", `+insecure).do("listen", "0.0.0.0:7000")
	assert.Equal(t, "a over tcp", b.do("dial", aAddr))
	assert.Equal(t, "b over tcp", a.do("dial", bAddr))
	assert.Empty(t, a.do("warnings"))

	// The address that both have does lead astray, and a name catches it.
	assert.Equal(t, "b over self", b.do("dial", "172.17.0.1:7000"))
	assert.Contains(t, b.fail("dial", "172.17.0.1:7000", "a"), "ErrUnauthorized")
}

func TestAKeyAllowsListeningBeyondLoopbackAndCatchesAnotherJobsNode(t *testing.T) {
	if !inWorld(t) {
		return
	}
	server, client := twins(t)
	assert.Contains(t, server.open("").fail("listen", ":0"), "SPINDLE_KEY")
	const key = `"Key": "the key of the first job"`
	addr := server.open(`"Name": "server", `+key).do("listen", ":0")
	assert.Equal(t, "server over tcp", client.open(key).do("dial", addr))
	assert.Contains(t, client.open(`"Key": "the key of the second job"`).fail("dial", addr), "ErrUnauthorized")
}

func TestAWildcardListenerReportsTheAddressOfTheDefaultRoute(t *testing.T) {
	if !inWorld(t) {
		return
	}
	server, client := twins(t)
	server.do("ip", "route add default via 10.0.0.2 metric 200", "route add default via 10.1.0.2 metric 100")
	for _, bind := range []string{"0.0.0.0:0", ":0", "[::]:0"} {
		reaches(t, client, server, bind, "10.1.0.1")
	}
	reaches(t, client, server, "10.0.0.1:0", "10.0.0.1")

	server.do("ip", "addr add 10.0.0.9/24 dev eth0", "route add default via 10.0.0.2 src 10.0.0.9 metric 50")
	reaches(t, client, server, ":0", "10.0.0.9")
	server.do("ip", "route add default metric 10 nexthop via 10.1.0.2 nexthop via 10.1.0.3")
	reaches(t, client, server, ":0", "10.1.0.1")
}

func TestAWildcardListenerReportsAFamilyThatItServes(t *testing.T) {
	if !inWorld(t) {
		return
	}
	if probe, err := net.ListenPacket("udp6", "[::]:0"); err != nil {
		lack(t, "IPv6", err)
	} else {
		require.NoError(t, probe.Close())
	}
	server, client := startHost(t), startHost(t)
	wire(t, "eth0", server, "fd00::1/64", client, "fd00::2/64")
	reaches(t, client, server, ":0", "fd00::1")
	server.configure("eth0", "10.0.0.1/24")
	client.configure("eth0", "10.0.0.2/24")
	for bind, host := range map[string]string{"0.0.0.0:0": "10.0.0.1", ":0": "10.0.0.1", "[::]:0": "fd00::1"} {
		reaches(t, client, server, bind, host)
	}
}

func TestTheNetworkVariablesPickTheAddress(t *testing.T) {
	if !inWorld(t) {
		return
	}
	server, client := twins(t)
	server.do("ip", "route add default via 10.0.0.2")
	server.do("setenv", "PSP_NETWORK", "192.168.7.0 10.1.0.0")
	reaches(t, client, server, "0.0.0.0:0", "10.1.0.1")
	hosts := t.TempDir() + "/hosts"
	require.NoError(t, os.WriteFile(hosts, []byte("127.0.1.1 login\n10.1.0.2 login\n"), 0o644))
	server.do("hosts", hosts)
	server.do("setenv", "PSP_NETWORK", "login")
	reaches(t, client, server, "0.0.0.0:0", "10.1.0.1")
	for _, c := range [][2]string{
		{"eth0", "10.0.0.1"},
		{"ib0,eth1,eth0", "10.1.0.1"},
		{"192.168.0.0/16, 10.1.0.0/16", "10.1.0.1"},
		{"10.1.0.77", "10.1.0.1"},
	} {
		server.do("setenv", "SPINDLE_NETWORK", c[0])
		reaches(t, client, server, "0.0.0.0:0", c[1])
	}
	assert.Empty(t, server.do("warnings"))

	server.do("setenv", "SPINDLE_NETWORK", "192.168.7.0/24")
	assert.Regexp(t, `no address in "192.168.7.0/24".*10.1.0.1/24 on "eth1".*SPINDLE_NETWORK`, server.open(insecure).fail("listen", ":7000"))
	server.do("setenv", "SPINDLE_NETWORK", "")
	server.do("setenv", "PSP_NETWORK", "192.168.7.0")
	reaches(t, client, server, ":7000", "10.0.0.1")
	assert.Contains(t, server.do("warnings"), "PSP_NETWORK is ignored")
}

func TestAnAdvertisedAddressIsReportedAsGiven(t *testing.T) {
	if !inWorld(t) {
		return
	}
	server, client := twins(t)
	server.open(`"Advertise": "gateway.example:443", ` + insecure)
	assert.Equal(t, "gateway.example:443", server.do("listen", "0.0.0.0:7000"))
	assert.Equal(t, "0.0.0.0:7000", server.do("bound"))
	assert.Equal(t, "127.0.0.1:7001", server.do("listen", "127.0.0.1:7001"))

	server.do("setenv", "SPINDLE_NETWORK", "eth0")
	server.do("setenv", "SPINDLE_ADVERTISE", "10.1.0.1")
	reaches(t, client, server, ":0", "10.1.0.1")
}

func TestAnAddressThatManyHostsHaveIsTheLastResortAndIsWarnedOf(t *testing.T) {
	if !inWorld(t) {
		return
	}
	host := startHost(t).open(insecure)
	assert.Equal(t, "127.0.0.1:7000", host.do("listen", "0.0.0.0:7000"))
	assert.Contains(t, host.do("warnings"), "other hosts may have too")
	host.bridge("docker0", "172.17.0.1/16")
	assert.Equal(t, "172.17.0.1:7001", host.do("listen", "0.0.0.0:7001"))
	assert.Contains(t, host.do("warnings"), "other hosts may have too")
}
