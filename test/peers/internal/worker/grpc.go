package worker

import (
	"context"
	"net"
	"runtime"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/mem"
)

// grpcWindow is never full. Fixing it turns off the pings that would size it.
const grpcWindow = 16 << 20

func grpcServerOptions() []grpc.ServerOption {
	return []grpc.ServerOption{grpc.StaticStreamWindowSize(grpcWindow), grpc.StaticConnWindowSize(grpcWindow)}
}

func grpcDialOptions() []grpc.DialOption {
	return []grpc.DialOption{
		grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy(), grpc.WithDisableRetry(),
		grpc.WithStaticStreamWindowSize(grpcWindow), grpc.WithStaticConnWindowSize(grpcWindow),
	}
}

func grpcCalls(w *worker) (call, error) {
	addr, err := w.host(1, w.serveGRPC)
	if err != nil || w.rank != 0 {
		return nil, err
	}
	o := append(grpcDialOptions(), grpc.WithDefaultCallOptions(grpc.ForceCodecV2(rawCodec{})))
	conn, err := grpc.NewClient(addr, o...)
	if err != nil {
		return nil, err
	}
	w.cleanUp = append(w.cleanUp, conn.Close)
	return func(_ int, request, room []byte) ([]byte, error) {
		err := conn.Invoke(w.ctx, "/peers.Echo/Call", &request, &room)
		return room, err
	}, nil
}

func (w *worker) serveGRPC() (target string, err error) {
	network, addr := w.socketAddr()
	listener, err := net.Listen(network, addr)
	if err != nil {
		return "", err
	}
	workers := grpc.NumStreamWorkers(uint32(max(w.Goroutines, runtime.GOMAXPROCS(0))))
	o := append(grpcServerOptions(), grpc.ForceServerCodecV2(rawCodec{}), workers)
	server := grpc.NewServer(o...)
	echo := func(_ any, _ context.Context, decode func(any) error, _ grpc.UnaryServerInterceptor) (any, error) {
		data := new([]byte)
		return data, decode(data)
	}
	server.RegisterService(&grpc.ServiceDesc{
		ServiceName: "peers.Echo", Methods: []grpc.MethodDesc{{MethodName: "Call", Handler: echo}},
	}, nil)
	go func() { w.fail(server.Serve(listener)) }()
	w.cleanUp = append(w.cleanUp, infallible(server.Stop))
	if network == "unix" {
		return "unix:" + addr, nil
	}
	return "passthrough:///" + listener.Addr().String(), nil
}

// rawCodec carries a *[]byte as it is.
type rawCodec struct{}

func (rawCodec) Name() string { return "raw" }

func (rawCodec) Marshal(v any) (mem.BufferSlice, error) {
	return mem.BufferSlice{mem.SliceBuffer(*v.(*[]byte))}, nil
}

func (rawCodec) Unmarshal(data mem.BufferSlice, v any) error {
	into := v.(*[]byte)
	*into = (*into)[:0]
	for _, buffer := range data {
		*into = append(*into, buffer.ReadOnlyData()...)
	}
	return nil
}
