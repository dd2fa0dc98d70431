package jobs

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

// hostScript takes an address. It configures eth0 when told to, and then runs each
// line that it reads.
const hostScript = `read wired
ip link set lo up && ip addr add $0/24 dev eth0 && ip link set eth0 up || exit
echo up >&3
while read line; do eval "$line" & ranks="$ranks $!"; done
for pid in $ranks; do wait $pid || exit; done`

// onTwoHosts runs the ranks below split in one network namespace, and the rest in
// another. env gives a rank's variables, as a shell takes them.
func onTwoHosts(t *testing.T, split, size int, program string, env func(rank int) string) string {
	needOwnNetwork(t)
	ready, say, err := os.Pipe()
	require.NoError(t, err)
	defer ready.Close()
	var hosts [2]*process
	var orders [2]io.WriteCloser
	for i := range hosts {
		hosts[i] = command(t, []string{key, "SPINDLE_JOB_ROOT=10.9.0.1:7000", "SPINDLE_JOB_TIMEOUT=1m"}, "sh", "-c", hostScript, fmt.Sprint("10.9.0.", i+1))
		hosts[i].SysProcAttr, hosts[i].ExtraFiles = &unix.SysProcAttr{Cloneflags: unix.CLONE_NEWNET}, []*os.File{say}
		orders[i], err = hosts[i].StdinPipe()
		require.NoError(t, err)
		hosts[i].start()
	}
	say.Close()
	cable := launch(t, fmt.Sprintf("ip link add eth0 netns %d type veth peer name eth0 netns %d", hosts[0].Process.Pid, hosts[1].Process.Pid))
	if err := cable.wait(); err != nil {
		lack(t, "veth devices", fmt.Errorf("%w: %s", err, &cable.stderr))
	}
	for lines, i := bufio.NewScanner(ready), 0; i < len(hosts); i++ {
		fmt.Fprintln(orders[i])
		require.True(t, lines.Scan())
	}
	for rank := range size {
		fmt.Fprintln(orders[min(rank/split, 1)], env(rank), program)
	}
	orders[0].Close()
	orders[1].Close()
	return hosts[0].succeeds() + hosts[1].succeeds()
}

func plain(size int) func(int) string {
	return func(rank int) string { return fmt.Sprintf("SPINDLE_JOB_RANK=%d SPINDLE_JOB_SIZE=%d", rank, size) }
}

func TestHeatIsTheSameAcrossNetworkNamespaces(t *testing.T) {
	want := heatAlone(t)
	for _, n := range []int{1, 2, 3, 4, 7} {
		assert.Equal(t, want, onTwoHosts(t, (n+1)/2, n, "heat", plain(n)), "%d ranks", n)
	}
}

func TestRanksShareMemoryInANamespaceAndUseTCPBetween(t *testing.T) {
	for name, env := range map[string]func(int) string{
		"plain": plain(4),
		"mpirun": func(rank int) string {
			return fmt.Sprintf("OMPI_COMM_WORLD_RANK=%d OMPI_COMM_WORLD_SIZE=4 OMPI_COMM_WORLD_LOCAL_SIZE=2 PMIX_NAMESPACE=65537", rank)
		},
	} {
		lines := strings.Split(strings.TrimSpace(onTwoHosts(t, 2, 4, "rank plugins", env)), "\n")
		assert.ElementsMatch(t, []string{"0 [- shm tcp tcp]", "1 [shm - tcp tcp]", "2 [tcp tcp - shm]", "3 [tcp tcp shm -]"}, lines, name)
	}
}
