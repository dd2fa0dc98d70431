package rendezvous_test

import (
	"fmt"

	"github.com/spindle-go/spindle/rendezvous"
)

// A message of 100 bytes goes to a buffer of 60, in pieces of 40.
func Example() {
	var sender rendezvous.Sender
	var receiver rendezvous.Receiver
	sender.Announce(100)
	receiver.Announce(sender.Len())

	wanted, _ := receiver.Pull(60)
	if err := sender.Pull(wanted); err != nil {
		panic(err)
	}
	for sender.State() != rendezvous.Complete {
		n := min(40, sender.Left())
		sender.Sent(n)
		offset, err := receiver.Piece(n)
		fmt.Println(n, "bytes at", offset, err)
	}
	// Output:
	// 40 bytes at 0 <nil>
	// 20 bytes at 40 <nil>
}
