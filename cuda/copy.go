package cuda

import (
	"fmt"
	"sync"

	"github.com/spindle-go/spindle"
	"github.com/spindle-go/spindle/internal/device"
)

const stageBytes = 2 << 20

// stage is pinned memory that a Device's own copies pass through, so that the
// driver never holds Go's. It lives as long as the Device.
type stage struct {
	sync.Mutex
	mem []byte
}

// CopyToDevice copies src to dst, of the same length. When it returns, the bytes are there.
func (d *Device) CopyToDevice(dst spindle.DeviceBuffer, src []byte) error {
	return d.failed("copy in", len(src), d.inPieces(dst, src, func(p uintptr, host, pinned []byte) error {
		copy(pinned, host)
		return wait(d.driver.ToDevice(p, pinned))
	}))
}

// CopyToHost copies src to dst, of the same length. It does not wait for kernels.
func (d *Device) CopyToHost(dst []byte, src spindle.DeviceBuffer) error {
	return d.failed("copy out", src.Len(), d.inPieces(src, dst, func(p uintptr, host, pinned []byte) error {
		if err := wait(d.driver.ToHost(pinned, p)); err != nil {
			return err
		}
		copy(host, pinned)
		return nil
	}))
}

func (d *Device) inPieces(b spindle.DeviceBuffer, host []byte, move func(p uintptr, host, pinned []byte) error) (err error) {
	switch {
	case b.Len() != len(host):
		return fmt.Errorf("the device buffer has %d bytes and the slice %d: cut the longer one", b.Len(), len(host))
	case len(host) == 0:
		return nil
	case !d.owns(b):
		return errOtherDevice
	}
	d.stage.Lock()
	defer d.stage.Unlock()
	for at := 0; at < len(host) && err == nil; at += stageBytes {
		n := min(len(host)-at, stageBytes)
		err = move(b.Pointer()+uintptr(at), host[at:][:n], d.stage.mem[:n])
	}
	return err
}

func wait(c device.Copy, err error) error {
	if err != nil {
		return err
	}
	return c.Wait()
}
