package card

import (
	"fmt"

	"github.com/spindle-go/spindle/plugins"
)

// deviceLink is a link of a card that reaches GPU memory.
type deviceLink struct{ *link }

func (l deviceLink) RegisterDevice(mem plugins.DeviceMemory, rights plugins.Rights) (plugins.Region, error) {
	if rights&plugins.MayAtomic != 0 {
		panic("card: RegisterDevice with MayAtomic")
	}
	bytes, err := l.p.options.Device(mem.Pointer, mem.Len)
	if err != nil {
		return nil, err
	}
	return l.Register(bytes, rights)
}

func (l deviceLink) PostDevice(op plugins.Operation, local plugins.DeviceMemory) (err error) {
	if isAtomic(op.Kind) || op.Local != nil {
		panic(fmt.Sprintf("card: PostDevice of kind %d, with %d bytes of the host's", op.Kind, len(op.Local)))
	}
	if op.Local, err = l.p.options.Device(local.Pointer, local.Len); err != nil {
		return err
	}
	return l.Post(op)
}
