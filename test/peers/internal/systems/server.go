package systems

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/spindle-go/spindle/test/peers/internal/host"
	"github.com/spindle-go/spindle/test/peers/internal/job"
)

// serve starts a tool's server. The trial runs its client, whose output gives the
// time per message.
func serve(ctx context.Context, cpus [2]int, env []string, server, client func(port string) []string, parse func(string) (float64, error)) (Trial, error) {
	port, err := freePort()
	if err != nil {
		return Trial{}, err
	}
	process, err := host.Start(host.Command{Args: server(strconv.Itoa(port)), Env: env, CPUs: cpus[1:]})
	if err != nil {
		return Trial{}, err
	}
	if err := awaitListener(ctx, process, port); err != nil {
		process.Stop()
		return Trial{}, err
	}
	return Trial{
		Run: func(ctx context.Context) ([]job.Tally, error) {
			output, err := host.Output(ctx, host.Command{Args: client(strconv.Itoa(port)), Env: env, CPUs: cpus[:1]})
			if err == nil {
				err = process.Wait(ctx)
			}
			if err != nil {
				return nil, err
			}
			ns, err := parse(output)
			return []job.Tally{{job.Messages: 1, job.Elapsed: ns}}, err
		},
		Close: func() error {
			process.Stop()
			return nil
		},
	}, nil
}

// freePort can race with nobody: the network is private, and runs take turns.
func freePort() (int, error) {
	l, err := net.ListenTCP("tcp4", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return 0, err
	}
	return int(l.Addr().(*net.TCPAddr).AddrPort().Port()), l.Close()
}

// awaitListener watches the kernel's table: the server would take a trial
// connection for its one client.
func awaitListener(ctx context.Context, server *host.Process, port int) error {
	tick := time.NewTicker(2 * time.Millisecond)
	defer tick.Stop()
	for {
		table, err := os.ReadFile("/proc/net/tcp")
		if err != nil || listening(string(table), port) {
			return err
		}
		select {
		case <-tick.C:
			continue
		case <-server.Done():
		case <-ctx.Done():
		}
		return errors.Join(errors.New("the server did not listen"), server.Wait(ctx))
	}
}

func listening(table string, port int) bool {
	const stateListen = "0A"
	for line := range strings.Lines(table) {
		fields := strings.Fields(line)
		if len(fields) > 3 && strings.HasSuffix(fields[1], fmt.Sprintf(":%04X", port)) && fields[3] == stateListen {
			return true
		}
	}
	return false
}
