package ibv

// This file mirrors the structures and constants of libibverbs on 64-bit Linux.
// A tag names the C member, and abi_test.go holds each against the real header.
// Addresses are integers, so that the collector ignores them.

// Access says what may be done with a Region.
type Access uint32

// The card may always read a Region for a request of our own. RemoteWrite and
// RemoteAtomic need LocalWrite too.
const (
	LocalWrite Access = 1 << iota
	RemoteWrite
	RemoteRead
	RemoteAtomic
)

// Op is what a Request does.
type Op uint32

// The operations. Those with an immediate value, like the sends, use up a
// receive at the peer.
const (
	OpWrite Op = iota
	OpWriteImm
	OpSend
	OpSendImm
	OpRead
	OpCompareSwap
	OpFetchAdd
)

// Flags modify a Request.
type Flags uint32

const (
	// Fence delays the request until earlier reads and atomics have completed.
	Fence Flags = 1
	// Signaled asks for a Completion, which also frees the places of all
	// earlier requests in the queue. A request that fails has one anyway.
	Signaled Flags = 2
	// Inline copies the data, at most QP.MaxInline bytes, during Post.
	Inline Flags = 8
)

const (
	transportInfiniBand = 0 // RoCE too
	atomicGlobal        = 2
	portActive          = 4
	portInit            = 2
	layerEthernet       = 2
	gidRoCEv2           = 2
	withImmediate       = 2
	gidEntryBytes       = 32

	stateInit           = 1
	stateReadyToReceive = 2
	stateReadyToSend    = 3

	setState       = 1 << 0
	setAccess      = 1 << 3
	setPartition   = 1 << 4
	setPort        = 1 << 5
	setQKey        = 1 << 6
	setPath        = 1 << 7
	setMTU         = 1 << 8
	setTimeout     = 1 << 9
	setRetries     = 1 << 10
	setBusyRetries = 1 << 11
	setRecvPSN     = 1 << 12
	setReadsOut    = 1 << 13
	setBusyDelay   = 1 << 15
	setSendPSN     = 1 << 16
	setReadsIn     = 1 << 17
	setPeer        = 1 << 20
)

// Kind is the service of a queue pair.
type Kind uint32

// The kinds.
const (
	Reliable Kind = 2
	Datagram Kind = 4
)

// Span is a piece of a Region.
type Span struct {
	addr   uint64 `c:"addr"`
	length uint32 `c:"length"`
	key    uint32 `c:"lkey"`
}

// Completion is the outcome of a Request or a Receive. If Status is not
// Success, only ID is valid besides.
type Completion struct {
	ID     uint64 `c:"wr_id"`
	Status Status `c:"status"`
	_      [2]uint32
	// Len counts the bytes received, with a datagram's RouteHeader.
	Len uint32  `c:"byte_len"`
	imm [4]byte `c:"imm_data"`
	_   uint32
	// SourceQP is the number of the queue pair that sent a datagram.
	SourceQP uint32 `c:"src_qp"`
	flags    uint32 `c:"wc_flags"`
	_        [8]byte
}

// The heads of objects that the library allocates.
type (
	cDevice struct {
		_         [20]byte
		transport int32    `c:"transport_type"`
		name      [64]byte `c:"name"`
	}
	cContext struct {
		_        [12]uintptr
		poll     uintptr `c:"ops.poll_cq"`
		notify   uintptr `c:"ops.req_notify_cq"`
		_        [12]uintptr
		postSend uintptr `c:"ops.post_send"`
		postRecv uintptr `c:"ops.post_recv"`
	}
	cRegion struct {
		_      [36]byte
		local  uint32 `c:"lkey"`
		remote uint32 `c:"rkey"`
	}
	cChannel struct {
		_  uintptr
		fd int32 `c:"fd"`
	}
	cQP struct {
		_      [52]byte
		number uint32 `c:"qp_num"`
	}
)

