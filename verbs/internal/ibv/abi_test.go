//go:build linux && (amd64 || arm64)

package ibv

import (
	"fmt"
	"os"
	"os/exec"
	"reflect"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func compile(source string) ([]byte, error) {
	cc := exec.Command("cc", "-fsyntax-only", "-xc", "-")
	cc.Stdin = strings.NewReader("#include <stddef.h>\n#include <infiniband/verbs.h>\n" + source)
	return cc.CombinedOutput()
}

func TestDeclarationsAgreeWithTheHeader(t *testing.T) {
	if out, err := compile(""); err != nil {
		if os.Getenv("CI") == "" || os.Getenv("HARNESS_RDMA") != "" {
			t.Skipf("needs a C compiler and libibverbs-dev: %v: %s", err, out)
		}
		t.Fatalf("CI needs a C compiler and libibverbs-dev: %v: %s", err, out)
	}
	var source strings.Builder
	claim := func(format string, args ...any) {
		fmt.Fprintf(&source, "_Static_assert(%s, %[1]q);\n", fmt.Sprintf(format, args...))
	}
	member := func(name, member string, offset, size uintptr) {
		claim("offsetof(struct %s, %s) == %d", name, member, offset)
		claim("sizeof(((struct %s *)0)->%s) == %d", name, member, size)
	}
	// The library's size is ours, or more where we read a head, or less where
	// we leave room.
	for _, s := range []struct {
		name, size string
		value      any
	}{
		{"ibv_sge", "==", Span{}}, {"ibv_wc", "==", Completion{}}, {"ibv_device_attr", "==", cDeviceAttr{}},
		{"ibv_gid_entry", "==", cGID{}}, {"ibv_ah_attr", "==", cPath{}}, {"ibv_qp_init_attr", "==", cQPInit{}},
		{"ibv_qp_attr", "==", cQPAttr{}}, {"ibv_send_wr", "==", cSend{}}, {"ibv_recv_wr", "==", cRecv{}},
		{"ibv_device", ">=", cDevice{}}, {"ibv_context", ">=", cContext{}}, {"ibv_mr", ">=", cRegion{}},
		{"ibv_comp_channel", ">=", cChannel{}}, {"ibv_qp", ">=", cQP{}}, {"ibv_port_attr", "<=", cPortAttr{}},
	} {
		typ := reflect.TypeOf(s.value)
		claim("sizeof(struct %s) %s %d", s.name, s.size, typ.Size())
		for f := range typ.Fields() {
			if f.Name != "_" {
				member(s.name, f.Tag.Get("c"), f.Offset, f.Type.Size())
			}
		}
	}
	target, _ := reflect.TypeFor[cSend]().FieldByName("target")
	first, _ := reflect.TypeFor[cSend]().FieldByName("first")
	member("ibv_send_wr", "wr.rdma.remote_addr", target.Offset, 8)
	member("ibv_send_wr", "wr.rdma.rkey", first.Offset, 4)
	member("ibv_send_wr", "wr.ud.ah", target.Offset, 8)
	member("ibv_send_wr", "wr.ud.remote_qpn", first.Offset, 4)
	member("ibv_send_wr", "wr.ud.remote_qkey", first.Offset+4, 4)
	claim("sizeof(struct ibv_grh) == %d", RouteHeader)
	claim("sizeof(struct ibv_gid_entry) == %d", gidEntryBytes)
	claim("128 << IBV_MTU_256 == 256 && 128 << IBV_MTU_4096 == 4096")
	for name, value := range map[string]any{
		"ACCESS_LOCAL_WRITE": LocalWrite, "ACCESS_REMOTE_WRITE": RemoteWrite,
		"ACCESS_REMOTE_READ": RemoteRead, "ACCESS_REMOTE_ATOMIC": RemoteAtomic,
		"WR_RDMA_WRITE": OpWrite, "WR_RDMA_WRITE_WITH_IMM": OpWriteImm, "WR_SEND": OpSend, "WR_SEND_WITH_IMM": OpSendImm,
		"WR_RDMA_READ": OpRead, "WR_ATOMIC_CMP_AND_SWP": OpCompareSwap, "WR_ATOMIC_FETCH_AND_ADD": OpFetchAdd,
		"SEND_FENCE": Fence, "SEND_SIGNALED": Signaled, "SEND_INLINE": Inline,
		"TRANSPORT_IB": transportInfiniBand, "ATOMIC_NONE": 0, "ATOMIC_GLOB": atomicGlobal,
		"PORT_ACTIVE": portActive, "PORT_INIT": portInit, "LINK_LAYER_ETHERNET": layerEthernet,
		"GID_TYPE_ROCE_V2": gidRoCEv2, "WC_WITH_IMM": withImmediate, "QPT_RC": Reliable, "QPT_UD": Datagram,
		"QPS_INIT": stateInit, "QPS_RTR": stateReadyToReceive, "QPS_RTS": stateReadyToSend,
		"QP_STATE": setState, "QP_ACCESS_FLAGS": setAccess, "QP_PKEY_INDEX": setPartition, "QP_PORT": setPort,
		"QP_QKEY": setQKey, "QP_AV": setPath, "QP_PATH_MTU": setMTU, "QP_TIMEOUT": setTimeout,
		"QP_RETRY_CNT": setRetries, "QP_RNR_RETRY": setBusyRetries, "QP_RQ_PSN": setRecvPSN,
		"QP_MAX_QP_RD_ATOMIC": setReadsOut, "QP_MIN_RNR_TIMER": setBusyDelay, "QP_SQ_PSN": setSendPSN,
		"QP_MAX_DEST_RD_ATOMIC": setReadsIn, "QP_DEST_QPN": setPeer,
		"WC_SUCCESS": Success, "WC_LOC_LEN_ERR": statusLength, "WC_LOC_PROT_ERR": statusProtection,
		"WC_WR_FLUSH_ERR": statusFlushed, "WC_REM_INV_REQ_ERR": statusInvalid, "WC_REM_ACCESS_ERR": statusAccess,
		"WC_REM_OP_ERR": statusRemote, "WC_RETRY_EXC_ERR": statusRetries, "WC_RNR_RETRY_EXC_ERR": statusBusy,
	} {
		claim("IBV_%s == %d", name, value)
	}
	out, err := compile(source.String())
	require.NoError(t, err, "%s", out)
}
