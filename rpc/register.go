package rpc

import (
	"context"
	"fmt"
	"maps"
)

// RawHandler answers a call without a codec. It appends the reply to dst, which is
// empty, and returns it. It must not keep request or dst, nor change the reply
// afterwards.
type RawHandler func(ctx context.Context, request, dst []byte) ([]byte, error)

// Option changes how a method is served.
type Option func(*handler)

// OnPoller promises that the handler is short and does not block. It then runs on
// the goroutine that polls for requests, and borrows what it is given: its context
// and a [Raw] request are valid only until it returns. The server thus allocates
// nothing for a raw call. A call that has had to wait, for room or for its bytes,
// runs on another goroutine, so the handler must still be safe from many.
func OnPoller() Option { return func(h *handler) { h.onPoller = true } }

// handler is a registered method.
type handler struct {
	name     string
	serve    RawHandler
	onPoller bool
	pace     pace
}

// Register makes s answer m with f, which may block and may make calls itself. It
// fails if the name is taken. It may be called while s is serving.
func Register[Req, Resp any](s *Server, m Method[Req, Resp], f func(context.Context, Req) (Resp, error), options ...Option) error {
	if err := m.check(); err != nil {
		return err
	}
	h, err := newHandler(m.name, options)
	if err != nil {
		return err
	}
	decode := m.request.Decode
	if _, raw := any(m.request).(BytesCodec); raw && h.onPoller {
		decode = any(func(data []byte) ([]byte, error) { return data, nil }).(func([]byte) (Req, error))
	}
	if f == nil {
		return s.register(h)
	}
	h.serve = func(ctx context.Context, data, dst []byte) ([]byte, error) {
		request, err := decode(data)
		if err != nil {
			return nil, newError(ErrInvalid, "the server cannot decode the request: %w", err)
		}
		response, err := f(ctx, request)
		if err != nil {
			return nil, err
		}
		if dst, err = m.response.Append(dst, response); err != nil {
			return nil, newError(ErrInvalid, "the server cannot encode the response: %w", err)
		}
		return dst, nil
	}
	return s.register(h)
}

// RegisterRaw is [Register] for a handler that works in the server's buffers.
func RegisterRaw(s *Server, name string, f RawHandler, options ...Option) error {
	h, err := newHandler(name, options)
	if err != nil {
		return err
	}
	h.serve = f
	return s.register(h)
}

func newHandler(name string, options []Option) (*handler, error) {
	h := &handler{name: name}
	for _, option := range options {
		if option == nil {
			return nil, fmt.Errorf("rpc: register %q: an option is nil", name)
		}
		option(h)
	}
	return h, nil
}

func (s *Server) register(h *handler) error {
	if s == nil {
		return fmt.Errorf("rpc: register %q: the server is nil", h.name)
	}
	if err := checkName(h.name); err != nil {
		return err
	}
	if h.serve == nil {
		return fmt.Errorf("rpc: register %q: the handler is nil", h.name)
	}
	if chain := s.config.Interceptors; len(chain) != 0 {
		serve := h.serve
		h.serve = func(ctx context.Context, request, dst []byte) (reply []byte, err error) {
			err = intercept(ctx, chain, h.name, func(ctx context.Context) (err error) {
				reply, err = serve(ctx, request, dst)
				return err
			})
			return reply, err
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	handlers := maps.Clone(*s.handlers.Load())
	if handlers[h.name] != nil {
		return fmt.Errorf("rpc: register %q: the name is taken", h.name)
	}
	handlers[h.name] = h
	s.handlers.Store(&handlers)
	return nil
}
