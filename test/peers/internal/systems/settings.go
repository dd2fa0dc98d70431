package systems

import (
	"regexp"

	"github.com/spindle-go/spindle/test/peers/internal/job"
)

// setting is one configuration of a peer that is worth trying.
type setting struct {
	name string
	env  []string
}

// surelyEager is a size up to which no peer uses a rendezvous on shared memory.
const surelyEager = 1 << 10

// forSize leaves out a setting that differs only in how a rendezvous copies.
func forSize(size int, usual, otherRendezvous setting) []setting {
	if size <= surelyEager {
		return []setting{usual}
	}
	return []setting{usual, otherRendezvous}
}

func ucxSettings(j job.Job) []setting {
	if j.Link == job.UCX {
		return []setting{{j.Via, []string{"UCX_TLS=" + j.Via}}}
	}
	if j.Link == job.TCP {
		return []setting{{"", []string{"UCX_TLS=tcp", "UCX_NET_DEVICES=lo"}}}
	}
	if j.Work != job.PingPong && j.Work != job.Stream && !j.Work.Collective() {
		// The transport allocates the window, and the peer maps it: CMA plays no part.
		return []setting{{"posix", []string{"UCX_TLS=posix,self"}}, {"sysv", []string{"UCX_TLS=sysv,self"}}}
	}
	return forSize(j.Size,
		setting{"posix,cma", []string{"UCX_TLS=posix,cma,self"}},
		setting{"posix", []string{"UCX_TLS=posix,self"}})
}

var dottedNumber = regexp.MustCompile(`\d+(\.\d+)+`)

// versionIn finds the first version number in what a program says of itself.
func versionIn(about string) string {
	if version := dottedNumber.FindString(about); version != "" {
		return version
	}
	return "unknown"
}
