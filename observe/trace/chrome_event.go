package trace

import (
	"cmp"
	"encoding/json"
	"strconv"
)

// An event is built in line: begin, its own fields, args, the arguments, end.

func (c *chrome) begin(phase string, tid int, category, name string, at int64) {
	b := c.line[:0]
	if c.written {
		b = append(b, ',')
	}
	b = append(append(b, "\n"+`{"ph":`...), phase...)
	b = strconv.AppendInt(append(b, `,"pid":`...), int64(c.pid), 10)
	b = strconv.AppendInt(append(b, `,"tid":`...), int64(tid), 10)
	b = append(append(b, `,"cat":"`...), category...)
	b = append(append(b, `","name":`...), c.quote(name)...)
	c.line, c.written = appendMicros(append(b, `,"ts":`...), at), true
}

func (c *chrome) args() *chrome {
	c.line = append(c.line, `,"args":{`...)
	return c
}

func (c *chrome) end() {
	c.line = append(c.line, "}}"...)
	_, _ = c.out.Write(c.line) // Flush reports it
}

func (c *chrome) metadata(tid int, name string) *chrome {
	c.begin(`"M"`, tid, "__metadata", name, 0)
	return c.args()
}

func (c *chrome) instant(tid int, category, name string, at int64) *chrome {
	c.begin(`"i","s":"t"`, tid, category, name, at)
	return c.args()
}

func (c *chrome) slice(tid int, category, name string, start, end int64) *chrome {
	c.begin(`"X"`, tid, category, name, start)
	c.line = appendMicros(append(c.line, `,"dur":`...), end-start)
	return c.args()
}

func (c *chrome) key(name string) []byte {
	b := c.line
	if b[len(b)-1] != '{' {
		b = append(b, ',')
	}
	return append(append(append(b, '"'), name...), `":`...)
}

func (c *chrome) text(name, value string) *chrome {
	c.line = append(c.key(name), c.quote(value)...)
	return c
}

func (c *chrome) number(name string, value int64) *chrome {
	c.line = strconv.AppendInt(c.key(name), value, 10)
	return c
}

// tag is a number while JavaScript keeps that exact, and else a string in hexadecimal.
func (c *chrome) tag(name string, value uint64) *chrome {
	if value < 1<<53 {
		return c.number(name, int64(value))
	}
	c.line = append(strconv.AppendUint(append(c.key(name), `"0x`...), value, 16), '"')
	return c
}

func (c *chrome) flag(name string, set bool) *chrome {
	if set {
		c.line = append(c.key(name), "true"...)
	}
	return c
}

func (c *chrome) peer(process int) *chrome {
	if process == None {
		return c
	}
	return c.text("peer", c.titles[process])
}

func (c *chrome) place(space int) *chrome {
	switch s := c.Spaces[space]; {
	case s.Group != None:
		return c.text("group", cmp.Or(c.Groups[s.Group].Name, c.Groups[s.Group].ID))
	case s.Name != "":
		return c.text("space", s.Name)
	}
	return c
}

func (c *chrome) quote(text string) []byte {
	const remembered = 1 << 14
	quoted, known := c.quoted[text]
	if !known {
		if quoted, _ = json.Marshal(text); len(c.quoted) == remembered { // a string cannot fail
			clear(c.quoted)
		}
		c.quoted[text] = quoted
	}
	return quoted
}

func appendMicros(b []byte, ns int64) []byte {
	return append(strconv.AppendInt(b, ns/1000, 10), '.', byte('0'+ns/100%10), byte('0'+ns/10%10), byte('0'+ns%10))
}
