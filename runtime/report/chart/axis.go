package chart

import (
	"math"
	"slices"
	"strconv"

	"gonum.org/v1/plot"
)

// An Axis says how one coordinate is shown.
type Axis struct {
	Label     string
	Low, High float64  // if they are equal, the range is that of the layers
	Log       bool     // whether the scale is logarithmic; values that are not positive are then left out
	Whole     bool     // whether only whole numbers are marked
	Names     []string // labels of the places 0, 1, ..., instead of numbers
}

func (a Axis) apply(axis *plot.Axis, values []float64) {
	axis.Label.Text, axis.Label.TextStyle.Font, axis.Tick.Label.Font = printable(a.Label), textStyle(10).Font, textStyle(8.5).Font
	axis.Padding, axis.Tick.Length, axis.Color, axis.Tick.Color = 0, 3, Grey, Grey
	axis.Tick.Marker = plot.TickerFunc(a.ticks)
	if axis.Min, axis.Max = a.span(values); a.Log {
		axis.Scale = plot.LogScale{}
	}
}

// shows reports whether a value has a place on an axis. The bound keeps differences finite.
func shows(value float64, log bool) bool { return math.Abs(value) < 1e300 && (!log || value > 1e-300) }

func (a Axis) span(values []float64) (low, high float64) {
	if a.Names != nil {
		return -0.5, float64(len(a.Names)) - 0.5
	}
	if a.Low < a.High && shows(a.Low, a.Log) && shows(a.High, a.Log) {
		return a.Low, a.High
	}
	values = slices.DeleteFunc(values, func(value float64) bool { return !shows(value, a.Log) })
	if len(values) == 0 {
		values = []float64{1}
	}
	low, high = slices.Min(values), slices.Max(values)
	if a.Log {
		margin := max(math.Pow(high, 0.04)/math.Pow(low, 0.04), 1.05)
		return low / min(margin, 10), high * min(margin, 10)
	}
	margin := max(0.04*(high-low), 1e-14*math.Abs(low))
	if margin < 1e-300 || low == high {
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
	if a.Log && high > 5*low {
		return logTicks(low, high)
	}
	size := max(math.Abs(low), math.Abs(high))
	wanted := (high - low) / 6
	if size > 1e4*(high-low) || size >= 1e4 || size < 0.01 {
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
		if value := (math.Ceil(low/step) + float64(k)) * step; value <= high {
			ticks = append(ticks, plot.Tick{Value: value, Label: strconv.FormatFloat(value, 'g', digits, 64)})
		}
	}
	return ticks
}

func logTicks(low, high float64) (ticks []plot.Tick) {
	from, to := int(math.Floor(math.Log10(low))), int(math.Ceil(math.Log10(high)))
	factors := []float64{1}
	if high < 300*low {
		factors = []float64{1, 2, 5}
	}
	for power := from; power <= to; power += 1 + (to-from)/7 {
		for _, factor := range factors {
			if value := factor * math.Pow10(power); low <= value && value <= high {
				ticks = append(ticks, plot.Tick{Value: value, Label: strconv.FormatFloat(value, 'g', 6, 64)})
			}
		}
	}
	return ticks
}
