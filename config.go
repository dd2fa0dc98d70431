package spindle

import (
	"cmp"
	"crypto/tls"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/rs/zerolog"

	"github.com/spindle-go/spindle/internal/settings"
	"github.com/spindle-go/spindle/plugins"
)

// Config configures a node. The zero Config is ready to use: a zero field takes
// its environment variable, else its default. [Open] rejects a bad value with an
// error that names the field or the variable, and [Node.Settings] reports what
// is in force. Sizes are in bytes, and timeouts are at least a millisecond.
type Config struct {
	// Name identifies the node in logs, in tools and to its peers: printable
	// UTF-8, at most 255 bytes. SPINDLE_NAME; by default program@host:pid.
	Name string

	// Plugins lists the plugins that connections may use, best first.
	// SPINDLE_PLUGINS; by default all of them, by priority.
	Plugins []string

	// Poll says how the node waits for messages. SPINDLE_POLL; by default
	// adaptive.
	Poll PollMode

	// CPUs pins the poller's thread to these CPUs, on Linux. A caller that
	// polls for itself stays where it is. SPINDLE_CPUS; by default not pinned.
	CPUs []int

	// Key is a secret of at least 16 bytes that all peers share. It
	// authenticates both sides and encrypts what travels over a socket, and is
	// never shown or logged. SPINDLE_KEY; by default none.
	// White space around it is dropped, such as a file's last newline.
	Key string

	// TLS does the same with certificates, for dialling and for listening. It
	// has no variable, and is an error together with Key.
	TLS *tls.Config

	// Insecure allows listening beyond this host with neither Key nor TLS:
	// anyone who can reach the port may connect, and traffic is not encrypted.
	// It has no variable, so that only the program can make that choice.
	Insecure bool

	// Networks picks the address that a listener on 0.0.0.0 or [::] reports:
	// this host's address in the first of them that it has one in. Each is a
	// network (10.1.0.0/16), an interface (eth1), or any address within a
	// network (10.1.0.0). SPINDLE_NETWORK, else PSP_NETWORK; by default the
	// interface of the default route.
	Networks []string

	// Advertise is the host or host:port that listeners beyond loopback report
	// instead of their own, as is needed behind NAT. SPINDLE_ADVERTISE; by
	// default none.
	Advertise string

	// SocketMode is the permissions of a unix:/path listener's file; connecting
	// takes write permission. SPINDLE_SOCKET_MODE; by default 0777 less the umask.
	SocketMode os.FileMode

	// SocketGroup is the group of that file, by name or number.
	// SPINDLE_SOCKET_GROUP; by default that of any new file in its folder.
	SocketGroup string

	// PeerTimeout is the silence after which a peer is lost; negative means
	// never. SPINDLE_PEER_TIMEOUT; by default 10 s.
	PeerTimeout time.Duration

	// Reconnect is how long a broken link may take to heal before the peer is
	// lost; negative means off. Both sides must set it, and the shorter time
	// counts. SPINDLE_RECONNECT; by default off.
	Reconnect time.Duration

	// CloseTimeout is how long Close waits without payload progress before it
	// gives up. SPINDLE_CLOSE_TIMEOUT; by default 10 s.
	CloseTimeout time.Duration

	// HandshakeTimeout is how long a handshake may take.
	// SPINDLE_HANDSHAKE_TIMEOUT; by default 10 s.
	HandshakeTimeout time.Duration

	// ConnBudget is the memory for one connection's unmatched messages, at
	// least 256 KiB. Past it, payloads wait at the sender. SPINDLE_CONN_BUDGET;
	// by default 16 MiB.
	ConnBudget int

	// NodeBudget is the memory for the unmatched messages of all connections,
	// at least 256 KiB. SPINDLE_NODE_BUDGET; by default 1 GiB, or a quarter of
	// the cgroup's memory limit if that is less.
	NodeBudget int

	// MaxAlloc is the largest message that is allocated for RecvMessage or a
	// handler. SPINDLE_MAX_ALLOC; by default 1 GiB.
	MaxAlloc int

	// ReplyQueue is the memory for the copies that Reply and TrySend make, per
	// connection and space, at least 4 KiB. SPINDLE_REPLY_QUEUE; by default
	// 4 MiB.
	ReplyQueue int

	// LoanBudget is the shared memory that one connection keeps for [Conn.Loan].
	// One loan alone may be larger. Past it, loans are private and are copied.
	// SPINDLE_LOAN_BUDGET; by default 256 MiB.
	LoanBudget int

	// MaxConns is the most connections that the node has at once. One that has
	// ended counts until its unread messages are received or discarded.
	// SPINDLE_MAX_CONNS; by default 16384.
	MaxConns int

	// Priorities ranks plugins by name, unless Plugins lists them: the highest
	// is tried first. SPINDLE_<PLUGIN>_PRIORITY; by default the plugin's own.
	Priorities map[string]int

	// EagerLimits gives, by plugin name, the largest message that is sent
	// without announcing it first: 0 to [plugins.MaxFrame].
	// SPINDLE_<PLUGIN>_EAGER_LIMIT; by default the plugin's own.
	EagerLimits map[string]int

	// PluginOptions gives plugins their own settings, by plugin and then by name,
	// such as {"verbs": {"device": "mlx5_0"}}. SPINDLE_<PLUGIN>_<NAME>.
	PluginOptions map[string]map[string]string

	// Instances are plugins that this node knows beside the registered ones.
	// An instance replaces a registered plugin of the same name.
	Instances []plugins.Plugin

	// Profile names the files that the node writes its traffic to when it closes:
	// NAME.RANK.prof, with the pid where there is no rank. SPINDLE_PROFILE; by default none.
	Profile string

	// ProfileLevel is 1 to count the library's own messages with the program's, or 2 to
	// keep them apart. SPINDLE_PROFILE_LEVEL; by default 2.
	ProfileLevel int

	// Trace is the folder where the node records its calls, states and messages.
	// SPINDLE_TRACE; by default none.
	Trace string

	// Inspect is "on" to let this user's tools, and the other members of the node's
	// groups, ask for snapshots, or "off". SPINDLE_INSPECT; by default on.
	Inspect string

	// LogLevel is the least severe level that the default logger writes: trace,
	// debug, info, warn, error or off. It does not apply to Logger.
	// SPINDLE_LOG_LEVEL; by default warn.
	LogLevel string

	// Logger takes the node's logs. By default they go to standard error.
	Logger *zerolog.Logger

	// System runs the node's actors, and is not shut down with the node. By
	// default the node has its own.
	System *actor.ActorSystem

	// IgnoreEnv makes the node read no SPINDLE_ variable, nor PSP_NETWORK.
	IgnoreEnv bool
}

