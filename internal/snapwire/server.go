package snapwire

import (
	"context"
	"fmt"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// maxClients are served at once. The others wait in the backlog.
	maxClients = 8
	// A client has requestTime to ask, and replyTime to read.
	requestTime = time.Second
	replyTime   = 10 * time.Second
	maxGather   = time.Minute
	// acceptPause is the wait when the process is out of descriptors.
	acceptPause = 100 * time.Millisecond
	// A node needs no descriptor of its own, so a program may have thousands. Their sockets
	// number maxSockets at most, and take one in descriptorShare of the process's limit.
	maxSockets      = 1024
	descriptorShare = 16
)

// openSockets counts those of the process.
var openSockets atomic.Int64

func listen(nodeID string) (*net.UnixListener, error) {
	var limit unix.Rlimit
	if err := unix.Getrlimit(unix.RLIMIT_NOFILE, &limit); err != nil {
		return nil, err
	}
	if most := int64(min(limit.Cur/descriptorShare, maxSockets)); openSockets.Add(1) > most {
		openSockets.Add(-1)
		return nil, fmt.Errorf("%d nodes of this process have a socket already", most)
	}
	l, err := net.ListenUnix("unix", Socket{os.Getpid(), KeyOf(nodeID)}.address())
	if err != nil {
		openSockets.Add(-1)
	}
	return l, err
}

// Serve answers for the node with that ID until stop is called, which waits for no client.
// answer's context ends then, and when the time for a Gather is over.
func Serve(nodeID string, answer func(context.Context, Request) Reply) (stop func(), err error) {
	l, err := listen(nodeID)
	if err != nil {
		return nil, err
	}
	life, end := context.WithCancel(context.Background())
	var running sync.WaitGroup
	seats := make(chan struct{}, maxClients)
	running.Go(func() {
		for life.Err() == nil {
			seats <- struct{}{} // every client ends with life
			c, err := l.AcceptUnix()
			if err == nil {
				running.Go(func() {
					serve(life, c, answer)
					<-seats
				})
				continue
			}
			<-seats
			select {
			case <-life.Done():
			case <-time.After(acceptPause):
			}
		}
	})
	return func() {
		if end(); l.Close() == nil { // else it has been stopped before
			openSockets.Add(-1)
		}
		running.Wait()
	}, nil
}

// serve ignores what goes wrong with c: that is the client's loss alone.
func serve(ctx context.Context, c *net.UnixConn, answer func(context.Context, Request) Reply) {
	defer closeWith(ctx, c)()
	if _, err := checkUser(c); err != nil {
		return
	}
	_ = c.SetDeadline(time.Now().Add(requestTime))
	var reply Reply
	if request, err := read[Request](c, maxRequestBytes); err != nil {
		reply.Error = err.Error()
	} else {
		ctx, cancel := context.WithTimeout(ctx, min(request.Gather, maxGather))
		reply = answer(ctx, request)
		cancel()
	}
	_ = c.SetDeadline(time.Now().Add(replyTime))
	_ = write(c, reply)
}
