package cuda

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// installed puts another driver in the place of the process's, until the test ends.
func installed(t *testing.T, l library, err error) {
	was, devices := loaded, opened.devices
	t.Cleanup(func() { loaded, opened.devices = was, devices })
	loaded, opened.devices = func() (library, error) { return l, err }, nil
}

func TestEachOrdinalHasOneDevice(t *testing.T) {
	l, err := load(string(imitation(t)))
	installed(t, l, err)
	n, err := Count()
	require.NoError(t, err)
	require.Equal(t, 2, n)
	for ordinal, name := range []string{"Imitation 0", "Imitation 1"} {
		first, err := Open(ordinal)
		require.NoError(t, err)
		again, err := Open(ordinal)
		require.NoError(t, err)
		assert.Same(t, first, again)
		assert.Equal(t, name, first.Name())
	}
	_, err = Open(2)
	assert.ErrorContains(t, err, "cuda: open device 2: there is no such device")
}

func TestWithoutADriverBothCallsGiveTheReason(t *testing.T) {
	installed(t, library{}, errors.New("the reason"))
	_, err := Count()
	assert.EqualError(t, err, "cuda: the reason")
	_, err = Open(0)
	assert.EqualError(t, err, "cuda: the reason")
}
