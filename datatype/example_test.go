package datatype_test

import (
	"context"
	"fmt"
	"log"

	"github.com/spindle-go/spindle"
	"github.com/spindle-go/spindle/datatype"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// A column of a matrix is sent, and received as a plain slice.
func Example() {
	ctx := context.Background()
	node, err := spindle.Open(spindle.Config{})
	check(err)
	defer func() { check(node.Close()) }()
	listener, err := node.Listen("127.0.0.1:0")
	check(err)
	sender, err := node.Dial(ctx, listener.Addr())
	check(err)
	receiver, err := listener.Accept(ctx)
	check(err)

	matrix := []float64{
		11, 12, 13, 14,
		21, 22, 23, 24,
		31, 32, 33, 34,
	}
	column := datatype.Must(datatype.Vector(3, 1, 4, datatype.Float64))
	check(datatype.SendLayout(ctx, sender, 1, matrix[2:], column))

	got := make([]float64, 3)
	_, err = datatype.RecvSlice(ctx, receiver, spindle.Match{Tag: 1}, got)
	check(err)
	fmt.Println(got)
	// Output: [13 23 33]
}

func ExampleOf() {
	type reading struct {
		Value  float64
		Sensor int8
	}
	l := datatype.Must(datatype.Of[reading]())
	fmt.Println(l.TypeMap(), l.Size(), l.Extent())

	type note struct{ Text string }
	_, err := datatype.Of[note]()
	fmt.Println(err)
	// Output:
	// {(float64,0),(int8,8)} 9 16
	// datatype: datatype_test.note: .Text has type string: a type with pointers cannot be sent or received
}

// Columns that are made to start one element apart transpose a matrix.
func ExampleResized() {
	column := datatype.Must(datatype.Vector(2, 1, 3, datatype.Byte))
	narrow := datatype.Must(datatype.Resized(0, 1, column))
	transposed := datatype.Must(datatype.Contiguous(3, narrow))

	packed, err := transposed.Pack(nil, []byte("abc"+"ABC"))
	check(err)
	fmt.Println(narrow.TypeMap(), string(packed))
	// Output: {(lb,0),(uint8,0),(uint8,3),(ub,1)} aAbBcC
}

// A negative stride leads to negative offsets, which a Struct moves into the buffer.
func ExampleVector_backwards() {
	backwards := datatype.Must(datatype.Vector(4, 1, -1, datatype.Byte))
	fmt.Println(backwards.Check(4))

	fromTheEnd := datatype.Must(datatype.Struct(datatype.Field{Offset: 3, Layout: backwards}))
	packed, err := fromTheEnd.Pack(nil, []byte("warp"))
	check(err)
	fmt.Println(string(packed))
	// Output:
	// datatype: the layout leaves its buffer: vector(4,1,-1,uint8) lies in bytes [-3, 1), and the buffer has 4
	// praw
}
