package systems

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/spindle-go/spindle/test/peers/internal/job"
)

const perftestHeader = "iterations,50.0_percentile_lat,avg_lat,overall_lat,avg_bw,overall_bw,avg_mr,overall_mr\n"

func TestPerftestGivesItsMeanFromTheColumnWithMoreDigits(t *testing.T) {
	for line, want := range map[string]float64{
		"100000,0.010,0.063,0.063,120.0,120.0,1,16000000":   62.5,
		"3,1.0,2.0,12345.678,5184.0,5184.0,81,81":           12345678,
		"[host] UCX WARN a, b\n9,0.1,0.5,0.5,1,1,2,2000000": 500,
	} {
		got, err := parsePerftest(perftestHeader + line)
		require.NoError(t, err)
		assert.InEpsilon(t, want, got, 1e-9)
	}
}

func TestPerftestWithoutAResultIsAnError(t *testing.T) {
	for _, output := range []string{"", "connect failed", perftestHeader, perftestHeader + "0,0,0,0,0,0,0,0", "1,2,3,4,5,6,7,8"} {
		_, err := parsePerftest(output)
		assert.ErrorContains(t, err, "no result", output)
	}
}

func TestOnlyAListeningSocketCountsAsTheServer(t *testing.T) {
	const table = `  sl  local_address rem_address   st tx_queue rx_queue
   0: 00000000:3419 00000000:0000 0A 00000000:00000000
   1: 0100007F:341A 0100007F:341B 06 00000000:00000000
`
	assert.True(t, listening(table, 0x3419))
	assert.False(t, listening(table, 0x341A))
	assert.False(t, listening(table, 0x341B))
}

func TestVersionsAreFoundInWhatProgramsPrint(t *testing.T) {
	assert.Equal(t, "1.22.0", versionIn("# Library version: 1.22.0\n# Library path: libucs.so.0"))
	assert.Equal(t, "4.1.4", versionIn("mpiexec.openmpi (OpenRTE) 4.1.4"))
	assert.Equal(t, "unknown", versionIn(""))
}

func TestAMissingPeerIsNamedWithWhatToInstall(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	t.Setenv("CONDA_PREFIX", "")
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	s := Find(t.Context(), []Family{UCX, OpenMPI, MPICH, ZeroMQ}, Options{})
	require.Len(t, s.Missing, 4)
	for i, install := range []string{"ucx-utils", "libopenmpi-dev", "libmpich-dev", "libzmq3-dev"} {
		assert.Contains(t, s.Missing[i], install)
	}
}

func TestPeersThatListenWidelyNeedAPrivateNetwork(t *testing.T) {
	wanted := []Family{UCX, OpenMPI, MPICH}
	s := Find(t.Context(), wanted, Options{Exposed: errors.New("not permitted")})
	require.Len(t, s.Missing, len(wanted))
	for i, family := range wanted {
		assert.Contains(t, s.Missing[i], "beyond loopback (not permitted)")
		assert.Empty(t, s.Variants(family, job.Job{Work: job.PingPong, Size: 8}))
	}
}

func TestPingpongGivesItsMeanFromTheColumnWithMoreDigits(t *testing.T) {
	const header = "bytes   #sent   #ack     total       time     MB/sec    usec/xfer   Mxfers/sec\n"
	for line, want := range map[string]float64{
		"8 100 =100 1.5k 0.00s 10.24 0.78 1.28":  781.25,
		"8 100 =100 1.5k 0.02s 0.07 116.13 0.01": 116130,
	} {
		got, err := parsePingpong(header+line, 8)
		require.NoError(t, err)
		assert.InEpsilon(t, want, got, 1e-9)
	}
	_, err := parsePingpong(header, 8)
	assert.ErrorContains(t, err, "no result")
}
