// Package plugins is the contract between Spindle and its transports.
//
// A [Plugin] is opened once per node and gives a [Transport]. During a
// handshake the transport tries to give the connection a [Link], and the link
// carries frames. A plugin knows nothing of tags, matching or credits, and a
// link never blocks. Package plugintest holds the suite that each must pass.
package plugins

import (
	"context"
	"net"
	"os"

	"github.com/rs/zerolog"
)

// Plugin describes one kind of transport. It is shared between nodes, so any
// state belongs in the Transport.
type Plugin interface {
	// Info returns the same description on every call.
	Info() Info
	// Open prepares the plugin for one node. An error means that it cannot be
	// used on this host, and should say what to change.
	Open(Env) (Transport, error)
}

// Info describes a plugin and the defaults of its settings.
type Info struct {
	// Name is lower-case letters, digits and hyphens, such as "shm".
	Name string
	// Summary is one line for "spindle info".
	Summary string
	// Priority orders plugins: the highest is tried first. self has 100, shm 90,
	// verbs 50 and tcp 10.
	Priority int
	// EagerLimit is the largest message that is sent without an announcement,
	// at most MaxFrame.
	EagerLimit int
}

// Env is what a node gives to a plugin that it opens.
type Env struct {
	// Logger is the node's.
	Logger zerolog.Logger
	// Options holds those of a [Configurable] plugin that have been set, by name.
	Options map[string]string
	// Chosen says that the user has asked for the plugin: by listing it, or by giving
	// it a priority or an option. Any peer may propose one that is merely imported.
	Chosen bool
}

// Configurable is implemented by a Plugin that has settings of its own. Option
// "device" of plugin "verbs" is SPINDLE_VERBS_DEVICE, and in a node's Config
// PluginOptions["verbs"]["device"].
type Configurable interface {
	// Options returns the same on every call.
	Options() []Option
}

// Option describes one such setting.
type Option struct {
	// Name is lower-case letters, digits and hyphens.
	Name string
	// Help is one sentence on what it does. Want says in a few words which values
	// are valid, and Default what happens without one.
	Help, Want, Default string
	// Valid, if set, judges a value's form. A node with a bad one does not open.
	Valid func(value string) bool
}

// Transport is a plugin as opened by one node.
type Transport interface {
	// Connect runs on both sides of a handshake at once, and on many
	// handshakes concurrently. An error declines the connection: it becomes
	// the reason that users see, and both sides go on to the next plugin. If
	// only the peer declines, the link is closed without being started.
	// Connect returns soon after ctx ends, as the Session's calls do. ctx also
	// ends once Connect has returned, so the link must not depend on it. A key
	// or TLS protects the handshake's socket, and no other channel.
	Connect(ctx context.Context, s Session) (Link, error)
	// Close is called once, after every link has been closed.
	Close() error
}

// Ranked is implemented by a Transport whose rank depends on what it has found, such
// as hardware. That takes the place of Info.Priority, but not of a user's setting.
type Ranked interface {
	// Priority returns the same on every call.
	Priority() int
}

// MaxNote is the size limit of one note in a Session, and MaxFiles the number
// of files that it may carry.
const (
	MaxNote  = 16 << 10
	MaxFiles = 4
)

// Session lets the two sides of one attempt exchange notes, such as addresses
// and keys, over the handshake's socket. It is valid until Connect returns.
// What the peer sends is not to be trusted.
type Session interface {
	// Dialer reports whether this side dialled. Exactly one side did.
	Dialer() bool
	// PeerName is the name of the other node.
	PeerName() string
	// Send sends one note, and does not wait for Recv. Files need PassesFiles,
	// and stay the caller's.
	Send(note []byte, files ...*os.File) error
	// Recv returns the peer's next note, or an error if the peer has given
	// up. The caller closes the files. A proxy may have dropped them.
	Recv() (note []byte, files []*os.File, err error)
	// PassesFiles reports whether this side's socket is a Unix socket.
	PassesFiles() bool
	// TakeSocket returns the handshake's socket, for a link that carries its
	// frames there. The link neither reads nor writes it before Link.Start.
	// Start makes it the link's to close; until then it is the handshake's.
	TakeSocket() net.Conn
}

// Network is implemented by a Plugin that has its own places to meet, such as
// one that must do without the kernel. The address "NAME://place" leads to the
// plugin of that name. Such a place counts as local, and needs no key.
type Network interface {
	// Listen opens a place. The String of its address is the place, with
	// "NAME://" before it.
	Listen(place string) (net.Listener, error)
	// Dial connects to one. Sockets are buffered, and honour deadlines.
	Dial(ctx context.Context, place string) (net.Conn, error)
}
