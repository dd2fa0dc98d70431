package spindle

import (
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/spindle-go/spindle/plugins"
	"github.com/spindle-go/spindle/plugins/tcp"
)

type withOptions struct{ plugins.Plugin }

func (withOptions) Options() []plugins.Option { return []plugins.Option{{Name: "depth"}} }

func TestEveryConfigFieldReachesItsSetting(t *testing.T) {
	values, err := Config{
		Name: "a", Plugins: []string{"tcp"}, Poll: PollSleep, CPUs: []int{1, 0},
		PeerTimeout: time.Second, CloseTimeout: 2 * time.Second, HandshakeTimeout: 3 * time.Second,
		ConnBudget: 1 << 20, NodeBudget: 2 << 20, MaxAlloc: 3 << 20, ReplyQueue: 5 << 20, MaxConns: 6,
		Priorities: map[string]int{"tcp": 7}, EagerLimits: map[string]int{"tcp": 8}, LogLevel: "info",
		Key: "0123456789abcdef", Reconnect: 4 * time.Second,
		Networks: []string{"eth1"}, Advertise: "gate", SocketMode: 0o660, SocketGroup: "staff",
		LoanBudget: 7 << 20, PluginOptions: map[string]map[string]string{"tcp": {"depth": "9"}},
		Profile: "p", ProfileLevel: 1, Trace: "t", Inspect: "off",
		Instances: []plugins.Plugin{withOptions{tcp.Plugin()}}, IgnoreEnv: true,
	}.resolve()
	require.NoError(t, err)

	given := make(map[string]string)
	fields := []string{"TLS", "Insecure", "Instances", "Logger", "System", "IgnoreEnv"} // these have no variable
	for _, s := range listSettings(values) {
		if s.Source == "config" {
			given[s.Field] = s.Value
			field, _, _ := strings.Cut(s.Field, "[")
			fields = append(fields, field)
		}
	}
	assert.Equal(t, map[string]string{
		"Name": "a", "Plugins": "tcp", "Poll": "sleep", "CPUs": "0-1",
		"PeerTimeout": "1s", "CloseTimeout": "2s", "HandshakeTimeout": "3s",
		"ConnBudget": "1MiB", "NodeBudget": "2MiB", "MaxAlloc": "3MiB", "ReplyQueue": "5MiB", "MaxConns": "6",
		`Priorities["tcp"]`: "7", `EagerLimits["tcp"]`: "8B", "LogLevel": "info",
		"Key": "(hidden)", "Reconnect": "4s",
		"Networks": "eth1", "Advertise": "gate", "SocketMode": "0660", "SocketGroup": "staff",
		"LoanBudget": "7MiB", `PluginOptions["tcp"]["depth"]`: "9",
		"Profile": "p", "ProfileLevel": "1", "Trace": "t", "Inspect": "off",
	}, given)
	for field := range reflect.TypeFor[Config]().Fields() {
		assert.Contains(t, fields, field.Name, "the table of settings lacks a field")
	}
}

func TestConfigReadsTheEnvironmentUnlessToldToIgnoreIt(t *testing.T) {
	t.Setenv("SPINDLE_POLL", "spin")
	t.Setenv("SPINDLE_POL", "spin")
	poll := func(c Config) (Setting, string) {
		values, err := c.resolve()
		require.NoError(t, err)
		list := listSettings(values)
		i := slices.IndexFunc(list, func(s Setting) bool { return s.Variable == "SPINDLE_POLL" })
		require.GreaterOrEqual(t, i, 0)
		return list[i], strings.Join(values.Warnings, "\n")
	}

	s, warnings := poll(Config{})
	assert.Equal(t, []string{"spin", "adaptive", "environment"}, []string{s.Value, s.Default, s.Source})
	assert.Contains(t, warnings, `"SPINDLE_POL"`)

	s, warnings = poll(Config{IgnoreEnv: true})
	assert.Equal(t, []string{"adaptive", "default"}, []string{s.Value, s.Source})
	assert.Empty(t, warnings)
}

func TestOpenNamesABadVariable(t *testing.T) {
	t.Setenv("SPINDLE_POLL", "fast")
	_, err := Open(Config{})
	assert.EqualError(t, err, `spindle: SPINDLE_POLL="fast": want adaptive, spin or sleep`)
}

func TestPollModesPrintAsTheVariableTakesThem(t *testing.T) {
	for mode, want := range map[PollMode]string{
		PollDefault: "default", PollAdaptive: "adaptive", PollSpin: "spin", PollSleep: "sleep", 9: "9",
	} {
		assert.Equal(t, want, mode.String())
	}
}
