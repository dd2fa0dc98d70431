//go:build linux && (amd64 || arm64)

package ofi

import (
	"fmt"
	"os"
	"os/exec"
	"reflect"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestDeclarationsAgreeWithTheHeaders(t *testing.T) {
	source := "#include <rdma/fi_cm.h>\n#include <rdma/fi_rma.h>\n"
	compile := func() ([]byte, error) {
		cc := exec.Command("cc", "-fsyntax-only", "-xc", "-")
		cc.Stdin = strings.NewReader(source)
		return cc.CombinedOutput()
	}
	if out, err := compile(); err != nil {
		require.True(t, os.Getenv("CI") == "" || os.Getenv("HARNESS_RDMA") != "", "CI needs a C compiler and libfabric-dev: %s", out)
		t.Skipf("needs a C compiler and libfabric-dev: %v: %s", err, out)
	}
	claim := func(format string, args ...any) {
		source += fmt.Sprintf("_Static_assert(%s, %[1]q);\n", fmt.Sprintf(format, args...))
	}
	// The library's size is ours, or more where we read a head, or less where we leave room.
	for relation, value := range map[string]any{
		"fi_info >=": cInfo{}, "fi_tx_attr >=": cTx{}, "fi_rx_attr >=": cRx{}, "fi_ep_attr >=": cEPAttr{},
		"fi_domain_attr >=": cDomain{}, "fi_fabric_attr >=": cFabric{}, "fi_av_attr ==": cAVAttr{},
		"fi_cq_attr ==": cCQAttr{}, "fi_cq_msg_entry ==": cEntry{}, "fi_cq_err_entry <=": cFailure{}, "iovec ==": cSpan{},
		"fi_msg ==": cMsg{}, "fi_rma_iov ==": cRemote{}, "fi_msg_rma ==": cMsgRMA{}, "fid_mr ==": cRegion{},
	} {
		name, operator, _ := strings.Cut(relation, " ")
		typ := reflect.TypeOf(value)
		claim("sizeof(struct %s) %s %d", name, operator, typ.Size())
		for f := range typ.Fields() {
			if member := f.Tag.Get("c"); f.Name != "_" {
				claim("offsetof(struct %s, %s) == %d && sizeof(((struct %[1]s *)0)->%[2]s) == %[4]d", name, member, f.Offset, f.Type.Size())
			}
		}
	}
	for path, m := range map[string]method{
		"fid ops close": fidClose, "fid ops bind": fidBind, "fid ops control": fidControl,
		"fid_fabric ops domain": fabricDomain, "fid_fabric ops trywait": fabricTryWait,
		"fid_domain ops av_open": domainAV, "fid_domain ops cq_open": domainCQ, "fid_domain ops endpoint": domainEP,
		"fid_domain mr reg": domainRegister, "fid_av ops insert": avInsert, "fid_cq ops read": cqRead,
		"fid_cq ops readerr": cqReadError, "fid_ep cm setname": epSetName, "fid_ep cm getname": epGetName,
		"fid_ep msg recv": epRecv, "fid_ep msg sendmsg": epSendMsg, "fid_ep msg inject": epInject,
		"fid_ep rma readmsg": epReadMessage, "fid_ep rma writemsg": epWriteMessage,
	} {
		p := strings.Fields(path)
		claim("offsetof(struct %s, %s) == %d", p[0], p[1], 8*m.table)
		claim("offsetof(__typeof__(*((struct %s *)0)->%s), %s) == %d", p[0], p[1], p[2], 8*m.entry)
	}
	claim("sizeof(struct fi_context2) == %d", contextBytes)
	for name, value := range map[string]any{
		"VERSION(1, 9)": apiVersion, "MSG": Msg, "RMA": RMA, "READ": Read, "WRITE": Write, "RECV": Recv, "SEND": Send,
		"REMOTE_READ": RemoteRead, "REMOTE_WRITE": RemoteWrite, "COMPLETION": WantCompletion,
		"TRANSMIT_COMPLETE": TransmitComplete, "DELIVERY_COMPLETE": DeliveryComplete,
		"CONTEXT2": ModeContext2, "RX_CQ_DATA": ModeCQData, "ASYNC_IOV": ModeAsyncIOV, "MSG_PREFIX": ModePrefix,
		"CONTEXT": ModeContext, "MR_LOCAL": MRLocal, "MR_VIRT_ADDR": MRVirtual, "MR_ALLOCATED": MRAllocated,
		"MR_PROV_KEY": MRProviderKey, "MR_ENDPOINT": MREndpoint, "ORDER_RAW": OrderRAW, "ORDER_WAW": OrderWAW,
		"ORDER_RMA_RAW": OrderRMARAW, "ORDER_RMA_WAW": OrderRMAWAW, "SOCKADDR": FormatSocket,
		"SOCKADDR_IN": FormatIPv4, "SOCKADDR_IN6": FormatIPv6, "SOCKADDR_IB": FormatIB, "ADDR_STR": FormatText,
		"THREAD_SAFE": threadSafe, "THREAD_DOMAIN": threadDomain, "PROGRESS_AUTO": progressAuto,
		"RM_ENABLED": resourcesManaged, "EP_RDM": reliableDatagram, "CQ_FORMAT_MSG": cqFormatMsg,
		"WAIT_NONE": waitNone, "WAIT_FD": waitFD, "GETWAIT": controlGetWait, "ENABLE": controlEnable,
		"EAGAIN": ErrAgain, "ENOKEY": ErrKeyTaken, "ENOSYS": errNoSystem, "ENODATA": errNoData,
		"EOTHER": errOther, "EAVAIL": errAvailable, "ETRUNC": errTruncated,
	} {
		claim("FI_%s == %d", name, value)
	}
	out, err := compile()
	require.NoError(t, err, "%s", out)
}
