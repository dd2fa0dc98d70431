package harness

import (
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/spindle-go/spindle"
	_ "github.com/spindle-go/spindle/plugins/fabric" // for HARNESS_PLUGINS
	_ "github.com/spindle-go/spindle/plugins/ucx"    // for HARNESS_PLUGINS
	_ "github.com/spindle-go/spindle/verbs"          // for HARNESS_PLUGINS
)

const (
	// pluginsVariable lists the plugins to play on, with commas between them.
	pluginsVariable = "HARNESS_PLUGINS"
	// eitherVariable is set to play a scene on only one of shm and tcp.
	eitherVariable = "HARNESS_EITHER"
	// rdmaVariable is set where there has to be an RDMA device.
	rdmaVariable = "HARNESS_RDMA"
)

// Plugin is a transport that scenes are played on.
type Plugin struct {
	// Name is the plugin's, and the subtest's.
	Name string
	// OneNode says that it connects a node to itself only, so that the peer's
	// role is played by a goroutine on the main side's node.
	OneNode bool
}

// Registers reports whether its links are a plugins.Accessor, so that windows and
// the buffers of large messages are registered.
func (p Plugin) Registers() bool {
	if p.Name == "fabric" && os.Getenv("SPINDLE_FABRIC_LIBRARY") == "" {
		// The system's libfabric is taken to be 1.17, whose tcp gets no operations.
		provider := os.Getenv("SPINDLE_FABRIC_PROVIDER")
		return provider != "" && !strings.HasPrefix(provider, "tcp")
	}
	return slices.Contains([]string{"verbs", "ucx", "fabric"}, p.Name)
}

// Emulates reports whether a library does in software what a card would, and so
// only while the memory's owner runs.
func (p Plugin) Emulates() bool {
	return p.Registers() && p.Name != "verbs" && os.Getenv(rdmaVariable) == ""
}

// Plugins lists those in HARNESS_PLUGINS, else the [DefaultPlugins].
func Plugins() []Plugin {
	var list []Plugin
	for name := range strings.SplitSeq(os.Getenv(pluginsVariable), ",") {
		if name = strings.TrimSpace(name); name != "" {
			list = append(list, Plugin{Name: name, OneNode: name == "self"})
		}
	}
	if list == nil {
		return DefaultPlugins()
	}
	return list
}

// DefaultPlugins lists those that this system has without a device. A plugin
// added here is held to every test that uses the harness.
func DefaultPlugins() []Plugin {
	list := []Plugin{{Name: "tcp"}, {Name: "self", OneNode: true}}
	if runtime.GOOS == "linux" {
		list = append([]Plugin{{Name: "shm"}}, list...)
	}
	return list
}

// require skips the test if the plugin lacks its device, unless there has to be one.
func (p Plugin) require(t *testing.T) {
	if slices.Contains(DefaultPlugins(), p) {
		return
	}
	reasons, err := unusable()
	if err != nil {
		t.Fatalf("%s: %v", pluginsVariable, err)
	}
	if why := reasons[p.Name]; why != nil && os.Getenv(rdmaVariable)+os.Getenv("CI") != "" {
		t.Fatalf("%s or CI is set, but %s is not usable: %v", rdmaVariable, p.Name, why)
	} else if why != nil {
		t.Skipf("%s is not usable here (go run ./test/vm has a device): %v", p.Name, why)
	}
}

// unusable gives the reason for each of Plugins that a node cannot open.
var unusable = sync.OnceValues(func() (map[string]error, error) {
	config := spindle.Config{LogLevel: "off"}
	for _, p := range append(Plugins(), Plugin{Name: "tcp"}) { // a node needs one that works
		if !slices.Contains(config.Plugins, p.Name) {
			config.Plugins = append(config.Plugins, p.Name)
		}
	}
	node, err := spindle.Open(config)
	if err != nil {
		return nil, err
	}
	reasons := map[string]error{}
	for _, p := range node.Plugins() {
		reasons[p.Name] = p.Err
	}
	return reasons, node.Close()
})
