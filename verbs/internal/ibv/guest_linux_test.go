package ibv_test

import (
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/spindle-go/spindle/verbs/internal/ibv"
	"github.com/spindle-go/spindle/verbs/internal/ibv/ibvtest"
)

// needGuest keeps tests that change a machine off real ones.
func needGuest(t *testing.T) {
	ibvtest.Need(t)
	if name, _ := os.Hostname(); name != "guest" || os.Getenv("HARNESS_RDMA") == "" || os.Geteuid() != 0 {
		t.Skip("needs root in the guest of go run ./test/vm")
	}
}

func TestSoftRoCEsRoutableAddressIsChosen(t *testing.T) {
	needGuest(t)
	for gid, want := range map[string]string{"": "gid 1 (RoCE 192.0.2.1)", "0": "gid 0 (RoCE fe80::"} {
		device, err := ibv.Open(map[string]string{"gid": gid})
		require.NoError(t, err)
		require.Contains(t, device.String(), "rxe0 port 1 "+want)
		require.NoError(t, device.Close())
	}
}

func TestAPortThatIsDownIsExplained(t *testing.T) {
	needGuest(t)
	run := func(line string) {
		words := strings.Fields(line)
		out, err := exec.Command(words[0], words[1:]...).CombinedOutput()
		require.NoError(t, err, "%s: %s", line, out)
	}
	run("ip link add spare0 up type dummy")
	defer run("ip link delete spare0")
	run("rdma link add rxe9 type rxe netdev spare0")
	defer run("rdma link delete rxe9")
	options := map[string]string{"device": "rxe9"}
	device, err := ibv.Open(options)
	require.NoError(t, err)
	defer func() { require.NoError(t, device.Close()) }()
	require.NoError(t, device.Check())

	run("ip link set spare0 down")
	const advice = "port 1 of rxe9 is down: check its cable"
	require.Eventually(t, func() bool { return device.Check() != nil }, 20*time.Second, 10*time.Millisecond)
	require.ErrorContains(t, device.Check(), advice)
	_, err = ibv.Open(options)
	require.ErrorContains(t, err, advice)
}

// The library reads its list of providers once, so this needs a process, in
// whose own mount namespace the list is empty.
func TestAMissingProviderIsExplained(t *testing.T) {
	const child = "IBV_TEST_NO_PROVIDER"
	if os.Getenv(child) != "" {
		require.NoError(t, unix.Mount("none", "/etc/libibverbs.d", "tmpfs", 0, ""))
		_, err := ibv.Open(nil)
		require.ErrorContains(t, err, "no provider for rxe0: install")
		return
	}
	needGuest(t)
	cmd := exec.CommandContext(t.Context(), "/proc/self/exe", "-test.run=^"+t.Name()+"$", "-test.timeout=1m")
	cmd.Env = append(os.Environ(), child+"=1")
	cmd.SysProcAttr = &syscall.SysProcAttr{Unshareflags: unix.CLONE_NEWNS}
	out, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", out)
}
