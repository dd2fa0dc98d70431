package pmi

import (
	"context"
	"errors"
	"fmt"
	"strconv"
)

// Introduce begins a connection to PMI_PORT, and returns the "rank" and "size" that
// the launcher has for PMI_ID.
func (c *Client) Introduce(ctx context.Context, id int) (map[string]string, error) {
	return c.call(ctx, "initack", "pmiid="+strconv.Itoa(id), "initack", "set", "set", "set")
}

// Init agrees on the version, and learns the job's store and its limits.
func (c *Client) Init(ctx context.Context) error {
	answer, err := c.call(ctx, "init", "pmi_version=1 pmi_subversion=1", "response_to_init")
	if err != nil {
		return err
	}
	if version := answer["pmi_version"]; version != "1" {
		return fmt.Errorf("PMI init: the launcher speaks version %.16q, and this program version 1", version)
	}
	if answer, err = c.call(ctx, "get_maxes", "", "maxes"); err != nil {
		return err
	}
	maxKey, _ := strconv.Atoi(answer["keylen_max"])
	maxValue, _ := strconv.Atoi(answer["vallen_max"])
	if maxKey < minLimit || maxValue < minLimit {
		return fmt.Errorf("PMI get_maxes: keys of %.16q and values of %.16q bytes: want at least %d", answer["keylen_max"], answer["vallen_max"], minLimit)
	}
	c.maxKey, c.maxValue = maxKey-1, min(maxValue-1, maxPiece)
	if answer, err = c.call(ctx, "get_my_kvsname", "", "my_kvsname"); err != nil {
		return err
	}
	if c.store = answer["kvsname"]; c.store == "" {
		return errors.New("PMI get_my_kvsname: the launcher gave no name")
	}
	return nil
}

// Store returns the name of the job's key-value store, which differs for each launch.
func (c *Client) Store() string { return c.store }

// Barrier returns when all ranks have called it. Get then sees what they have Put.
func (c *Client) Barrier(ctx context.Context) error {
	_, err := c.call(ctx, "barrier_in", "", "barrier_out")
	return err
}

// Publish enters a word in the launcher's name service, and reports whether that
// took it. Lookup sees it at once.
func (c *Client) Publish(ctx context.Context, service string) (bool, error) {
	return granted(c.call(ctx, "publish_name", "service="+service+" port=here", "publish_result"))
}

// Lookup reports whether a rank has published the word. It works while a Barrier
// that was given up is still open.
func (c *Client) Lookup(ctx context.Context, service string) (bool, error) {
	answer, err := c.call(ctx, "lookup_name", "service="+service, "lookup_result")
	ok, err := granted(answer, err)
	return ok && answer["port"] != "", err
}

func granted(_ message, err error) (bool, error) {
	if errors.Is(err, errRefused) {
		return false, nil
	}
	return err == nil, err
}

// Finalize says that the process leaves in good order, and closes the connection.
func (c *Client) Finalize(ctx context.Context) error {
	defer c.conn.Close()
	_, err := c.call(ctx, "finalize", "", "finalize_ack")
	return err
}
