package spindle

import (
	"context"

	"github.com/spindle-go/spindle/internal/device"
	"github.com/spindle-go/spindle/plugins"
)

// ExposeDevice makes GPU memory a window, for Put and Get from the host's memory or
// a GPU's. mem must not be freed until the window is closed. AccessAtomic and Word
// give errors.ErrUnsupported, and Bytes is nil.
//
// With AccessWrite, a process of the same user on shared memory may copy from GPU to
// GPU. It can then read and write the whole allocation that mem lies in, until that
// is freed, and only the library keeps it to the window. If it is stopped in the
// middle of a PutDevice for longer than Close waits, it may still finish that copy.
func (n *Node) ExposeDevice(mem DeviceBuffer, a Access) (*Window, error) {
	w, err := n.engine.ExposeDevice(device.Buffer(mem), plugins.Rights(a))
	return (*Window)(w), err
}

// PutDevice is Put from GPU memory, to any window. If a driver fails, on either
// side, it returns the cause, and may have been done in part.
func (w *RemoteWindow) PutDevice(ctx context.Context, off int64, data DeviceBuffer) error {
	return w.engine().PutDevice(ctx, off, device.Buffer(data))
}

// GetDevice is Get into GPU memory, from any window.
func (w *RemoteWindow) GetDevice(ctx context.Context, off int64, buf DeviceBuffer) error {
	return w.engine().GetDevice(ctx, off, device.Buffer(buf))
}

// PostPutDevice starts a PutDevice and does not wait. data must stay unchanged until
// the request completes.
func (w *RemoteWindow) PostPutDevice(off int64, data DeviceBuffer) *Request {
	return (*Request)(w.engine().PostPutDevice(off, device.Buffer(data)))
}

// PostGetDevice starts a GetDevice and does not wait. buf must be left alone until
// the request completes.
func (w *RemoteWindow) PostGetDevice(off int64, buf DeviceBuffer) *Request {
	return (*Request)(w.engine().PostGetDevice(off, device.Buffer(buf)))
}
