package ibv

import (
	"errors"
	"fmt"
	"os"
	"strconv"

	"golang.org/x/sys/unix"
)

// host says where a machine keeps what RDMA needs.
type host struct{ devices, nodes, library string }

var thisHost = host{"/sys/class/infiniband", "/dev/infiniband", "libibverbs.so.1"}

// Open opens the best port that the [Options] allow. An error says what to
// change. On a host without a device it costs one system call.
func Open(options map[string]string) (*Device, error) { return thisHost.open(options) }

func (h host) open(options map[string]string) (*Device, error) {
	if errUnsupported != nil {
		return nil, errUnsupported
	}
	w, err := parseWish(options)
	if err != nil {
		return nil, err
	}
	known, _ := os.ReadDir(h.devices)
	if len(known) == 0 {
		return nil, errors.New("this host has no RDMA device: load the card's driver, or add a software one with rdma link add")
	}
	if nodes, _ := os.ReadDir(h.nodes); len(nodes) == 0 {
		return nil, fmt.Errorf("%s is missing or empty: load the module ib_uverbs, and give a container that directory's devices", h.nodes)
	}
	lib, err := load(h.library)
	if err != nil {
		return nil, err
	}
	var count int32
	list, _ := call(lib.listDevices, ref(&count))
	if list != 0 {
		defer call(lib.freeDevices, val(list)) //nolint:errcheck // It returns nothing.
	}
	if list == 0 || count <= 0 {
		return nil, fmt.Errorf("libibverbs has no provider for %s: install rdma-core's (on Debian and Ubuntu, ibverbs-providers)", known[0].Name())
	}
	return lib.openBest(list, int(count), w)
}

func (l *library) openBest(list uintptr, count int, w wish) (*Device, error) {
	surveys := make([]survey, count)
	devices := make([]*Device, count)
	defer func() {
		for _, d := range devices {
			_ = d.Close()
		}
	}()
	for i := range surveys {
		s := &surveys[i]
		handle := peek[uintptr](list + uintptr(i*strconv.IntSize/8))
		head := peek[cDevice](handle)
		s.name = unix.ByteSliceToString(head.name[:])
		switch {
		case w.device != "" && w.device != s.name:
		case head.transport != transportInfiniBand:
			s.err = fmt.Errorf("%s is neither InfiniBand nor RoCE: use another device", s.name)
		default:
			devices[i] = &Device{lib: l, Name: s.name}
			s.err = devices[i].survey(handle, s)
		}
	}
	c, err := choose(surveys, w)
	if err != nil {
		return nil, err
	}
	d := devices[c.device]
	devices[c.device] = nil
	d.settle(surveys[c.device], c.gid)
	return d, nil
}

// maxGIDs is as many entries as one request to the kernel has room for.
const maxGIDs = 2047

// survey opens the device and fills s.
func (d *Device) survey(handle uintptr, s *survey) (err error) {
	if d.context, err = create("open "+d.Name, d.lib.openDevice, val(handle)); err != nil {
		return fmt.Errorf("%w: check that this user may read and write %s/uverbs*", err, thisHost.nodes)
	}
	d.ops = peek[cContext](d.context)
	if err := invoke("query "+d.Name, d.lib.queryDevice, val(d.context), ref(&s.attr)); err != nil {
		return err
	}
	s.ports = make([]cPortAttr, s.attr.ports)
	for i := range s.ports {
		if s.ports[i], err = d.queryPort(i + 1); err != nil {
			return err
		}
	}
	gids := make([]cGID, maxGIDs)
	found, _ := call(d.lib.queryGIDs, val(d.context), ref(&gids[0]), val(len(gids)), val(0), val(gidEntryBytes))
	if int(found) < 0 {
		return fmt.Errorf("list the GIDs of %s: %w", d.Name, unix.Errno(-found))
	}
	s.gids = gids[:found]
	return nil
}
