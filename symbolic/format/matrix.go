package format

import (
	"slices"
	"strings"
)

func transposed(x phrase) string { return x.latexAt(atom) + `^{\top}` }

func transpose(a phrase) phrase { return function("transpose", 2, transposed(a), stacked, a) }

// matMul returns the product of matrices, of which the last may be a vector.
func matMul(chain ...phrase) phrase {
	x := phrase{level: open, latexLevel: open, rank: chain[len(chain)-1].rank, chain: true}
	needed := func(f phrase) level {
		if f.chain {
			return open
		}
		return stacked
	}
	x.text = join(chain, " @ ", func(f phrase) string { return f.textAt(needed(f)) })
	x.latex = join(chain, " ", func(f phrase) string { return f.latexAt(needed(f)) })
	return x
}

func dot(a, b phrase) phrase {
	if a.text == b.text {
		return function("dot", 0, `\left\lVert `+a.latex+` \right\rVert^{2}`, stacked, a, b)
	}
	return function("dot", 0, transposed(a)+" "+matMul(b).latex, open, a, b)
}

func outer(a, b phrase) phrase {
	return function("outer", 2, a.latexAt(stacked)+" "+transposed(b), open, a, b)
}

// rescaled returns diag(rows) a diag(columns), leaving out a vector of ones.
func rescaled(rows, a, columns phrase) phrase {
	chain := []phrase{a}
	if !rows.isOnes() {
		chain = slices.Insert(chain, 0, diagonal(rows))
	}
	if !columns.isOnes() {
		chain = append(chain, diagonal(columns))
	}
	return matMul(chain...)
}

func (x phrase) isOnes() bool { return x.level == atom && strings.HasPrefix(x.text, "ones(") }

// diagonal turns a vector into a matrix, and back.
func diagonal(a phrase) phrase { return function("diag", 3-a.rank, operator("diag", a), atom, a) }

func offDiagonal(a phrase) phrase { return function("offdiag", 2, operator("offdiag", a), atom, a) }

func trace(a phrase) phrase { return function("trace", 0, operator("tr", a), atom, a) }

func inverse(a phrase) phrase { return function("inv", 2, a.latexAt(atom)+"^{-1}", stacked, a) }

func logDet(a phrase) phrase {
	return function("logdet", 0, `\log\left|\det `+a.latexAt(stacked)+`\right|`, open, a)
}

func identity(size phrase) phrase { return function("eye", 2, `\mathbf{I}`, atom, size) }

func kronecker(i, j phrase) phrase {
	return phrase{text: i.text + " == " + j.text, level: compared, latex: `\delta_{` + i.latex + "," + j.latex + "}", latexLevel: atom}
}

// filled returns zeros(...) or ones(...).
func filled(name string, sizes []phrase) phrase {
	digit := map[string]string{"zeros": "0", "ones": "1"}[name]
	x := function(name, len(sizes), `\mathbf{`+digit+`}_{`+latexes(sizes, ` \times `)+"}", atom, sizes...)
	x.entry = func([]string) phrase { return literal(digit) }
	return x
}

// every is the subscript that keeps a whole axis.
var every = phrase{text: ":", latex: `\cdot`, level: ranged, rank: 1}

// span is the subscript that keeps a part of an axis.
func span(from, to phrase) phrase {
	return phrase{text: from.text + ".." + to.text, latex: from.latex + ":" + to.latex, level: ranged, rank: 1}
}

// subscript returns a part of x, which has the given rank.
func subscript(x phrase, subscripts []phrase, rank int) phrase {
	kept := subscripts
	for len(kept) > 0 && kept[len(kept)-1].text == every.text {
		kept = kept[:len(kept)-1]
	}
	if len(kept) == 0 {
		return x
	}
	return phrase{text: x.textAt(atom) + "[" + texts(kept) + "]", latex: subscripted(x, latexes(subscripts, ",")), level: atom, latexLevel: atom, rank: rank}
}

// indexedCall returns an entry of a named value of rank 3 or more.
func indexedCall(name string, at []phrase) phrase {
	return function(name, 0, subscripted(symbol(name, 0), latexes(at, ",")), atom, at...)
}

// bracketed returns a list of numbers as a tuple, or a column if it is long, and one of vectors as the rows of a matrix.
func bracketed(items []phrase) phrase {
	x := phrase{text: "[" + texts(items) + "]", level: atom, latexLevel: atom, rank: items[0].rank + 1}
	for _, item := range items {
		switch {
		case item.rank == 0:
			x.cells = append(x.cells, item.latex)
		case item.cells != nil && len(item.cells) <= 10: // amsmath's limit on columns
			x.cells = append(x.cells, strings.Join(item.cells, " & "))
		default:
			x.cells = append(x.cells, transposed(item))
		}
	}
	if x.latex = column(x.cells); x.rank == 1 && len(x.text) <= 40 {
		x.latex = `\left(` + strings.Join(x.cells, `,\, `) + `\right)`
	}
	return x
}

func column(cells []string) string {
	return `\begin{pmatrix} ` + strings.Join(cells, ` \\ `) + ` \end{pmatrix}`
}

// concatenation joins numbers and vectors.
func concatenation(parts []phrase) phrase {
	if len(parts) == 1 {
		return parts[0]
	}
	return function("concat", 1, column([]string{latexes(parts, ` \\ `)}), atom, parts...)
}

func loop(item, i, end phrase) phrase {
	entry := item.latex
	if item.rank == 1 {
		entry = transposed(item)
	}
	return phrase{
		text: "[" + item.text + " for " + i.text + " in 1.." + end.text + "]", level: atom, rank: item.rank + 1,
		latex: `\left[` + entry + `\right]_{` + i.latex + "=1}^{" + end.latex + "}", latexLevel: stacked,
	}
}

// reduction applies sum, prod, max or min to all entries. LaTeX writes out the indices, which run to the ends.
func reduction(name string, body phrase, indices []string, ends []phrase) phrase {
	latex := ""
	for k, i := range indices {
		indices[k] = Symbol(i)
		if name == "max" || name == "min" {
			latex += `\` + name + "_{" + indices[k] + "} "
		} else {
			latex += `\` + name + "_{" + indices[k] + "=1}^{" + ends[k].latex + "} "
		}
	}
	return function(name, 0, latex+body.at(indices).latexAt(open), open, body)
}
