//go:build cgo && linux && (amd64 || arm64)

package ucp

import (
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// compile finds the headers where the compiler does, so CPATH chooses another UCX.
func compile(source string) ([]byte, error) {
	cc := exec.Command("cc", "-fsyntax-only", "-xc", "-I.", "-")
	cc.Stdin = strings.NewReader("#include <ucp/api/ucp.h>\n#include \"abi.h\"\n" + source)
	return cc.CombinedOutput()
}

func TestDeclarationsAgreeWithTheHeader(t *testing.T) {
	if out, err := compile(""); err != nil {
		if os.Getenv("CI") == "" || os.Getenv("HARNESS_RDMA") != "" {
			t.Skipf("needs a C compiler and libucx-dev: %v: %s", err, out)
		}
		t.Fatalf("CI needs a C compiler and libucx-dev: %v: %s", err, out)
	}
	header, err := os.ReadFile("abi.h")
	require.NoError(t, err)
	find := func(pattern, text string) [][]string {
		all := regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1)
		require.NotEmpty(t, all, pattern)
		return all
	}
	var source strings.Builder
	claim := func(format string, args ...any) {
		fmt.Fprintf(&source, "_Static_assert(%s, %[1]q);\n", fmt.Sprintf(format, args...))
	}
	claim("sizeof(sp_status) == sizeof(ucs_status_t)")
	for _, constant := range find(`SP_(\w+) =`, string(header)) {
		claim("(long)SP_%s == (long)%[1]s", constant[1])
	}
	for _, structure := range find(`struct \{([^}]*)\} sp_(ucp_\w+);`, string(header)) {
		for _, member := range find(`(\w+);`, structure[1]) {
			claim("offsetof(sp_%s, %s) == offsetof(%[1]s, %[2]s)", structure[2], member[1])
			claim("sizeof(((sp_%s *)0)->%s) == sizeof(((%[1]s *)0)->%[2]s)", structure[2], member[1])
		}
	}
	// A call compiles only with the right number of arguments.
	for _, f := range find(`\t(.*)\(\*(\w+)\)\((.*)\);`, string(header)) {
		arguments := "0" + strings.Repeat(", 0", strings.Count(f[3], ","))
		claim("sizeof(%s(%s)) == sizeof(%s)", f[2], arguments, f[1])
	}
	out, err := compile(source.String())
	require.NoError(t, err, "%s", out)
}
