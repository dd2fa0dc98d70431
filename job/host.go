package job

import (
	"cmp"
	"fmt"
	"runtime"
	"strings"
)

// Host describes a machine's processor. An empty field is unknown.
type Host struct {
	// CPUType is the architecture, such as amd64, and CPUModel the maker's name for
	// the processor.
	CPUType, CPUModel string
}

// ThisHost describes the machine that the process runs on.
func ThisHost() Host { return Host{CPUType: runtime.GOARCH, CPUModel: cpuModel()} }

// A model is the rest of the text, so only a type needs its dots escaped.
var (
	escapeType   = strings.NewReplacer("%", "%25", "$", "%24", ".", "%2E")
	escapeModel  = strings.NewReplacer("%", "%25", "$", "%24")
	unescapeHost = strings.NewReplacer("%25", "%", "%24", "$", "%2E", ".")
)

// String returns type.model, with $ for an unknown part. A % or $ in either part,
// and a dot in the type, print as %25, %24 and %2E.
func (h Host) String() string {
	return cmp.Or(escapeType.Replace(h.CPUType), "$") + "." + cmp.Or(escapeModel.Replace(h.CPUModel), "$")
}

// ParseHost reads what String prints.
func ParseHost(text string) (Host, error) {
	cpuType, model, _ := strings.Cut(text, ".")
	if cpuType == "" || model == "" {
		return Host{}, fmt.Errorf("job: host %.64q: want type.model, with $ for an unknown part", text)
	}
	part := func(text string) string {
		if text == "$" {
			return ""
		}
		return unescapeHost.Replace(text)
	}
	return Host{CPUType: part(cpuType), CPUModel: part(model)}, nil
}

// MarshalText returns what String does.
func (h Host) MarshalText() ([]byte, error) { return []byte(h.String()), nil }

// UnmarshalText is ParseHost. An error leaves h as it was.
func (h *Host) UnmarshalText(text []byte) error { return unmarshal(h, text, ParseHost) }
