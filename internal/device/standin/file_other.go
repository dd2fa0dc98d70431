//go:build !linux

package standin

import "errors"

const domain = ""

func create(n int) (*region, error) {
	mem, err := anonymous(n)
	return &region{bytes: mem}, err
}

func attach(string) (*region, error) { return nil, errors.New("handles need Linux") }

func (*region) mappedElsewhere() bool { return false }
