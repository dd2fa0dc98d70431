package main

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/spindle-go/spindle/observe/view"
)

// headerPatience is how long a browser may take to send its request.
const headerPatience = 10 * time.Second

type pageServer struct {
	server  *http.Server
	handler *view.Handler
	failed  chan error
}

func servePage(cmd *cobra.Command, listener net.Listener, handler *view.Handler) *pageServer {
	p := &pageServer{&http.Server{Handler: handler, ReadHeaderTimeout: headerPatience}, handler, make(chan error, 1)}
	go func() { p.failed <- p.server.Serve(listener) }()
	fmt.Fprintf(cmd.ErrOrStderr(), "open http://%s/#token=%s\n", listener.Addr(), handler.Token())
	return p
}

func (p *pageServer) until(interrupted <-chan os.Signal) (err error) {
	select {
	case <-interrupted:
	case err = <-p.failed:
	}
	return errors.Join(err, p.close())
}

func (p *pageServer) close() error { return errors.Join(p.server.Close(), p.handler.Close()) }
