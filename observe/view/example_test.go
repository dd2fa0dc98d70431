package view_test

import (
	"fmt"
	"net/http/httptest"
	"os"

	"github.com/spindle-go/spindle"
	"github.com/spindle-go/spindle/observe/trace"
	"github.com/spindle-go/spindle/observe/view"
)

func ExampleRecorded() {
	dir := must(os.MkdirTemp("", "traces"))
	defer func() { _ = os.RemoveAll(dir) }()
	check(must(spindle.Open(spindle.Config{Trace: dir})).Close())

	page := view.Recorded("last night", must(trace.Load(dir)))
	defer func() { _ = page.Close() }()
	server := httptest.NewServer(page) // a browser opens server.URL + "/#token=" + page.Token()
	defer server.Close()

	response := must(server.Client().Get(server.URL))
	defer response.Body.Close()
	fmt.Println(response.Status, response.Header.Get("Content-Type"))
	// Output: 200 OK text/html; charset=utf-8
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}
