package chart

import (
	"math"
	"slices"
	"strconv"

	"gonum.org/v1/plot"
)

const (
	maxPlace   = 1e300 // keeps differences finite
	padding    = 0.04  // beyond the outermost points, as a share of their range
	resolution = 1e-14 // the least relative width of an axis on which ticks can still differ
	tickGaps   = 6     // about as many as a panel has room for
	longLabel  = 1e4   // numbers this large, or this many times their spread, need wider gaps
	// Below these numbers of decades, a logarithmic axis has too few powers of ten: it gets plain ticks, or 2 and 5 too.
	plainDecades, fewDecades = 0.7, 2.5
)

// An Axis says how one coordinate is shown.
type Axis struct {
	Label     string
	Low, High float64  // if they are equal, the range is that of the layers
	Log       bool     // whether the scale is logarithmic; values that are not positive are then left out
	Whole     bool     // whether only whole numbers are marked
	Names     []string // labels of the places 0, 1, ..., instead of numbers
}

func (a Axis) apply(axis *plot.Axis, places []float64) {
	axis.Label.Text, axis.Label.TextStyle.Font, axis.Tick.Label.Font = printable(a.Label), textStyle(10).Font, textStyle(8.5).Font
	axis.Padding, axis.Tick.Length, axis.Color, axis.Tick.Color = 0, 3, Grey, Grey
	axis.Tick.Marker = plot.TickerFunc(a.ticks)
	axis.Min, axis.Max = a.span(places)
}

// places returns where values lie along the axis, or NaN.
// gonum's own logarithmic scale is not used, because it misplaces the label and panics at 0.
func (a Axis) places(values ...float64) []float64 {
	places := slices.Clone(values)
	for k := range places {
		if a.Log {
			places[k] = math.Log10(places[k])
		}
		if !(math.Abs(places[k]) < maxPlace) {
			places[k] = math.NaN()
		}
	}
	return places
}

func (a Axis) span(places []float64) (low, high float64) {
	if a.Names != nil {
		return -0.5, float64(len(a.Names)) - 0.5
	}
	ends := a.places(a.Low, a.High)
	if ends[0] < ends[1] {
		return ends[0], ends[1]
	}
	places = slices.DeleteFunc(places, math.IsNaN)
	if len(places) == 0 {
		return 0, 1
	}
	low, high = slices.Min(places), slices.Max(places)
	margin := max(padding*(high-low), resolution*math.Abs(low))
	if margin < 1/maxPlace || low == high {
		margin = max(math.Abs(low)/10, 1)
	}
	return low - margin, high + margin
}

// ticks marks round numbers, with the digits that tell them apart: gonum's own labels stop at six.
func (a Axis) ticks(low, high float64) (ticks []plot.Tick) {
	for k, name := range a.Names {
		ticks = append(ticks, plot.Tick{Value: float64(k), Label: printable(name)})
	}
	if a.Names != nil {
		return ticks
	}
	if a.Log {
		return logTicks(low, high)
	}
	size := max(math.Abs(low), math.Abs(high))
	wanted := (high - low) / tickGaps
	if size > longLabel*(high-low) || size >= longLabel || size < 0.01 {
		wanted *= 1.6 // the labels are long
	}
	if a.Whole {
		wanted = max(wanted, 1)
	}
	power := math.Floor(math.Log10(wanted))
	step := math.Pow(10, power)
	factors := []float64{1, 2, 5, 10}
	step *= factors[slices.IndexFunc(factors, func(f float64) bool { return f == 10 || f*step >= wanted })]
	digits := max(int(math.Floor(math.Log10(size))-power)+1, 6)
	for k := range 8 {
		value := (math.Ceil(low/step) + float64(k)) * step
		if value <= high {
			ticks = append(ticks, plot.Tick{Value: value, Label: strconv.FormatFloat(value, 'g', digits, 64)})
		}
	}
	return ticks
}

// logTicks marks an axis from 10^low to 10^high.
func logTicks(low, high float64) (ticks []plot.Tick) {
	if high-low < plainDecades {
		ticks = Axis{}.ticks(math.Pow(10, low), math.Pow(10, high))
		for k := range ticks {
			ticks[k].Value = math.Log10(ticks[k].Value)
		}
		return ticks
	}
	from, to, factors := int(math.Floor(low)), int(math.Ceil(high)), []float64{1}
	if high-low < fewDecades {
		factors = []float64{1, 2, 5}
	}
	for power := from; power <= to; power += 1 + (to-from)/7 {
		for _, factor := range factors {
			value := factor * math.Pow10(power)
			place := math.Log10(value)
			if low <= place && place <= high {
				ticks = append(ticks, plot.Tick{Value: place, Label: strconv.FormatFloat(value, 'g', 6, 64)})
			}
		}
	}
	return ticks
}
