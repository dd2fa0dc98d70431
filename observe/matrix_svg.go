package observe

import (
	"bufio"
	"fmt"
	"html"
	"io"
	"math"
	"slices"
	"unicode/utf8"
)

// Lengths are in pixels.
const (
	maxHeatSide = 256 // cells; 65,536 is as many shapes as a browser draws at ease
	heatMargin  = 20
	heatRune    = 7 // the width of a character, or a little more
	// heatRoomy is the least cell that has its value written in it.
	heatRoomy = 48
)

// WriteSVG draws a heat map, whose cells show their values when pointed at. The scale is
// logarithmic where they differ by a factor of 100 or more. With more than 256 processes it adds
// up blocks of them.
func (m *Matrix) WriteSVG(w io.Writer, u Measure) error {
	shown, block := m.folded(maxHeatSide)
	title, detail := m.headings(u, block)
	n := max(1, len(shown.Labels))
	cell := min(64, max(3, 768/n))
	side, longest := n*cell, 0
	every := 1 // of the labels, one in so many is written
	for every*cell < 32 && cell < 14 {
		every *= 2
	}
	for i := 0; i < len(shown.Labels); i += every {
		longest = max(longest, heatRune*utf8.RuneCountInString(shortLabel(shown.Labels[i])))
	}
	upright := longest+4 <= every*cell
	left, top := heatMargin+24+longest, 104
	if !upright {
		top += longest - 10
	}
	legend := max(side, 128)
	width, height := max(left+side+120, 2*heatMargin+heatRune*len(detail)), top+legend+heatMargin

	b := bufio.NewWriter(w)
	fmt.Fprintf(b, `<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" viewBox="0 0 %[1]d %[2]d" font-family="sans-serif" font-size="11" fill="#333">`+"\n", width, height)
	fmt.Fprintln(b, `<rect width="100%" height="100%" fill="#fff"/>`)
	text := func(x, y int, style, s string) {
		fmt.Fprintf(b, `<text x="%d" y="%d" %s>%s</text>`+"\n", x, y, style, html.EscapeString(s))
	}
	turned := func(x, y int, style, s string) {
		text(x, y, fmt.Sprintf(`transform="rotate(-90 %d %d)" %s`, x, y, style), s)
	}
	const middle = `text-anchor="middle"`
	text(heatMargin, 32, `font-size="17" font-weight="bold"`, title)
	text(heatMargin, 52, `font-size="12" fill="#666"`, detail)
	text(left+side/2, 78, middle+` font-size="12" fill="#666"`, "to")
	turned(heatMargin+8, top+side/2, middle+` font-size="12" fill="#666"`, "from")
	for i := 0; i < len(shown.Labels); i += every {
		label, at := shortLabel(shown.Labels[i]), i*cell+cell/2
		text(left-6, top+at+4, `text-anchor="end"`, label)
		if upright {
			text(left+at, top-7, middle, label)
		} else {
			turned(left+at+4, top-6, "", label)
		}
	}
	fmt.Fprintf(b, `<rect x="%d" y="%d" width="%d" height="%[3]d" fill="#f5f5f5"/>`+"\n", left, top, side)

	cells := slices.DeleteFunc(slices.Clone(shown.Cells), func(c Cell) bool { return u.of(c.Count) == 0 })
	scale := newHeatScale(cells, u)
	size := cell
	if cell >= 12 {
		size-- // which leaves a grid
	}
	for _, c := range cells {
		value := u.of(c.Count)
		x, y, heat := left+c.To*cell, top+c.From*cell, scale.heat(value)
		fmt.Fprintf(b, `<rect x="%d" y="%d" width="%d" height="%[3]d" fill="%s"><title>%s to %s: %d bytes in %d messages</title></rect>`+"\n",
			x, y, size, heatColour(heat), html.EscapeString(shown.Labels[c.From]), html.EscapeString(shown.Labels[c.To]), c.Bytes, c.Messages)
		if ink := "#111"; cell >= heatRoomy {
			if heat > 0.45 {
				ink = "#fff"
			}
			text(x+size/2, y+size/2+4, middle+` font-size="10" pointer-events="none" fill="`+ink+`"`, u.brief(value))
		}
	}
	if len(cells) != 0 {
		const steps = 64
		x, tall := left+side+24, min(legend, 256)/steps
		for i := range steps {
			fmt.Fprintf(b, `<rect x="%d" y="%d" width="14" height="%d" fill="%s"/>`+"\n", x, top+i*tall, tall, heatColour(1-float64(i)/(steps-1)))
		}
		for _, value := range scale.ticks(u) {
			y := top + int(math.Round((1-scale.heat(value))*float64(steps*tall)))
			text(x+20, y+4, "", u.brief(value))
		}
		if scale.least != 0 {
			text(x, top-12, `fill="#666"`, "log scale")
		}
	}
	fmt.Fprintln(b, "</svg>")
	return b.Flush()
}

// heatScale is linear from 0 if least is 0, and logarithmic otherwise.
type heatScale struct{ least, most float64 }

func newHeatScale(cells []Cell, u Measure) heatScale {
	s := heatScale{least: math.Inf(1)}
	for _, c := range cells {
		value := float64(u.of(c.Count))
		s.least, s.most = min(s.least, value), max(s.most, value)
	}
	if s.most < 100*s.least {
		s.least = 0
	}
	return s
}

// heat is from 0 to 1.
func (s heatScale) heat(value uint64) float64 {
	if s.least == 0 {
		return float64(value) / s.most
	}
	return math.Log(float64(value)/s.least) / math.Log(s.most/s.least)
}

// ticks returns both ends, and the round values between them that have room.
func (s heatScale) ticks(u Measure) []uint64 {
	const room = 0.09
	ticks := []uint64{uint64(s.least)}
	offer := func(value float64) {
		if heat := s.heat(uint64(value)); heat < 1-room && heat > s.heat(ticks[len(ticks)-1])+room {
			ticks = append(ticks, uint64(value))
		}
	}
	for unit := 1.0; unit < s.most; unit *= u.step() {
		for _, times := range []float64{1, 2, 5, 10, 20, 50, 100, 200, 500} {
			if value := times * unit; value > s.least && value < s.most && (s.least == 0 || times == 1 || times == 10 || times == 100) {
				offer(value)
			}
		}
	}
	return append(ticks, uint64(s.most))
}

// heatColour gets darker all the way, so the map can be read in grey and with any colour vision.
func heatColour(heat float64) string {
	stops := [...][3]float64{{242, 212, 105}, {135, 198, 140}, {45, 150, 175}, {40, 85, 160}, {25, 25, 85}}
	at := min(max(heat, 0), 1) * float64(len(stops)-1)
	i := min(int(at), len(stops)-2)
	colour := "#"
	for channel, from := range stops[i] {
		colour += fmt.Sprintf("%02x", int(from+(stops[i+1][channel]-from)*(at-float64(i))))
	}
	return colour
}
