package main

import (
	"fmt"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/asynkron/protoactor-go/cluster"
	"google.golang.org/protobuf/types/known/emptypb"
	"google.golang.org/protobuf/types/known/structpb"
)

const counterKind = "counter"

// counter is the virtual actor. It answers a visit with its count and its host.
type counter struct{ count int }

func (a *counter) Receive(c actor.Context) {
	if _, ok := c.Message().(*emptypb.Empty); ok {
		a.count++
		c.Respond(&structpb.Struct{Fields: map[string]*structpb.Value{
			"count": structpb.NewNumberValue(float64(a.count)),
			"host":  structpb.NewStringValue(c.Self().Address),
		}})
	}
}

type visit struct {
	count int
	host  string
}

func visitCounter(c *cluster.Cluster, name string) (visit, error) {
	answer, err := c.Request(name, counterKind, &emptypb.Empty{}, cluster.WithTimeout(time.Minute))
	if err != nil {
		return visit{}, fmt.Errorf("visit %s: %w", name, err)
	}
	fields := answer.(*structpb.Struct).Fields
	return visit{count: int(fields["count"].GetNumberValue()), host: fields["host"].GetStringValue()}, nil
}
