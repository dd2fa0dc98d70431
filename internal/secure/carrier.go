package secure

import (
	"encoding/binary"
	"io"
	"net"
)

// A TLS record begins with its type, a version and, in two bytes, the length of
// the rest.
const recordHeaderBytes = 5

// carrier is what crypto/tls takes for its socket. It ends each read at the end
// of a record. So a file on a Unix socket arrives with its own message, and no
// whole record waits inside crypto/tls, where a sleeping link would not see it.
//
// crypto/tls orders the reads by one lock and the writes by another.
type carrier struct {
	net.Conn
	records io.ReadWriter
	// eager says that records never blocks, so a read can go on past a header.
	eager bool

	unread   []byte // comes before records
	header   [recordHeaderBytes]byte
	have     int // bytes of header
	bodyLeft int
	readErr  error // the last

	unsent   []byte // goes before the next write
	writeErr error  // the last
}

func (k *carrier) Read(p []byte) (int, error) {
	n, err := k.readPart(p)
	if err == nil && k.eager && k.bodyLeft > 0 && n < len(p) {
		// An error here comes again with the next read.
		more, _ := k.readPart(p[n:])
		n += more
	}
	k.readErr = err
	return n, err
}

// readPart reads within one header or one body.
func (k *carrier) readPart(p []byte) (int, error) {
	if k.bodyLeft > 0 {
		n, err := k.fetch(p[:min(len(p), k.bodyLeft)])
		k.bodyLeft -= n
		return n, err
	}
	n, err := k.fetch(p[:min(len(p), recordHeaderBytes-k.have)])
	if k.have += copy(k.header[k.have:], p[:n]); k.have == recordHeaderBytes {
		k.have, k.bodyLeft = 0, int(binary.BigEndian.Uint16(k.header[recordHeaderBytes-2:]))
	}
	return n, err
}

func (k *carrier) fetch(p []byte) (int, error) {
	if len(k.unread) == 0 {
		return k.records.Read(p)
	}
	n := copy(p, k.unread)
	if k.unread = k.unread[n:]; len(k.unread) == 0 {
		k.unread = nil
	}
	return n, nil
}

func (k *carrier) Write(p []byte) (n int, err error) {
	if len(k.unsent) > 0 {
		_, err = k.records.Write(k.unsent)
		k.unsent = nil
	}
	if err == nil {
		n, err = k.records.Write(p)
	}
	k.writeErr = err
	return n, err
}
