// Package ofi is the binding of libfabric, which it loads at run time. It declares
// the heads of the few structs that it uses: the library only ever appends to them.
// It decides nothing, and all that C keeps lies outside Go's heap or is pinned.
package ofi

// apiVersion is the interface that we ask for, and so the oldest library: 1.9.
const apiVersion = 1<<16 | 9

// Capabilities, access rights and flags of operations.
const (
	Msg              = 1 << 1
	RMA              = 1 << 2
	Read             = 1 << 8
	Write            = 1 << 9
	Recv             = 1 << 10
	Send             = 1 << 11
	RemoteRead       = 1 << 12
	RemoteWrite      = 1 << 13
	WantCompletion   = 1 << 24
	TransmitComplete = 1 << 27
	DeliveryComplete = 1 << 28
)

// Modes: what a provider demands of its caller.
const (
	ModeContext2 = 1 << 52
	ModeCQData   = 1 << 56
	ModeAsyncIOV = 1 << 57
	ModePrefix   = 1 << 58
	ModeContext  = 1 << 59
)

// Modes of memory registration.
const (
	MRLocal       = 1 << 2
	MRVirtual     = 1 << 4
	MRAllocated   = 1 << 5
	MRProviderKey = 1 << 6
	MREndpoint    = 1 << 9
)

// Orders: a read or a write after a write, of any kind or of RMA only.
const (
	OrderRAW    = 1 << 1
	OrderWAW    = 1 << 4
	OrderRMARAW = 1 << 33
	OrderRMAWAW = 1 << 35
)

// Formats of addresses.
const (
	FormatSocket = 1
	FormatIPv4   = 2
	FormatIPv6   = 3
	FormatIB     = 4
	FormatText   = 9
)

const (
	threadSafe, threadDomain = 1, 3
	progressAuto             = 1
	resourcesManaged         = 2
	reliableDatagram         = 3
	cqFormatMsg              = 2
	waitNone, waitFD         = 0, 3
	controlGetWait           = 5
	controlEnable            = 6
	contextBytes             = 64
)

type cInfo struct {
	next      *cInfo     `c:"next"`
	caps      uint64     `c:"caps"`
	mode      uint64     `c:"mode"`
	format    uint32     `c:"addr_format"`
	sourceLen uintptr    `c:"src_addrlen"`
	_         uintptr    // dest_addrlen
	source    *byte      `c:"src_addr"`
	_         [2]uintptr // dest_addr, handle
	tx        *cTx       `c:"tx_attr"`
	rx        *cRx       `c:"rx_attr"`
	ep        *cEPAttr   `c:"ep_attr"`
	domain    *cDomain   `c:"domain_attr"`
	fabric    *cFabric   `c:"fabric_attr"`
}

type cTx struct {
	_      uint64
	mode   uint64 `c:"mode"`
	flags  uint64 `c:"op_flags"`
	order  uint64 `c:"msg_order"`
	_      uint64
	inject uint64 `c:"inject_size"`
	size   uint64 `c:"size"`
}

type cRx struct {
	_    uint64
	mode uint64 `c:"mode"`
	_    [4]uint64
	size uint64 `c:"size"`
}

type cEPAttr struct {
	kind       uint32 `c:"type"`
	protocol   uint32 `c:"protocol"`
	version    uint32 `c:"protocol_version"`
	maxMessage uint64 `c:"max_msg_size"`
	prefix     uint64 `c:"msg_prefix_size"`
	maxRAW     uint64 `c:"max_order_raw_size"`
	_          uint64
	maxWAW     uint64 `c:"max_order_waw_size"`
}

type cDomain struct {
	_         uintptr
	name      *byte  `c:"name"`
	threading uint32 `c:"threading"`
	_         uint32
	progress  uint32 `c:"data_progress"`
	resources uint32 `c:"resource_mgmt"`
	avType    uint32 `c:"av_type"`
	mrMode    uint32 `c:"mr_mode"`
	keySize   uint64 `c:"mr_key_size"`
}

type cFabric struct {
	_        [2]uintptr
	provider *byte  `c:"prov_name"`
	release  uint32 `c:"prov_version"`
}

type cAVAttr struct {
	kind  uint32 `c:"type"`
	count uint64 `c:"count"`
	_     [4]uint64
}

type cCQAttr struct {
	size   uint64 `c:"size"`
	_      uint64
	format uint32 `c:"format"`
	wait   uint32 `c:"wait_obj"`
	_      [2]uint64
}

type cEntry struct {
	context uintptr `c:"op_context"`
	_       uint64
	size    uint64 `c:"len"`
}

// cFailure has room for what later versions append.
type cFailure struct {
	_    [7]uint64
	code int32 `c:"err"`
	_    [8]uint64
}

type cSpan struct {
	base uintptr `c:"iov_base"`
	size uintptr `c:"iov_len"`
}

type cMsg struct {
	span    uintptr `c:"msg_iov"`
	desc    uintptr `c:"desc"`
	count   uint64  `c:"iov_count"`
	peer    uintptr `c:"addr"`
	context uintptr `c:"context"`
	_       uint64
}

type cRemote struct {
	address uint64 `c:"addr"`
	size    uint64 `c:"len"`
	key     uint64 `c:"key"`
}

type cMsgRMA struct {
	span    uintptr `c:"msg_iov"`
	desc    uintptr `c:"desc"`
	count   uint64  `c:"iov_count"`
	peer    uintptr `c:"addr"`
	remote  uintptr `c:"rma_iov"`
	remotes uint64  `c:"rma_iov_count"`
	context uintptr `c:"context"`
	_       uint64
}

type cRegion struct {
	_    [3]uintptr
	desc uintptr `c:"mem_desc"`
	key  uint64  `c:"key"`
}

// method is where an object keeps a function: which of its words points to the
// table, and which word of the table it is.
type method struct{ table, entry uintptr }

var (
	fidClose, fidBind, fidControl = method{2, 1}, method{2, 2}, method{2, 3}
	fabricDomain, fabricTryWait   = method{3, 1}, method{3, 5}
	domainAV, domainCQ, domainEP  = method{3, 1}, method{3, 2}, method{3, 3}
	domainRegister                = method{4, 1}
	avInsert                      = method{3, 1}
	cqRead, cqReadError           = method{3, 1}, method{3, 3}
	epSetName, epGetName          = method{4, 1}, method{4, 2}
	epRecv, epSendMsg, epInject   = method{5, 1}, method{5, 6}, method{5, 7}
	epReadMessage, epWriteMessage = method{6, 3}, method{6, 6}
)
