package settings

import (
	"fmt"
	"math"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/rs/zerolog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	"pgregory.net/rapid"

	"github.com/spindle-go/spindle/plugins"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// described is a plugin that is never opened.
type described struct {
	plugins.Plugin
	info plugins.Info
}

func (d described) Info() plugins.Info { return d.info }

func plugin(name string, priority int) plugins.Plugin {
	return described{info: plugins.Info{Name: name, Priority: priority, EagerLimit: 1024}}
}

const key = "sixteen bytes, and some more"

var registered = []plugins.Plugin{plugin("tcp", 10), plugin("shm", 30), plugin("my-net", 20)}

func resolved(t require.TestingT, c Config, environ ...string) *Values {
	v, err := Resolve(c, registered, environ)
	require.NoError(t, err)
	return v
}

func entry(t *testing.T, v *Values, variable string) Entry {
	t.Helper()
	for _, e := range v.Entries() {
		if e.Variable == variable {
			return e
		}
	}
	require.FailNow(t, "no such setting", variable)
	return Entry{}
}

func TestNothingSetGivesTheDefaults(t *testing.T) {
	v := resolved(t, Config{})
	assert.True(t, strings.HasSuffix(v.Name, fmt.Sprintf(":%d", os.Getpid())), v.Name)
	assert.Equal(t, PollAdaptive, v.Poll)
	assert.Empty(t, v.CPUs)
	assert.Equal(t, []time.Duration{10 * time.Second, 10 * time.Second, 10 * time.Second},
		[]time.Duration{v.PeerTimeout, v.CloseTimeout, v.HandshakeTimeout})
	assert.Equal(t, []int{16 << 20, 1 << 30, 4 << 20, 16384}, []int{v.ConnBudget, v.MaxAlloc, v.ReplyQueue, v.MaxConns})
	assert.Equal(t, zerolog.WarnLevel, v.LogLevel)
	assert.Empty(t, v.Warnings)
	for _, e := range v.Entries() {
		assert.Equal(t, FromDefault, e.Source, e.Variable)
		assert.Equal(t, e.Default, e.Value, e.Variable)
	}
}

func TestEveryValueCanBePastedIntoItsVariable(t *testing.T) {
	first := resolved(t, Config{
		Plugins: []string{"tcp", "shm"}, CPUs: []int{8, 0, 1, 2}, PeerTimeout: -time.Hour, MaxAlloc: 1025,
		Key: key, Networks: []string{"eth1", "10.0.0.0/8"}, Advertise: "[::1]:7", SocketMode: 0o60, SocketGroup: "staff",
		Profile: "run 1", Trace: "traces", Inspect: "off",
	})
	environ := []string{"SPINDLE_KEY=" + key} // the one value that is not shown
	for _, e := range first.Entries() {
		environ = append(environ, e.Variable+"="+e.Value)
	}
	second := resolved(t, Config{}, environ...)
	for i, e := range second.Entries() {
		assert.Equal(t, FromEnvironment, e.Source, e.Variable)
		assert.Equal(t, first.entries[i].Value, e.Value, e.Variable)
	}
	first.entries, second.entries = nil, nil
	assert.Equal(t, first, second)
}

func TestTheConfigBeatsTheEnvironment(t *testing.T) {
	v := resolved(t, Config{Poll: PollSleep, LogLevel: "debug", EagerLimits: map[string]int{"shm": 0}},
		"SPINDLE_POLL=nonsense", "SPINDLE_LOG_LEVEL=error", "SPINDLE_SHM_EAGER_LIMIT=4k")
	for variable, want := range map[string]string{"SPINDLE_POLL": "sleep", "SPINDLE_LOG_LEVEL": "debug", "SPINDLE_SHM_EAGER_LIMIT": "0B"} {
		assert.Equal(t, want, entry(t, v, variable).Value)
		assert.Equal(t, FromConfig, entry(t, v, variable).Source)
	}
}

func TestVariablesAreReadKindly(t *testing.T) {
	for _, c := range [][3]string{
		{"NAME", " db 1, é,\r", "db 1, é,"},
		{"PLUGINS", " TCP , shm,tcp,\r", "tcp,shm"},
		{"PLUGINS", "tcp shm", "tcp,shm"},
		{"PLUGINS", ",", ""},
		{"POLL", " Spin\r", "spin"},
		{"POLL", "", "adaptive"},
		{"POLL", " \r", "adaptive"},
		{"CPUS", "8, 0 - 3,2,", "0-3,8"},
		{"CPUS", "0", "0"},
		{"PEER_TIMEOUT", "Never", "never"},
		{"PEER_TIMEOUT", "-1s", "never"},
		{"PEER_TIMEOUT", "1.5 S", "1.5s"},
		{"RECONNECT", "OFF", "off"},
		{"RECONNECT", "-1s", "off"},
		{"RECONNECT", "5s", "5s"},
		{"NETWORK", "10.1.0.0 ib0, fd00::/8,", "10.1.0.0,ib0,fd00::/8"},
		{"SOCKET_MODE", "660", "0660"},
		{"SOCKET_MODE", "0o660", "0660"},
		{"CLOSE_TIMEOUT", "1m 30s", "1m30s"},
		{"CONN_BUDGET", "256k", "256KiB"},
		{"NODE_BUDGET", "1.5 GB,", "1536MiB"},
		{"LOG_LEVEL", "WARNING", "warn"},
		{"LOG_LEVEL", "disabled", "off"},
		{"MY_NET_PRIORITY", "-3", "-3"},
		{"MY_NET_EAGER_LIMIT", "0", "0B"},
	} {
		v := resolved(t, Config{}, prefix+c[0]+"="+c[1])
		assert.Equal(t, c[2], entry(t, v, prefix+c[0]).Value, "%q", c)
		assert.Empty(t, v.Warnings)
	}
}

func TestABadVariableIsNamedWithItsValueAndWhatIsWanted(t *testing.T) {
	for _, c := range [][3]string{
		{"NAME", "a\x1b[2Jb", "want printable UTF-8"},
		{"NAME", "a\xffb", "want printable UTF-8"},
		{"NAME", strings.Repeat("é", 128), "too long"},
		{"PLUGINS", "shm,udp", `unknown plugin "udp": want one or more of my-net, shm, tcp`},
		{"POLL", "fast", "want adaptive, spin or sleep"},
		{"CPUS", "3-1", "0-3,8"},
		{"CPUS", "-1", "0-3,8"},
		{"CPUS", "0-99999999999", "0 to 1023"},
		{"PEER_TIMEOUT", "10", "no unit (10s or 10ms?)"},
		{"PEER_TIMEOUT", "0", "or never"},
		{"PEER_TIMEOUT", "0s", "at least 1ms"},
		{"PEER_TIMEOUT", "9999999999h", "want a duration"},
		{"RECONNECT", "0", "or off"},
		{"NETWORK", "eth0,10.0.0.0/33", `bad network "10.0.0.0/33"`},
		{"NETWORK", "10.0.0", "bad network"},
		{"ADVERTISE", "0.0.0.0", "want host or host:port"},
		{"ADVERTISE", ":80", "want host or host:port"},
		{"ADVERTISE", "gate:0", "want host or host:port"},
		{"ADVERTISE", "tcp://gate:80", "want host or host:port"},
		{"ADVERTISE", "a b", "want host or host:port"},
		{"SOCKET_MODE", "rw", "want octal"},
		{"SOCKET_MODE", "0", "want octal"},
		{"SOCKET_MODE", "4755", "want octal"},
		{"SOCKET_GROUP", "a\x1bb", "want a group"},
		{"CLOSE_TIMEOUT", "never", "want a duration"},
		{"HANDSHAKE_TIMEOUT", "-1s", "too small"},
		{"CONN_BUDGET", "lots", "64KiB"},
		{"CONN_BUDGET", "262143", "too small: want 256KiB to"},
		{"NODE_BUDGET", "99999999999G", "too large"},
		{"MAX_ALLOC", "0", "too small"},
		{"REPLY_QUEUE", "4095", "want 4KiB to"},
		{"MAX_CONNS", "0", "from 1 to"},
		{"MAX_CONNS", "99999999999999999999", "out of range"},
		{"LOG_LEVEL", "loud", "trace, debug, info, warn, error or off"},
		{"SHM_PRIORITY", "high", "want a whole number"},
		{"SHM_EAGER_LIMIT", "257k", "too large: want 0B to 256KiB"},
	} {
		_, err := Resolve(Config{}, registered, []string{prefix + c[0] + "=" + c[1]})
		assert.ErrorContains(t, err, fmt.Sprintf("%s%s=%q: ", prefix, c[0], c[1]))
		assert.ErrorContains(t, err, c[2])
	}
}

func TestABadFieldIsNamed(t *testing.T) {
	for want, c := range map[string]Config{
		`Config.Name="a\nb"`:                      {Name: "a\nb"},
		`Config.Plugins="": unknown plugin ""`:    {Plugins: []string{""}},
		`Config.Poll="9"`:                         {Poll: 9},
		`Config.CPUs="-1"`:                        {CPUs: []int{-1}},
		`Config.PeerTimeout="10ns": too small`:    {PeerTimeout: 10},
		`Config.ConnBudget="-1B": too small`:      {ConnBudget: -1},
		`Config.LogLevel="loud"`:                  {LogLevel: "loud"},
		`Config.EagerLimits["tcp"]="1MiB"`:        {EagerLimits: map[string]int{"tcp": 1 << 20}},
		`Config.EagerLimits: unknown plugin "ib"`: {EagerLimits: map[string]int{"ib": 1}},
		`Config.Priorities: unknown plugin "ib"`:  {Priorities: map[string]int{"ib": 1}},
		`Config.Instances[0] is nil`:              {Instances: []plugins.Plugin{nil}},
		`Config.Instances[0]: plugin name "A"`:    {Instances: []plugins.Plugin{plugin("A", 1)}},
		`Config.Instances[1]: a second plugin`:    {Instances: []plugins.Plugin{plugin("a", 1), plugin("a", 2)}},
	} {
		_, err := Resolve(c, registered, nil)
		assert.ErrorContains(t, err, want)
	}
}

func TestTheKeyIsNeverShown(t *testing.T) {
	for _, v := range []*Values{resolved(t, Config{Key: key}), resolved(t, Config{}, "SPINDLE_KEY="+key+"\n")} {
		assert.Equal(t, key, v.Key)
		assert.Equal(t, hidden, entry(t, v, "SPINDLE_KEY").Value)
		assert.NotContains(t, fmt.Sprint(v.Entries(), v.Warnings), key)
	}
	_, err := Resolve(Config{Key: key[:15]}, registered, nil)
	assert.EqualError(t, err, "Config.Key=(hidden): too short: want "+sharedKey.want)
	for _, bad := range []string{key[:15], hidden} {
		_, err = Resolve(Config{}, registered, []string{"SPINDLE_KEY=" + bad})
		assert.EqualError(t, err, "SPINDLE_KEY=(hidden): too short: want "+sharedKey.want)
	}
}

func TestReconnectTurnedOffInCodeBeatsTheEnvironment(t *testing.T) {
	assert.Zero(t, resolved(t, Config{Reconnect: -1}, "SPINDLE_RECONNECT=5s").Reconnect)
}

func TestPscomsNetworkCountsOnlyIfOursIsUnset(t *testing.T) {
	const theirs = "PSP_NETWORK=10.1.0.0"
	for want, v := range map[string]*Values{
		"[10.1.0.0] true": resolved(t, Config{}, theirs, "SPINDLE_NETWORK="),
		"[eth0] false":    resolved(t, Config{}, theirs, "SPINDLE_NETWORK=eth0"),
		"[eth1] false":    resolved(t, Config{Networks: []string{"eth1"}}, theirs),
	} {
		assert.Equal(t, want, fmt.Sprint(v.Networks, v.NetworksInherited))
		assert.Empty(t, v.Warnings)
	}
	_, err := Resolve(Config{}, registered, []string{"PSP_NETWORK=10/8"})
	assert.ErrorContains(t, err, `PSP_NETWORK="10/8"`)
}

func TestEveryBadValueIsReportedAtOnce(t *testing.T) {
	_, err := Resolve(Config{MaxConns: -1}, registered, []string{"SPINDLE_POLL=x"})
	assert.ErrorContains(t, err, "SPINDLE_POLL")
	assert.ErrorContains(t, err, "Config.MaxConns")
}

func TestAnyTextIsAValueOrAnErrorThatNamesItsVariable(t *testing.T) {
	entries := resolved(t, Config{}).Entries()
	rapid.Check(t, func(t *rapid.T) {
		variable := rapid.SampledFrom(entries).Draw(t, "entry").Variable
		text := rapid.OneOf(rapid.String(), rapid.StringMatching(`[-+0-9., kMsm]{0,12}`)).Draw(t, "text")
		if _, err := Resolve(Config{}, registered, []string{variable + "=" + text}); err != nil {
			require.ErrorContains(t, err, variable+"=")
			require.False(t, strings.ContainsFunc(err.Error(), unprintable), err)
		}
	})
}

func TestAnUnknownVariableIsAWarningThatNamesTheNearest(t *testing.T) {
	for typed, want := range map[string]string{
		"SPINDLE_PLUGIN":    "SPINDLE_PLUGINS",
		"SPINDLE_POL":       "SPINDLE_POLL",
		"spindle_poll":      "SPINDLE_POLL",
		"SPINDLE_LOG":       "SPINDLE_LOG_LEVEL",
		"SPINDLE_TIMEOUT":   "SPINDLE_PEER_TIMEOUT",
		"SPINDLE_TCP_EAGER": "SPINDLE_TCP_EAGER_LIMIT",
		"SPINDLE_INSECURE":  "in code only (Config.Insecure)",
	} {
		v := resolved(t, Config{}, typed+"=secret", "SPINDLE_UNSET=", "SPINDLES=1", "PATH=/bin")
		require.Len(t, v.Warnings, 1)
		assert.Contains(t, v.Warnings[0], typed)
		assert.True(t, strings.HasSuffix(v.Warnings[0], want), v.Warnings[0])
		assert.NotContains(t, v.Warnings[0], "secret")
	}
}

func TestPluginsComeBestFirst(t *testing.T) {
	for want, c := range map[string]Config{
		"shm my-net tcp":     {},
		"tcp shm my-net":     {Priorities: map[string]int{"tcp": math.MaxInt, "my-net": math.MinInt}},
		"my-net shm tcp":     {Priorities: map[string]int{"shm": 20}},
		"tcp shm (my-net)":   {Plugins: []string{"tcp", "shm"}},
		"tcp (shm) (my-net)": {Plugins: []string{"tcp"}},
		"new my-net tcp shm": {Instances: []plugins.Plugin{plugin("shm", 0), plugin("new", 99)}},
	} {
		var got []string
		for _, p := range resolved(t, c).Plugins {
			assert.Equal(t, p.Name, p.Info().Name)
			if p.Allowed {
				got = append(got, p.Name)
			} else {
				got = append(got, "("+p.Name+")")
			}
		}
		assert.Equal(t, want, strings.Join(got, " "))
	}
}

func TestResolveLeavesTheCallersSlicesAlone(t *testing.T) {
	c := Config{CPUs: []int{3, 1, 3}, Plugins: []string{"TCP"}}
	v := resolved(t, c)
	assert.Equal(t, []int{1, 3}, v.CPUs)
	assert.Equal(t, Config{CPUs: []int{3, 1, 3}, Plugins: []string{"TCP"}}, c)
}

func TestTheDefaultNameIsValidWhateverTheProgramIsCalled(t *testing.T) {
	assert.Equal(t, "app@db1:42", composeName("app", "db1", 42))
	for _, part := range []string{"", "a\nb", "\xff", strings.Repeat("é", 300), "x" + strings.Repeat("é", 300)} {
		_, err := nodeName.check(composeName(part, part, math.MaxInt))
		assert.NoError(t, err, "%q", part)
	}
}