type cDeviceAttr struct {
	_        [14]uint64
	depth    int32 `c:"max_qp_wr"`
	_        [7]int32
	readsIn  int32 `c:"max_qp_rd_atom"`
	_        [2]int32
	readsOut int32 `c:"max_qp_init_rd_atom"`
	_        int32
	atomics  uint32 `c:"atomic_cap"`
	_        [59]byte
	ports    uint8 `c:"phys_port_cnt"`
}

type cPortAttr struct {
	state      uint32 `c:"state"`
	_          uint32
	mtu        uint32 `c:"active_mtu"`
	_          [2]uint32
	maxMessage uint32 `c:"max_msg_sz"`
	_          [10]byte
	lid        uint16 `c:"lid"`
	_          [10]byte
	layer      uint8 `c:"link_layer"`
	_          [5]byte
	// Newer libraries have a longer structure.
	_ [28]byte
}

type cGID struct {
	gid   [16]byte `c:"gid"`
	index uint32   `c:"gid_index"`
	port  uint32   `c:"port_num"`
	kind  uint32   `c:"gid_type"`
	_     uint32
}

type cPath struct {
	_        [0]uint64
	gid      [16]byte `c:"grh.dgid"`
	_        uint32
	gidIndex uint8 `c:"grh.sgid_index"`
	hops     uint8 `c:"grh.hop_limit"`
	_        [2]byte
	lid      uint16 `c:"dlid"`
	_        [3]byte
	global   uint8 `c:"is_global"`
	port     uint8 `c:"port_num"`
}

type cQPInit struct {
	_         uintptr
	sendCQ    uintptr `c:"send_cq"`
	recvCQ    uintptr `c:"recv_cq"`
	_         uintptr
	sends     uint32 `c:"cap.max_send_wr"`
	receives  uint32 `c:"cap.max_recv_wr"`
	sendSpans uint32 `c:"cap.max_send_sge"`
	recvSpans uint32 `c:"cap.max_recv_sge"`
	inline    uint32 `c:"cap.max_inline_data"`
	kind      Kind   `c:"qp_type"`
	_         uint32
}

type cQPAttr struct {
	state       uint32 `c:"qp_state"`
	_           uint32
	mtu         uint32 `c:"path_mtu"`
	_           uint32
	qkey        uint32 `c:"qkey"`
	recvPSN     uint32 `c:"rq_psn"`
	sendPSN     uint32 `c:"sq_psn"`
	peer        uint32 `c:"dest_qp_num"`
	access      Access `c:"qp_access_flags"`
	_           [5]uint32
	path        cPath `c:"ah_attr"`
	_           [38]byte
	readsOut    uint8 `c:"max_rd_atomic"`
	readsIn     uint8 `c:"max_dest_rd_atomic"`
	busyDelay   uint8 `c:"min_rnr_timer"`
	port        uint8 `c:"port_num"`
	timeout     uint8 `c:"timeout"`
	retries     uint8 `c:"retry_cnt"`
	busyRetries uint8 `c:"rnr_retry"`
	_           [11]byte
}

// cSend has a union in the middle, which is declared as atomics use it. Reads
// and writes keep their key in the low half of first. Datagrams keep their
// route in target, and the peer's number and key in the halves of first.
type cSend struct {
	id        uint64  `c:"wr_id"`
	next      uintptr `c:"next"`
	span      uintptr `c:"sg_list"`
	spans     int32   `c:"num_sge"`
	op        Op      `c:"opcode"`
	flags     Flags   `c:"send_flags"`
	imm       [4]byte `c:"imm_data"`
	target    uint64  `c:"wr.atomic.remote_addr"`
	first     uint64  `c:"wr.atomic.compare_add"`
	second    uint64  `c:"wr.atomic.swap"`
	atomicKey uint32  `c:"wr.atomic.rkey"`
	_         [60]byte
}

type cRecv struct {
	id    uint64  `c:"wr_id"`
	next  uintptr `c:"next"`
	span  uintptr `c:"sg_list"`
	spans int32   `c:"num_sge"`
}
