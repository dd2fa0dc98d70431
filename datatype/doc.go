// Package datatype describes data that is not one run of bytes, such as a
// matrix's column or some fields of a struct, and sends and receives it without
// a hand-written copy. It follows MPI's derived datatypes.
//
// A [Layout] stands for a type map: a sequence of basic values, each at a byte
// offset from the start of a buffer. Its packed form, which is what a message
// holds, is those values in that order, in this host's byte order and with
// nothing between them. Sender and receiver may use different layouts.
//
// A layout is immutable and safe from many goroutines. Its memory grows with the
// number of arguments that made it, never with their values. Nothing outside a
// buffer is touched, memory that holds pointers is refused, and a received bool
// is true or false whatever byte the peer sent.
package datatype
