package remote

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAMessageInTheWrongFormIsToldTheRightOne(t *testing.T) {
	type order struct{}
	type receipt struct{}
	r := &Remote{config: Config{Codecs: []Codec{JSON(map[string]any{"order": &order{}, "receipt": receipt{}})}}}
	for advice, message := range map[string]any{
		"send a *remote.order":     order{},
		"send a remote.receipt":    &receipt{},
		"add one to Config.Codecs": 7,
		"<nil> is not a protobuf":  nil,
	} {
		_, _, _, err := r.codecFor(message)
		assert.ErrorContains(t, err, advice)
	}
}
