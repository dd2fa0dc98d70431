package settings

import (
	"math"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTheTightestCgroupLimitIsFound(t *testing.T) {
	const (
		groups = "proc/self/cgroup"
		mounts = "proc/self/mountinfo"
		v2     = "30 24 0:26 / /cg rw shared:4 - cgroup2 cgroup2 rw\n"
		v1     = "31 24 0:27 / /cpu rw - cgroup cgroup rw,cpu\n32 24 0:28 / /mem rw - cgroup cgroup rw,blkio,memory\n"
	)
	for name, c := range map[string]struct {
		want  int
		files map[string]string
	}{
		"no cgroups": {math.MaxInt, nil},
		"garbage":    {math.MaxInt, map[string]string{groups: "x\n0::/\n", mounts: "y - z\n\n" + v2, "cg/memory.max": "-5\n"}},
		"v2, an ancestor is tighter": {100, map[string]string{
			groups: "0::/a/b/c\n", mounts: v2,
			"cg/a/b/c/memory.max": "max\n", "cg/a/b/memory.max": "200\n", "cg/a/memory.max": "100\n", "cg/other/memory.max": "1\n",
		}},
		"v2 in a namespace":        {100, map[string]string{groups: "0::/\n", mounts: v2, "cg/memory.max": "100\n"}},
		"v2 outside its namespace": {math.MaxInt, map[string]string{groups: "0::/../x\n", mounts: v2, "cg/memory.max": "100\n"}},
		"v1 beside v2": {300, map[string]string{
			groups: "3:cpu:/b\n2:blkio,memory:/a:1\n0::/\n", mounts: v2 + v1,
			"mem/memory.limit_in_bytes": "9223372036854771712\n", "mem/a:1/memory.limit_in_bytes": "300\n",
			"mem/b/memory.limit_in_bytes": "1\n", "cpu/memory.limit_in_bytes": "1\n",
		}},
		"v1 with only a subtree mounted": {400, map[string]string{
			groups:                             "2:memory:/box/1/app\n",
			mounts:                             `32 24 0:28 /box/1 /my\040mem rw - cgroup cgroup rw,memory` + "\n33 24 0:28 /box/1/a /x rw - cgroup cgroup rw,memory\n",
			"my mem/app/memory.limit_in_bytes": "400\n", "x/memory.limit_in_bytes": "1\n",
		}},
	} {
		root := fstest.MapFS{}
		for path, text := range c.files {
			root[path] = &fstest.MapFile{Data: []byte(text)}
		}
		assert.Equal(t, c.want, memoryLimit(root), name)
	}
}

func TestTheDefaultNodeBudgetFollowsTheMemoryLimit(t *testing.T) {
	for limit, want := range map[int]int{math.MaxInt: 1 << 30, 8 << 30: 1 << 30, 512 << 20: 128 << 20, 0: 256 << 10} {
		var v Values
		for _, row := range table(Config{}, &v, limit) {
			_, err := row.resolve(nil)
			require.NoError(t, err)
		}
		assert.Equal(t, want, v.NodeBudget)
	}
}
