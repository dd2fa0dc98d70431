package main

import (
	"image/color"
	"maps"
	"math"
	"slices"
	"strconv"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/plotutil"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"

	"github.com/spindle-go/spindle/test/peers/internal/job"
	"github.com/spindle-go/spindle/test/peers/internal/report"
)

const width = 20 * vg.Centimeter

// Any colour vision tells these apart.
var colours = []color.Color{
	color.RGBA{0x00, 0x72, 0xb2, 0xff}, color.RGBA{0xd5, 0x5e, 0x00, 0xff}, color.RGBA{0x00, 0x9e, 0x73, 0xff},
	color.RGBA{0xcc, 0x79, 0xa7, 0xff}, color.RGBA{0xe6, 0x9f, 0x00, 0xff},
}

func init() {
	plot.DefaultFont.Variant = "Sans"
}

// lead says how many times better than the peer Spindle is, and its target asks.
func lead(v report.Verdict) (measured, target float64, ok bool) {
	switch {
	case v.Outcome == report.Unjudged || v.Measured <= 0 || v.AgainstItself():
	case v.Rule == report.AtMost:
		return 1 / v.Measured, 1 / v.Bound, true
	case v.Rule == report.AtLeast || v.Rule == report.TimesLower:
		return v.Measured, v.Bound, true
	}
	return 0, 0, false
}

func plotRatios(rows []*report.Row, path string) error {
	var names []string
	var met, missed, wanted plotter.XYs
	for _, row := range slices.Backward(rows) {
		for _, v := range slices.Backward(row.Verdicts) {
			measured, target, ok := lead(v)
			if !ok {
				continue
			}
			y := float64(len(names))
			names = append(names, row.Case+" "+job.FormatSize(row.Size)+", "+row.Cells(v)[2]+", "+string(v.State))
			if wanted = append(wanted, plotter.XY{X: target, Y: y}); v.Outcome == report.Met {
				met = append(met, plotter.XY{X: measured, Y: y})
			} else {
				missed = append(missed, plotter.XY{X: measured, Y: y})
			}
		}
	}
	if names == nil {
		return nil
	}
	p := plot.New()
	p.X.Label.Text = "times better than the best peer; left of 1, the peer wins"
	level, err := plotter.NewLine(plotter.XYs{{X: 1, Y: -1}, {X: 1, Y: float64(len(names))}})
	if err != nil {
		return err
	}
	p.Add(plotter.NewGrid(), level)
	for _, series := range []struct {
		name   string
		points plotter.XYs
		style  draw.GlyphStyle
	}{
		{"target", wanted, draw.GlyphStyle{Color: color.Gray{0x50}, Radius: 4, Shape: draw.RingGlyph{}}},
		{"met", met, draw.GlyphStyle{Color: colours[0], Radius: 3, Shape: draw.CircleGlyph{}}},
		{"missed", missed, draw.GlyphStyle{Color: colours[1], Radius: 3, Shape: draw.BoxGlyph{}}},
	} {
		dots, err := plotter.NewScatter(series.points)
		if err != nil {
			return err
		}
		dots.GlyphStyle = series.style
		p.Add(dots)
		p.Legend.Add(series.name, dots)
	}
	p.NominalY(names...)
	p.Legend.Top = true
	p.X.Min, p.X.Max = p.X.Min/1.3, p.X.Max*2
	p.X.Scale, p.X.Tick.Marker = plot.LogScale{}, powers(2, func(v float64) string { return strconv.FormatFloat(v, 'g', -1, 64) })
	return p.Save(width, vg.Points(float64(60+13*len(names))), path)
}

// plotSweep draws the state in which more sizes were measured.
func plotSweep(rows []*report.Row, path string) error {
	state, lines := report.Near, fastest(rows, report.Near)
	if far := fastest(rows, report.Far); len(far[report.Us]) > len(lines[report.Us]) {
		state, lines = report.Far, far
	}
	if len(lines) == 0 {
		return nil
	}
	p := plot.New()
	p.X.Label.Text, p.Y.Label.Text = "message size", "half round trip in µs, "+string(state)
	p.Add(plotter.NewGrid())
	others := slices.DeleteFunc(slices.Sorted(maps.Keys(lines)), func(name string) bool { return name == report.Us })
	for i, name := range slices.Concat([]string{report.Us}, others) {
		line, dots, err := plotter.NewLinePoints(lines[name])
		if err != nil {
			return err
		}
		line.Color, dots.Color, dots.Shape = colours[i%len(colours)], colours[i%len(colours)], plotutil.Shape(i)
		if i == 0 {
			line.Width *= 2
		}
		p.Add(line, dots)
		p.Legend.Add(name, line, dots)
	}
	p.Legend.Top, p.Legend.Left = true, true
	p.X.Scale, p.X.Tick.Marker = plot.LogScale{}, powers(8, func(v float64) string { return job.FormatSize(int(v)) })
	p.Y.Scale, p.Y.Tick.Marker = plot.LogScale{}, powers(10, func(v float64) string { return strconv.FormatFloat(v, 'f', -1, 64) })
	p.X.Max, p.Y.Min = p.X.Max*1.5, p.Y.Min/1.5
	return p.Save(width, width*0.6, path)
}

// fastest gives each system's best variant at each size.
func fastest(rows []*report.Row, state report.State) map[string]plotter.XYs {
	lines := map[string]plotter.XYs{}
	for _, row := range rows {
		x := float64(max(row.Size, 1))
		for _, r := range row.Results {
			line, y := lines[r.System], r.Median/1e3
			switch last := len(line) - 1; {
			case r.State != state:
			case last >= 0 && line[last].X == x:
				line[last].Y = min(line[last].Y, y)
			default:
				lines[r.System] = append(line, plotter.XY{X: x, Y: y})
			}
		}
	}
	return lines
}

func powers(base float64, label func(float64) string) plot.TickerFunc {
	return func(low, high float64) (ticks []plot.Tick) {
		for e := math.Ceil(math.Log(low) / math.Log(base)); math.Pow(base, e) <= high; e++ {
			ticks = append(ticks, plot.Tick{Value: math.Pow(base, e), Label: label(math.Pow(base, e))})
		}
		return ticks
	}
}
