package format

import (
	"math"
	"slices"
	"strconv"
	"strings"
)

// A powered is a printed base with its exponent.
type powered struct {
	phrase
	power float64
}

// scaled returns c times the powers, as a quotient.
func (p *Printer) scaled(c float64, powers []powered) phrase {
	top, bottom := p.ratio(math.Abs(c))
	numeric := len(bottom)
	for _, f := range slices.SortedStableFunc(slices.Values(powers), func(a, b powered) int { return a.rank - b.rank }) {
		factor := f.phrase
		switch exponent := math.Abs(f.power); exponent {
		case 1:
		case 0.5:
			factor = lift(root, factor)
		default:
			factor = lift(power, factor, exponentOf(exponent))
		}
		if f.power > 0 {
			top = append(top, factor)
		} else {
			bottom = append(bottom, factor)
		}
	}
	return lift(func(args ...phrase) phrase {
		q := quotient(args[:len(top)], args[len(top):], len(bottom) == numeric)
		if c < 0 {
			return negation(q)
		}
		return q
	}, append(top, bottom...)...)
}

// belowStandIns is less than every stand-in, so that none cancels in a fraction with a part this small.
const belowStandIns = 50

// ratio returns the factors above and below the line of a number that is not negative.
func (p *Printer) ratio(x float64) (top, bottom []phrase) {
	for _, size := range p.scope.Sizes {
		if !size.StandIn {
			continue
		}
		n, name := float64(size.Value), symbol(size.Name, 0)
		if a, b, ok := fraction(x/n, belowStandIns); ok && a <= 1000 {
			return append(integers(a), name), integers(b)
		}
		if a, b, ok := fraction(x*n, belowStandIns); ok && a <= belowStandIns {
			return integers(a), append(integers(b), name)
		}
		for _, shift := range []int{-1, 1, -2, 2, -3, 3} {
			if a, b, ok := fraction(x/(n+float64(shift)), 2); ok && a <= 8 {
				return append(integers(a), shifted(name, shift)), integers(b)
			}
		}
	}
	if a, b, ok := simpleFraction(x); ok {
		return integers(a), integers(b)
	}
	if a, b, ok := fraction(x/math.Pi, 12); ok && a <= 12 && !p.taken["pi"] {
		return append(integers(a), symbol("pi", 0)), integers(b)
	}
	return []phrase{decimal(x)}, nil
}

// integers lists a whole factor, unless it is 1.
func integers(x float64) []phrase {
	if x == 1 {
		return nil
	}
	return []phrase{decimal(x)}
}

// fraction returns a / b = x, to within rounding, with b at most limit.
func fraction(x, limit float64) (a, b float64, ok bool) {
	for b = 1; b <= limit; b++ {
		if a = math.Round(x * b); a > 0 && a < 1e7 && math.Abs(a/b-x) <= 1e-15*x {
			return a, b, true
		}
	}
	return 0, 0, false
}

// simpleFraction is fraction, where that reads better than a decimal.
func simpleFraction(x float64) (a, b float64, ok bool) {
	if a, b, ok = fraction(x, 1000); !ok {
		b, a, ok = fraction(1/x, 100)
	}
	return a, b, ok && (a == 1 || b == 1 || b <= 25 && a < 100 || a < 10 && b <= 1000 || len(decimal(x).text) > 8)
}

// decimal returns x without the last digits of a rounding error. A paper gets six digits.
func decimal(x float64) phrase {
	switch {
	case math.IsNaN(x):
		return phrase{text: "(0 * log(0))", latex: `\mathrm{NaN}`, level: atom, latexLevel: atom}
	case math.IsInf(x, 0):
		return phrase{text: "(1 / 0)", latex: `\infty`, level: atom, latexLevel: atom}
	case x == math.Trunc(x) && x < 1e9:
		return literal(strconv.Itoa(int(x)))
	}
	number := literal(strconv.FormatFloat(x, 'g', -1, 64))
	if short := strconv.FormatFloat(x, 'g', 15, 64); len(short) < 12 {
		number.text = short
	}
	number.latex = strconv.FormatFloat(x, 'g', 6, 64)
	if mantissa, exponent, ok := strings.Cut(number.latex, "e"); ok {
		n, _ := strconv.Atoi(exponent)
		number.latex, number.latexLevel = mantissa+` \times 10^{`+strconv.Itoa(n)+`}`, multiplied
	}
	return number
}

func exponentOf(x float64) phrase {
	a, b, ok := simpleFraction(x)
	if !ok || b == 1 || b > 4 && len(decimal(x).text) <= 8 {
		return decimal(x)
	}
	text := decimal(a).text + "/" + decimal(b).text
	return phrase{text: text, latex: text, level: multiplied, latexLevel: multiplied}
}

// count returns a whole number, in a size's name if it lies near a stand-in.
func (p *Printer) count(n int) phrase {
	for _, size := range p.scope.Sizes {
		for times := 1; size.StandIn && times <= 4; times++ {
			if shift := n - times*size.Value; -4 <= shift && shift <= 4 {
				return shifted(quotient(append(integers(float64(times)), symbol(size.Name, 0)), nil, true), shift)
			}
		}
	}
	if n < 0 {
		return negation(p.count(-n))
	}
	return literal(strconv.Itoa(n))
}

// extent is count for the length of an axis, or the end of a range, which any size may name.
func (p *Printer) extent(n int) phrase {
	if k := slices.IndexFunc(p.scope.Sizes, func(size Size) bool { return size.Value == n }); k >= 0 {
		return symbol(p.scope.Sizes[k].Name, 0)
	}
	return p.count(n)
}

func shifted(x phrase, by int) phrase {
	switch {
	case by > 0:
		return addition(x, literal(strconv.Itoa(by)))
	case by < 0:
		return addition(x, negation(literal(strconv.Itoa(-by))))
	}
	return x
}
