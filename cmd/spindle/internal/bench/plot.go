package bench

import (
	"bufio"
	"fmt"
	"html"
	"io"
	"math"
	"math/bits"
	"slices"
	"strings"

	"github.com/spindle-go/spindle/internal/size"
)

// PlotSizes are those of a plot unless the user names others: enough to show the curves' bends.
func PlotSizes() (sizes []int) {
	for n := 4; n <= 16<<20; n *= 4 {
		sizes = append(sizes, n)
	}
	return sizes
}

// Lengths are in pixels.
const (
	panelWidth, panelHeight = 400, 300
	panelLeft, panelTop     = 84, 64
	panelStride             = panelLeft + panelWidth + 28
	legendStride            = 128
)

// A plugin has a colour, of a set that any colour vision tells apart, and a test has a dash.
var (
	plotColours = []string{"#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9"}
	plotDashes  = map[Test]string{Put: "7 4", Get: "2 3", Atomic: "1 5", Loan: "9 3 2 3"}
)

// panel is one chart. Both of its axes are logarithmic.
type panel struct {
	title, detail string
	units         []string
	curves        []curve
}

type curve struct {
	plugin string
	test   Test
	points []point
}

type point struct {
	size  int
	value float64
}

func (p *panel) add(r Result, value float64) {
	if value <= 0 { // as the bandwidth of empty messages is
		return
	}
	i := slices.IndexFunc(p.curves, func(c curve) bool { return c.plugin == r.Plugin && c.test == r.Test })
	if i < 0 {
		i, p.curves = len(p.curves), append(p.curves, curve{plugin: r.Plugin, test: r.Test})
	}
	c := &p.curves[i]
	c.points = append(c.points, point{r.Size, value})
	slices.SortStableFunc(c.points, func(a, b point) int { return a.size - b.size })
}

// WritePlot draws latency, bandwidth and rate against size as SVG: a panel for each that has results.
func WritePlot(w io.Writer, results []Result) error {
	latency := &panel{title: "Latency", detail: "median of half a round trip, or of a whole get or atomic", units: timeUnits}
	bandwidth := &panel{title: "Bandwidth", detail: "payload, one way", units: bandwidthUnits}
	rate := &panel{title: "Rate", detail: "messages, one way", units: rateUnits}
	var plugins []string
	for _, r := range results {
		if !slices.Contains(plugins, r.Plugin) {
			plugins = append(plugins, r.Plugin)
		}
		if r.Times != nil {
			latency.add(r, r.P50)
		}
		if r.BytesPerSecond != nil {
			bandwidth.add(r, *r.BytesPerSecond)
		}
		if r.Test == Rate {
			rate.add(r, *r.MessagesPerSecond)
		}
	}
	if !slices.ContainsFunc(latency.curves, func(c curve) bool { return c.test == Get || c.test == Atomic }) {
		latency.detail = "median of half a round trip"
	}
	panels := slices.DeleteFunc([]*panel{latency, bandwidth, rate}, func(p *panel) bool { return len(p.curves) == 0 })
	legendRows := 0
	for _, p := range panels {
		legendRows = max(legendRows, (len(p.curves)+2)/3)
	}
	b := bufio.NewWriter(w)
	fmt.Fprintf(b, `<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" viewBox="0 0 %[1]d %[2]d" font-family="sans-serif" font-size="11" fill="#333">`+"\n",
		max(1, len(panels))*panelStride, panelTop+panelHeight+64+20*legendRows)
	fmt.Fprintln(b, `<rect width="100%" height="100%" fill="#fff"/>`)
	for i, p := range panels {
		fmt.Fprintf(b, `<g transform="translate(%d %d)">`+"\n", i*panelStride+panelLeft, panelTop)
		p.draw(b, plugins)
		fmt.Fprintln(b, "</g>")
	}
	fmt.Fprintln(b, "</svg>")
	return b.Flush()
}

// octave is a size's place on its axis, where 0 comes two steps before 1.
func octave(size int) float64 {
	if size == 0 {
		return -2
	}
	return math.Log2(float64(size))
}

