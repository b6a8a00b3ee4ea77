package pairs

import (
	"context"
	"slices"
	"sync"

	"msd/codegen"
	"msd/codegen/vector"
)

// Contract works on the field ξ(i, j) = G(uᵢ, uⱼ) φⱼ, of which it takes the entries l that belong to f's
// first feature variable. Over the pairs i ≠ j of a plan that does not interpolate, it returns
//
//	sums[l][i] = Σⱼ ξₗ(i, j) weights[j]    and    products[l][c][j] = Σᵢ tests[l][c][i] ξₗ(i, j).
//
// For many tests that is far cheaper than to Apply the form to each.
func (p *Plan) Contract(ctx context.Context, f *Form, phi vector.Matrix, weights []float64, tests []vector.Matrix) (sums vector.Matrix, products []vector.Matrix, err error) {
	fields, err := f.fields()
	if err != nil {
		return sums, nil, err
	}
	sums = codegen.NewBlock(fields.outputs, p.rows)
	for _, test := range tests {
		products = append(products, codegen.NewBlock(test.Rows, test.Cols))
	}
	inputs := slices.Concat(p.points[:f.points], codegen.RowsOf(phi), [][]float64{weights})
	const lanes = 128
	depth := min(max(4*tileSize/lanes/fields.outputs, 16), tileRows)
	buffers := sync.Pool{New: func() any { return new(codegen.NewBlock(fields.outputs*depth, lanes)) }}

	oneWay := func(a, b span) {
		runner, buffer := fields.take(), buffers.Get().(*vector.Matrix)
		defer fields.release(runner)
		defer buffers.Put(buffer)
		left, sum, out := make([]float64, f.points), make([]float64, fields.outputs), make([][]float64, fields.outputs)
		for _, columns := range cut(b, lanes) {
			right := within(inputs, columns)
			for _, rows := range cut(a, depth) {
				for i := rows.from; i < rows.to; i++ {
					for l := range out {
						out[l], sum[l] = buffer.Data[(l*depth+i-rows.from)*buffer.Stride:], 0
					}
					own := i - columns.from
					if own < 0 || own > columns.size() {
						own = columns.size()
					}
					runner.Run(0, own, right, gather(left, inputs, i), out, sum)
					runner.Run(own+1, columns.size(), right, left, out, sum)
					for l := range out {
						sums.Data[l*sums.Stride+i] += sum[l]
						if own < columns.size() {
							out[l][own] = 0
						}
					}
				}
				for l, test := range tests {
					if all := (span{0, test.Rows}); test.Rows > 0 {
						tile := window(*buffer, span{l * depth, l*depth + rows.size()}, span{0, columns.size()})
						fields.backend.MulAdd(window(products[l], all, columns), window(test, all, rows), tile)
					}
				}
			}
		}
	}
	return sums, products, p.run(ctx, func(_ int, a, b span) {
		oneWay(a, b)
		if a != b {
			oneWay(b, a)
		}
	})
}