// PollMode says how a node waits for messages.
type PollMode int

const (
	// PollDefault takes SPINDLE_POLL, else PollAdaptive.
	PollDefault PollMode = 0
	// PollAdaptive spins for as long as that has been paying, some tens of
	// microseconds at most, and then sleeps.
	PollAdaptive = PollMode(settings.PollAdaptive)
	// PollSpin never sleeps: the lowest latency, for the price of a core.
	PollSpin = PollMode(settings.PollSpin)
	// PollSleep never spins: the least CPU, for the price of a wake-up.
	PollSleep = PollMode(settings.PollSleep)
)

// String returns "default", or the word that SPINDLE_POLL takes for m.
func (m PollMode) String() string {
	if m == PollDefault {
		return "default"
	}
	return settings.Poll(m).String()
}

// resolve returns the settings in force, or an error that is ready for the user.
func (c Config) resolve() (*settings.Values, error) {
	var environ []string
	if !c.IgnoreEnv {
		environ = os.Environ()
	}
	values, err := settings.Resolve(settings.Config{
		Name:             c.Name,
		Plugins:          c.Plugins,
		Poll:             settings.Poll(c.Poll),
		CPUs:             c.CPUs,
		Key:              cmp.Or(strings.TrimSpace(c.Key), c.Key),
		Networks:         c.Networks,
		Advertise:        c.Advertise,
		SocketMode:       c.SocketMode,
		SocketGroup:      c.SocketGroup,
		PeerTimeout:      c.PeerTimeout,
		Reconnect:        c.Reconnect,
		CloseTimeout:     c.CloseTimeout,
		HandshakeTimeout: c.HandshakeTimeout,
		ConnBudget:       c.ConnBudget,
		NodeBudget:       c.NodeBudget,
		MaxAlloc:         c.MaxAlloc,
		ReplyQueue:       c.ReplyQueue,
		LoanBudget:       c.LoanBudget,
		PluginOptions:    c.PluginOptions,
		Profile:          c.Profile,
		ProfileLevel:     c.ProfileLevel,
		Trace:            c.Trace,
		Inspect:          c.Inspect,
		MaxConns:         c.MaxConns,
		LogLevel:         c.LogLevel,
		Priorities:       c.Priorities,
		EagerLimits:      c.EagerLimits,
		Instances:        c.Instances,
	}, plugins.Registered(), environ)
	if err != nil {
		return nil, fmt.Errorf("spindle: %w", err)
	}
	return values, nil
}
