package matching

import "math/bits"

// Source identifies a connection.
type Source uint32

// AnySource makes a pattern match every connection. No message comes from it.
const AnySource Source = 0

// Pattern says which messages a receive or a probe wants.
type Pattern struct {
	// Source is the connection, or AnySource.
	Source Source
	// Tag must equal a message's tag in every bit that is clear in Ignore.
	Tag, Ignore uint64
}

// Matches reports whether p wants a message from src with the given tag.
func (p Pattern) Matches(src Source, tag uint64) bool {
	return (p.Tag^tag)&^p.Ignore == 0 && (p.Source == src || p.Source == AnySource)
}

// mask is the set of bits, of source and tag, that a pattern compares. Under
// one mask, matching is equality of keys.
type mask struct {
	tag    uint64
	source Source
}

func (p Pattern) mask() mask {
	if p.Source == AnySource {
		return mask{tag: ^p.Ignore}
	}
	return mask{tag: ^p.Ignore, source: ^Source(0)}
}

// key moves the lowest compared bit to the bottom, so that a counter in a
// higher field of the tag still gives neighbouring keys.
func (m mask) key(src Source, tag uint64, class uint32) key {
	return key{
		tag:    (tag & m.tag) >> (bits.TrailingZeros64(m.tag) & 63),
		source: src & m.source,
		class:  class,
	}
}