func (p *panel) draw(w io.Writer, plugins []string) {
	least, most := p.curves[0].points[0], p.curves[0].points[0]
	for _, c := range p.curves {
		for _, at := range c.points {
			least = point{min(least.size, at.size), min(least.value, at.value)}
			most = point{max(most.size, at.size), max(most.value, at.value)}
		}
	}
	bottom, top := math.Floor(math.Log10(least.value)), math.Floor(math.Log10(most.value))+1
	first, last := math.Floor(octave(least.size)), math.Ceil(octave(most.size))
	x := func(size int) float64 { return panelWidth * (octave(size) - first + 0.5) / (last - first + 1) }
	y := func(value float64) float64 { return panelHeight * (top - math.Log10(value)) / (top - bottom) }
	text := func(x, y float64, style, s string) {
		fmt.Fprintf(w, `<text x="%.1f" y="%.1f" %s>%s</text>`+"\n", x, y, style, html.EscapeString(s))
	}
	rule := func(x1, y1, x2, y2 float64, style string) {
		fmt.Fprintf(w, `<path d="M%.1f %.1fL%.1f %.1f" %s/>`+"\n", x1, y1, x2, y2, style)
	}
	const grid, faint = `stroke="#ddd"`, `stroke="#f2f2f2"`

	text(0, -32, `font-size="17" font-weight="bold"`, p.title)
	text(0, -14, `font-size="12" fill="#666"`, p.detail)
	for decade := bottom; decade <= top; decade++ {
		for _, times := range []float64{1, 2, 5} {
			value, style := times*math.Pow(10, decade), faint
			if times > 1 && decade == top {
				break
			}
			if times == 1 || top-bottom <= 2 {
				style = grid
				text(-8, y(value)+4, `text-anchor="end"`, roundFigure(value, p.units))
			}
			rule(0, y(value), panelWidth, y(value), style)
		}
	}
	for _, n := range sizeTicks(least.size, most.size) {
		rule(x(n), 0, x(n), panelHeight, grid)
		text(x(n), panelHeight+17, `text-anchor="middle"`, size.Format(n))
	}
	text(panelWidth/2, panelHeight+36, `text-anchor="middle" font-size="12" fill="#666"`, "message size")
	fmt.Fprintf(w, `<rect width="%d" height="%d" fill="none" stroke="#999"/>`+"\n", panelWidth, panelHeight)

	for i, c := range p.curves {
		colour, name := plotColours[slices.Index(plugins, c.plugin)%len(plotColours)], c.plugin
		stroke := fmt.Sprintf(`fill="none" stroke="%s" stroke-width="2"`, colour)
		if !strings.EqualFold(string(c.test), p.title) {
			name += " " + string(c.test)
			stroke += fmt.Sprintf(` stroke-dasharray="%s"`, plotDashes[c.test])
		}
		line := ""
		for _, at := range c.points {
			line += fmt.Sprintf("%.1f,%.1f ", x(at.size), y(at.value))
			fmt.Fprintf(w, `<circle cx="%.1f" cy="%.1f" r="3" fill="%s"><title>%s, %s: %s</title></circle>`+"\n",
				x(at.size), y(at.value), colour, html.EscapeString(name), size.Format(at.size), scaled(at.value, p.units))
		}
		fmt.Fprintf(w, `<polyline points="%s" pointer-events="none" %s/>`+"\n", strings.TrimSpace(line), stroke)
		keyX, keyY := float64(i%3*legendStride), float64(panelHeight+60+i/3*20)
		rule(keyX, keyY-4, keyX+26, keyY-4, stroke)
		text(keyX+32, keyY, `font-size="12"`, name)
	}
}

// sizeTicks returns up to eight powers of two that span the sizes, and 0 if that is one.
func sizeTicks(least, most int) (ticks []int) {
	if least == 0 {
		if ticks = []int{0}; most == 0 {
			return ticks
		}
	}
	first, last := bits.Len(uint(max(1, least)))-1, bits.Len(uint(most-1))
	step := (last-first)/8 + 1
	if step == 3 {
		step = 4 // which meets the default sizes
	}
	// From the top, so that the first tick after 0 has room.
	for power := last; power >= first && (least != 0 || power+2 >= step); power -= step {
		ticks = append(ticks, 1<<power)
	}
	return ticks
}

// roundFigure writes a value that has one significant digit.
func roundFigure(value float64, units []string) string {
	for value >= 999.5 && len(units) > 1 {
		value, units = value/1000, units[1:]
	}
	return fmt.Sprintf("%.3g %s", value, units[0])
}
