package pubsub

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func TestPatternsMatchAsTheirRegularExpressionsDo(t *testing.T) {
	translate := strings.NewReplacer(".", `\.`, "*", `[^.]+`, ">", `.+`)
	rapid.Check(t, func(t *rapid.T) {
		pattern := rapid.StringMatching(`((a|ab|\*)\.){0,2}(a|ab|\*|>)`).Draw(t, "pattern")
		f, err := newFilter([]string{pattern})
		require.NoError(t, err)
		expression := regexp.MustCompile("^" + translate.Replace(pattern) + "$")
		for _, topic := range rapid.SliceOfN(rapid.StringMatching(`((a|ab)\.){0,3}(a|ab)`), 10, 10).Draw(t, "topics") {
			require.Equal(t, expression.MatchString(topic), f.matches(topic), topic)
		}
	})
}

func TestMalformedPatternsAreRefused(t *testing.T) {
	for _, pattern := range []string{"", ".", "a.", ".a", "a..b", "a*", "*a.b", ">.a", "a.>>", "a b", "a\n", "\x1b[m", "\xff", strings.Repeat("a", 256)} {
		_, err := newFilter([]string{pattern})
		assert.ErrorIs(t, err, ErrTopic, "%q", pattern)
	}
	patterns := []string{"größe.€", strings.Repeat("a", 255)}
	for i := range maxWildcards {
		patterns = append(patterns, fmt.Sprint(i, ".*"))
	}
	_, err := newFilter(patterns)
	require.NoError(t, err)
	_, err = newFilter(append(patterns, ">"))
	assert.ErrorIs(t, err, ErrTopic)
}
