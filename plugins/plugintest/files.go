package plugintest

import (
	"math"
	"os"

	"github.com/stretchr/testify/require"

	"github.com/spindle-go/spindle/plugins"
)

// These checks concern a link that is a FilePasser, and run for no other.

// keptFiles is how many a link must keep that have not been taken.
const keptFiles = 64

// parcel is a file on its way.
type parcel struct {
	id   uint64
	info os.FileInfo
}

// pass sends count new files, and closes them at once.
func (e *end) pass(count int) []parcel {
	r, parcels := e.rig, make([]parcel, count)
	dir := r.TempDir()
	for i := range parcels {
		f, err := os.CreateTemp(dir, "")
		require.NoError(r, err)
		parcels[i].id, err = e.link.(plugins.FilePasser).SendFile(f)
		require.NoError(r, err, "SendFile, with %d files not taken", i)
		parcels[i].info, err = f.Stat()
		require.NoError(r, err, "the file stays the caller's")
		require.NoError(r, f.Close())
	}
	return parcels
}

func (e *end) take(p parcel) {
	r := e.rig
	f, err := e.link.(plugins.FilePasser).RecvFile(p.id)
	require.NoError(r, err, "RecvFile")
	defer f.Close()
	info, err := f.Stat()
	require.NoError(r, err)
	require.True(r, os.SameFile(p.info, info), "file %d is not the one that was sent", p.id)
}

func (e *end) requireNoFile(id uint64) {
	_, err := e.link.(plugins.FilePasser).RecvFile(id)
	require.Error(e.rig, err, "RecvFile of %d, which was taken or never sent", id)
}

func filesArriveOnce(r *rig) {
	a := newAuthor(60)
	r.eachWay(func(from, to *end) {
		for _, count := range []int{1, keptFiles, 3} {
			parcels := from.pass(count)
			r.transfer(from, to, a.frame(8))
			to.requireNoFile(math.MaxUint64)
			for _, i := range a.Perm(count) {
				to.take(parcels[i])
				to.requireNoFile(parcels[i].id)
			}
		}
		r.transfer(to, from, a.frames(10, 1000)...)
	})
}

func filesLeaveWakeUpsAlone(r *rig) {
	a := newAuthor(61)
	from, to := r.started()
	for range 10 {
		to.armIdle()
		parcels := from.pass(2)
		r.wakeWith(from, to, a.frame(8))
		to.take(parcels[0])
		to.armIdle()
		r.wakeWith(from, to, a.frame(8))
		to.take(parcels[1])
	}
}

// A file that the link has kept open shows as a leak when the test ends.
func closeDropsFiles(r *rig) {
	from, to := r.started()
	parcels := from.pass(5)
	r.transfer(from, to, newAuthor(62).frame(8))
	from.close()
	to.take(parcels[3])
	to.requireBroken()
}
