package ibv

import (
	"fmt"
	"strconv"

	"github.com/spindle-go/spindle/plugins"
)

// Options describes the settings that Open takes.
func Options() []plugins.Option {
	return []plugins.Option{{
		Name: "device", Help: "The RDMA device.",
		Want: "a name that ibv_devices lists", Default: "the one with the best active port",
	}, {
		Name: "port", Help: "The port of the RDMA device.",
		Want: "a number from 1 to 255", Default: "the best active one",
		Valid: func(value string) bool { return number(value) >= 1 },
	}, {
		Name: "gid", Help: "The index of the port's address, as ibv_devinfo -v lists it.",
		Want: "a number from 0 to 255", Default: "a routable RoCE v2 address, or 0 on InfiniBand",
		Valid: func(value string) bool { return number(value) >= 0 },
	}}
}

// wish is what the options ask for. An empty name or a negative number leaves
// the choice to us.
type wish struct {
	device    string
	port, gid int
}

func parseWish(options map[string]string) (wish, error) {
	for _, o := range Options() {
		if value := options[o.Name]; value != "" && o.Valid != nil && !o.Valid(value) {
			return wish{}, fmt.Errorf("option %s is %q: want %s", o.Name, value, o.Want)
		}
	}
	return wish{options["device"], number(options["port"]), number(options["gid"])}, nil
}

// number returns the value of a byte in decimal, or -1.
func number(text string) int {
	n, err := strconv.ParseUint(text, 10, 8)
	if err != nil {
		return -1
	}
	return int(n)
}
