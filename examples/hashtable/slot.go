package main

import (
	"encoding/binary"
	"hash/crc64"
)

// The table is an array of buckets, and a bucket an array of slots:
//
//	0         8            9              10
//	checksum  key's length value's length key, value, zeros
//
// Get is not atomic, and copies in no promised order, so a reader may get any
// mixture of what a slot has held. A version at both ends would miss a change in
// the middle; a checksum of the whole slot misses about one mixture in 2⁶⁴. An
// empty slot has a checksum too, or a torn one could pass for "no such key".
const (
	slotSize    = 128
	bucketSlots = 8
	bucketSize  = bucketSlots * slotSize

	keyLenAt, valueLenAt, entryAt = 8, 9, 10
	// maxEntry bounds the length of a key and its value together.
	maxEntry = slotSize - entryAt
)

var crcTable = crc64.MakeTable(crc64.ECMA)

type slot [slotSize]byte

// newSlot takes an entry of maxEntry bytes at most. With an empty key, the slot is empty.
func newSlot(key, value string) (s slot) {
	s[keyLenAt], s[valueLenAt] = byte(len(key)), byte(len(value))
	copy(s[entryAt:], key)
	copy(s[entryAt+len(key):], value)
	binary.LittleEndian.PutUint64(s[:], s.checksum())
	return s
}

func (s *slot) checksum() uint64 { return crc64.Checksum(s[keyLenAt:], crcTable) }

// entry returns parts of s, unless that is torn.
func (s *slot) entry() (key, value []byte, whole bool) {
	keyEnd := entryAt + int(s[keyLenAt])
	valueEnd := keyEnd + int(s[valueLenAt])
	if valueEnd > slotSize || binary.LittleEndian.Uint64(s[:]) != s.checksum() {
		return nil, nil, false
	}
	return s[entryAt:keyEnd], s[keyEnd:valueEnd], true
}

func slotAt(bucket []byte, i int) *slot { return (*slot)(bucket[i*slotSize:]) }

// bucketOffset hashes alike in every process, which Go's own maps do not.
func bucketOffset(key string, tableSize int64) int64 {
	return int64(crc64.Checksum([]byte(key), crcTable)%uint64(tableSize/bucketSize)) * bucketSize
}
