package ibv

import (
	"errors"
	"fmt"

	"golang.org/x/sys/unix"
)

// library holds the addresses of libibverbs's functions.
type library struct {
	listDevices, freeDevices, openDevice, closeDevice uintptr
	queryDevice, queryPort, queryGIDs                 uintptr
	allocDomain, freeDomain, register, deregister     uintptr
	createChannel, destroyChannel, getEvent, ackEvent uintptr
	createCQ, destroyCQ, createRoute, destroyRoute    uintptr
	createQP, modifyQP, destroyQP                     uintptr
}

func load(name string) (*library, error) {
	find, err := dlopen(name)
	if err != nil {
		return nil, fmt.Errorf("cannot load libibverbs (%w): install rdma-core (on Debian and Ubuntu, libibverbs1 and ibverbs-providers)", err)
	}
	l := new(library)
	for symbol, f := range map[string]*uintptr{
		"ibv_get_device_list": &l.listDevices, "ibv_free_device_list": &l.freeDevices,
		"ibv_open_device": &l.openDevice, "ibv_close_device": &l.closeDevice,
		"ibv_query_device": &l.queryDevice, "ibv_query_port": &l.queryPort, "_ibv_query_gid_table": &l.queryGIDs,
		"ibv_alloc_pd": &l.allocDomain, "ibv_dealloc_pd": &l.freeDomain,
		"ibv_reg_mr": &l.register, "ibv_dereg_mr": &l.deregister,
		"ibv_create_comp_channel": &l.createChannel, "ibv_destroy_comp_channel": &l.destroyChannel,
		"ibv_get_cq_event": &l.getEvent, "ibv_ack_cq_events": &l.ackEvent,
		"ibv_create_cq": &l.createCQ, "ibv_destroy_cq": &l.destroyCQ,
		"ibv_create_ah": &l.createRoute, "ibv_destroy_ah": &l.destroyRoute,
		"ibv_create_qp": &l.createQP, "ibv_modify_qp": &l.modifyQP, "ibv_destroy_qp": &l.destroyQP,
	} {
		if *f = find(symbol); *f == 0 {
			return nil, fmt.Errorf("%s lacks %s: install rdma-core 32 or later", name, symbol)
		}
	}
	return l, nil
}

// create calls a function that returns an object, or NULL and errno.
func create(what string, f uintptr, args ...argument) (uintptr, error) {
	object, errno := call(f, args...)
	switch {
	case object != 0:
		return object, nil
	case errno == nil:
		errno = errors.New("the driver gave no reason")
	case errors.Is(errno, unix.EMFILE):
		errno = fmt.Errorf("%w: raise the limit with ulimit -n", errno)
	case errors.Is(errno, unix.ENOMEM):
		errno = explainMemlock(errno)
	}
	return 0, fmt.Errorf("%s: %w", what, errno)
}

// invoke calls a function that returns 0, or else an error number or -1.
func invoke(what string, f uintptr, args ...argument) error {
	result, errno := call(f, args...)
	switch code := int32(result); {
	case code == 0:
		return nil
	case code > 0 || errno == nil:
		errno = unix.Errno(max(code, -code))
	}
	return fmt.Errorf("%s: %w", what, errno)
}

// destroy frees *object once. If that fails, the object stays.
func destroy(what string, f uintptr, object *uintptr) error {
	if *object == 0 {
		return nil
	}
	if err := invoke(what, f, val(*object)); err != nil {
		return err
	}
	*object = 0
	return nil
}

func explainMemlock(errno error) error {
	var limit unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_MEMLOCK, &limit) != nil || limit.Cur >= unix.RLIM_INFINITY {
		return errno
	}
	return fmt.Errorf("%w: the memlock limit is %d KiB: raise it with ulimit -l, systemd's LimitMEMLOCK or Docker's --ulimit memlock", errno, limit.Cur>>10)
}
