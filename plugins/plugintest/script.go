package plugintest

import (
	"fmt"
	"math/rand/v2"
	"sync"

	"github.com/spindle-go/spindle/plugins"
)

// maxBulk is the size of the largest item, well above any link's turn.
const maxBulk = 3 << 20

// noise is what payloads are cut from.
var noise = sync.OnceValue(func() []byte {
	b := make([]byte, 2*maxBulk)
	_, _ = rand.NewChaCha8([32]byte{}).Read(b) // never fails
	return b
})

// item is one call of Send, or the calls of SendBulk that data takes. Its
// header is random, so no two items share one.
type item struct {
	header plugins.Header
	data   []byte
	bulk   bool
}

func (it item) String() string {
	return fmt.Sprintf("%+v, %d bytes, bulk %t", it.header, len(it.data), it.bulk)
}

// author makes items, the same ones for the same seed.
type author struct{ *rand.Rand }

func newAuthor(seed uint64) author { return author{rand.New(rand.NewPCG(seed, 0))} }

func (a author) frame(size int) item {
	return item{header: plugins.Header{Op: a.Uint32(), Arg: a.Uint64()}, data: noise()[a.IntN(maxBulk):][:size]}
}

func (a author) bulk(size int) item {
	it := a.frame(size)
	it.bulk = true
	return it
}

// size is below limit, with every order of magnitude about as likely.
func (a author) size(limit int) int { return a.IntN(max(limit>>a.IntN(16), 1)) }

// frames returns n frames of sizes below limit.
func (a author) frames(n, limit int) []item {
	script := make([]item, n)
	for i := range script {
		script[i] = a.frame(a.size(limit))
	}
	return script
}

// mixed returns n items, a third of them bulk.
func (a author) mixed(n int) []item {
	script := a.frames(n, plugins.MaxFrame)
	for i := range script {
		if a.IntN(3) == 0 {
			script[i] = a.bulk(1 + a.size(maxBulk/4))
		}
	}
	return script
}
