package settings

import (
	"math"
	"os"
	"strings"
	"time"

	"github.com/rs/zerolog"

	"github.com/spindle-go/spindle/internal/size"
	"github.com/spindle-go/spindle/plugins"
)

const (
	minBudget = 256 * size.KiB
	// maxBytes leaves room to add and scale byte counts without overflow.
	maxBytes = min(1<<50, math.MaxInt)
)

// table defines every setting, bound to its place in c and in v. memory is the
// cgroup's limit in bytes.
func table(c Config, v *Values, memory int) []row {
	rows := []row{
		setting[string]{
			variable: "SPINDLE_NAME", field: "Name", given: nonZero(c.Name), into: &v.Name,
			kind: nodeName, fallback: defaultName(), rule: "program@host:pid",
			help: "The node's name in logs, in tools and to its peers.",
		},
		setting[[]string]{
			variable: "SPINDLE_PLUGINS", field: "Plugins", given: nonEmpty(c.Plugins), into: &v.allowed,
			kind: pluginList(v.Plugins), rule: "all, by priority",
			help: "The plugins that connections may use, best first.",
		},
		setting[Poll]{
			variable: "SPINDLE_POLL", field: "Poll", given: nonZero(c.Poll), into: &v.Poll,
			kind: pollModes, fallback: PollAdaptive,
			help: "How the node waits: spin briefly and then sleep, always spin, or never spin.",
		},
		setting[[]int]{
			variable: "SPINDLE_CPUS", field: "CPUs", given: nonEmpty(c.CPUs), into: &v.CPUs,
			kind: cpuList, rule: "not pinned",
			help: "The CPUs that the poller's thread is pinned to (Linux).",
		},
		setting[string]{
			variable: "SPINDLE_KEY", field: "Key", given: nonZero(c.Key), into: &v.Key,
			kind: sharedKey, rule: "none",
			help: "The secret that peers share, to authenticate each other and to encrypt.",
		},
		setting[[]string]{
			variable: ownNetwork, alias: pscomNetwork, field: "Networks", given: nonEmpty(c.Networks), into: &v.Networks,
			kind: networkList, rule: pscomNetwork + ", else the default route's interface",
			help: "Where a listener on 0.0.0.0 or [::] takes the address that it reports, best first.",
		},
		setting[string]{
			variable: "SPINDLE_ADVERTISE", field: "Advertise", givenText: c.Advertise, into: &v.Advertise,
			kind: advertised, rule: "none",
			help: "The address that listeners beyond loopback report instead of their own, as behind NAT.",
		},
		setting[os.FileMode]{
			variable: "SPINDLE_SOCKET_MODE", field: "SocketMode", given: nonZero(c.SocketMode), into: &v.SocketMode,
			kind: permissions, rule: "0777 less the umask",
			help: "The permissions of a unix:/path listener's file.",
		},
		setting[string]{
			variable: "SPINDLE_SOCKET_GROUP", field: "SocketGroup", givenText: c.SocketGroup, into: &v.SocketGroup,
			kind: groupName, rule: "that of any new file",
			help: "The group of a unix:/path listener's file.",
		},
		setting[time.Duration]{
			variable: "SPINDLE_PEER_TIMEOUT", field: "PeerTimeout", given: nonZero(c.PeerTimeout), into: &v.PeerTimeout,
			kind: timeoutOrNever, fallback: 10 * time.Second,
			help: "The silence after which a peer is lost.",
		},
		setting[time.Duration]{
			variable: "SPINDLE_RECONNECT", field: "Reconnect", given: nonZero(c.Reconnect), into: &v.Reconnect,
			kind: timeoutOrOff,
			help: "How long a broken link may take to heal, if both sides set it.",
		},
		setting[time.Duration]{
			variable: "SPINDLE_CLOSE_TIMEOUT", field: "CloseTimeout", given: nonZero(c.CloseTimeout), into: &v.CloseTimeout,
			kind: timeout, fallback: 10 * time.Second,
			help: "How long Close waits without payload progress before it gives up.",
		},
		setting[time.Duration]{
			variable: "SPINDLE_HANDSHAKE_TIMEOUT", field: "HandshakeTimeout", given: nonZero(c.HandshakeTimeout), into: &v.HandshakeTimeout,
			kind: timeout, fallback: 10 * time.Second,
			help: "How long a handshake may take.",
		},
		setting[int]{
			variable: "SPINDLE_CONN_BUDGET", field: "ConnBudget", given: nonZero(c.ConnBudget), into: &v.ConnBudget,
			kind: byteCount(minBudget, maxBytes), fallback: 16 * size.MiB,
			help: "The memory for one connection's unmatched messages.",
		},
		setting[int]{
			variable: "SPINDLE_NODE_BUDGET", field: "NodeBudget", given: nonZero(c.NodeBudget), into: &v.NodeBudget,
			kind: byteCount(minBudget, maxBytes), fallback: max(minBudget, min(size.GiB, memory/4)),
			rule: "1GiB, or a quarter of the cgroup's memory limit if that is less",
			help: "The memory for the unmatched messages of all connections.",
		},
		setting[int]{
			variable: "SPINDLE_MAX_ALLOC", field: "MaxAlloc", given: nonZero(c.MaxAlloc), into: &v.MaxAlloc,
			kind: byteCount(1, maxBytes), fallback: size.GiB,
			help: "The largest message that is allocated for RecvMessage or a handler.",
		},
		setting[int]{
			variable: "SPINDLE_REPLY_QUEUE", field: "ReplyQueue", given: nonZero(c.ReplyQueue), into: &v.ReplyQueue,
			kind: byteCount(4*size.KiB, maxBytes), fallback: 4 * size.MiB,
			help: "The memory for copies made by Reply and TrySend, per connection and space.",
		},
		setting[int]{
			variable: "SPINDLE_LOAN_BUDGET", field: "LoanBudget", given: nonZero(c.LoanBudget), into: &v.LoanBudget,
			kind: byteCount(1, maxBytes), fallback: 256 * size.MiB,
			help: "The shared memory for one connection's loans; further ones are copied.",
		},
		setting[int]{
			variable: "SPINDLE_MAX_CONNS", field: "MaxConns", given: nonZero(c.MaxConns), into: &v.MaxConns,
			kind: integer(1, math.MaxInt32), fallback: 16384,
			help: "The most connections that the node has at once, ended ones with unread messages included.",
		},
		setting[string]{
			variable: "SPINDLE_PROFILE", field: "Profile", givenText: c.Profile, into: &v.Profile,
			kind: filePath, rule: "none",
			help: "The NAME of the traffic profile NAME.RANK.prof that the node writes when it closes.",
		},
		setting[int]{
			variable: "SPINDLE_PROFILE_LEVEL", field: "ProfileLevel", given: nonZero(c.ProfileLevel), into: &v.ProfileLevel,
			kind: integer(1, 2), fallback: 2,
			help: "1 counts the library's own messages with the program's; 2 keeps them apart.",
		},
		setting[string]{
			variable: "SPINDLE_TRACE", field: "Trace", givenText: c.Trace, into: &v.Trace,
			kind: filePath, rule: "none",
			help: "The folder where the node records its calls, states and messages.",
		},
		setting[bool]{
			variable: "SPINDLE_INSPECT", field: "Inspect", givenText: c.Inspect, into: &v.Inspect,
			kind: onOrOff, fallback: true,
			help: "Whether this user's tools, and the members of the node's groups, may ask for snapshots.",
		},
		setting[zerolog.Level]{
			variable: "SPINDLE_LOG_LEVEL", field: "LogLevel", givenText: c.LogLevel, into: &v.LogLevel,
			kind: logLevels, fallback: zerolog.WarnLevel,
			help: "The least severe level that the default logger writes.",
		},
	}
	for i := range v.Plugins {
		p := &v.Plugins[i]
		stem := prefix + variableName(p.Name)
		key := `["` + p.Name + `"]`
		rows = append(rows,
			setting[int]{
				variable: stem + "_PRIORITY", field: "Priorities" + key, given: lookup(c.Priorities, p.Name), into: &p.Priority,
				kind: integer(math.MinInt, math.MaxInt), fallback: p.Priority,
				help: "The rank of " + p.Name + " unless plugins are listed: the highest is tried first.",
			},
			setting[int]{
				variable: stem + "_EAGER_LIMIT", field: "EagerLimits" + key, given: lookup(c.EagerLimits, p.Name), into: &p.EagerLimit,
				kind: byteCount(0, plugins.MaxFrame), fallback: p.EagerLimit,
				help: "The largest message that " + p.Name + " sends without announcing it first.",
			},
		)
		rows = append(rows, p.optionRows(c.PluginOptions[p.Name])...)
	}
	return rows
}

func variableName(name string) string { return strings.ToUpper(strings.ReplaceAll(name, "-", "_")) }
