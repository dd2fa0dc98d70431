// Package formats lists the protocols and file formats of a release, with their versions.
//
// Each version is a constant of the package that owns the format. Most are unexported, and
// the command links only some of those packages, so constants.go is generated from their
// source. A test fails if it is stale, or if a constant there has no format here.
package formats

//go:generate go test . -update

// Format is a protocol or a kind of file.
type Format struct {
	// Kind is "protocol" or "file".
	Kind    string `json:"kind"`
	Name    string `json:"name"`
	Version int    `json:"version"`
	// Oldest is the first version that is still spoken, where peers agree on one.
	Oldest  int    `json:"oldest,omitzero"`
	Summary string `json:"summary"`
}

// All returns the protocols, from the connection's own upwards, and then the files.
func All() []Format {
	return list(func(constant string) int { return constants[constant] })
}

func list(value func(constant string) int) []Format {
	protocol := func(name, constant, summary string) Format {
		return Format{Kind: "protocol", Name: name, Version: value(constant), Summary: summary}
	}
	file := func(name, constant, summary string) Format {
		return Format{Kind: "file", Name: name, Version: value(constant), Summary: summary}
	}
	wire := protocol("wire", "internal/handshake.highestVersion", "the handshake and the frames")
	wire.Oldest = value("internal/handshake.lowestVersion")
	return []Format{
		wire,
		protocol("window-key", "internal/wire.KeyVersion", "the key of a window"),
		protocol("shm", "shm.layoutVersion", "the layout of shared memory"),
		protocol("verbs", "verbs.version", "RDMA over a reliable connection"),
		protocol("verbs-ud", "verbs/internal/datagram.version", "RDMA over datagrams"),
		protocol("bridge", "plugins/internal/bridge.version", "frames over UCX and libfabric"),
		protocol("ucx", "plugins/ucx.version", "the ucx plugin's addresses and tokens"),
		protocol("fabric", "plugins/fabric/internal/plan.version", "the fabric plugin's addresses"),
		protocol("cuda", "cuda/internal/cu.handleVersion", "handles of GPU memory"),
		protocol("rpc", "rpc.version", "calls"),
		protocol("stream", "stream.version", "byte streams"),
		protocol("pubsub", "pubsub.version", "topics"),
		protocol("remote", "remote.wireVersion", "actors across processes"),
		protocol("group", "group.meetVersion", "the forming of groups"),
		protocol("launcher", "internal/jobwire.Version", "between spindle run and its ranks"),
		protocol("inspect", "internal/snapwire.Version", "between spindle ps and a program"),
		protocol("bench", "cmd/spindle/internal/bench.version", "between the ends of spindle bench"),
		file("trace", "internal/tracefile.Version", "what SPINDLE_TRACE records"),
		file("profile", "profile.Version", "what SPINDLE_PROFILE records"),
		file("snapshot", "snapshot.Version", "the JSON of a snapshot"),
	}
}
