package mcmc

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"msd/codegen/vector"
	"msd/lang/stats"
)

const (
	// maxDense is the largest dimension in which a frame learns correlations, at a cost of d³.
	maxDense = 500
	// outlierSquare is the squared length, in medians, past which a point counts for less: three times as far out.
	outlierSquare = 9
	// ridge is added to both covariances, so that a direction with no information keeps its scale.
	ridge = 1e-5
	// rounding is the relative error of a few operations.
	rounding = 1e-15
)

// A linear map is a diagonal, or else a matrix.
type linear struct {
	diagonal []float64
	matrix   *mat.Dense
}

// apply sets out to the image of each column of in.
func (l linear) apply(backend vector.Backend, out, in block) {
	if l.matrix != nil {
		backend.Mul(out.Matrix, vector.View(l.matrix), in.Matrix)
	}
	for j, scale := range l.diagonal {
		floats.ScaleTo(out.rows[j], scale, in.rows[j])
	}
}

// times returns the product of two maps of one kind.
func (l linear) times(backend vector.Backend, r linear) linear {
	if l.matrix == nil {
		return linear{diagonal: floats.MulTo(make([]float64, len(l.diagonal)), l.diagonal, r.diagonal)}
	}
	d, _ := l.matrix.Dims()
	product := mat.NewDense(d, d, nil)
	backend.Mul(vector.View(product), vector.View(l.matrix), vector.View(r.matrix))
	return linear{matrix: product}
}

func (l linear) transpose() linear {
	if l.matrix == nil {
		return l
	}
	return linear{matrix: mat.DenseCopyOf(l.matrix.T())}
}

// scaling returns the map that multiplies each coordinate by a power of its scale.
func scaling(scales []float64, power float64, dense bool) linear {
	diagonal := make([]float64, len(scales))
	for j, scale := range scales {
		diagonal[j] = math.Pow(scale, power)
	}
	if dense {
		return linear{matrix: mat.DenseCopyOf(mat.NewDiagDense(len(diagonal), diagonal))}
	}
	return linear{diagonal: diagonal}
}

// A frame is the map u = centre + F v under which one mode is close to a standard normal in v.
type frame struct {
	centre                       []float64
	forward, transposed, inverse linear // F, Fᵀ and F⁻¹
	logDet                       float64
	logWeight                    float64 // of the chance that a jump aims here
	step                         float64 // of a leapfrog, in v
}

func newFrame(m *mode) *frame {
	d := len(m.at)
	dense := d > 1 && d <= maxDense
	f := &frame{centre: slices.Clone(m.at), forward: scaling(m.width, 1, dense), inverse: scaling(m.width, -1, dense), step: math.Pow(float64(d), -0.25)}
	f.transposed, f.logDet = f.forward, m.logMass-m.logDensity
	return f
}

// learn refits the frame to positions v and gradients g, both in its own coordinates, which it overwrites.
// The new covariance is the geometric mean of Cov(v) and Cov(g)⁻¹. For a normal that is exact
// from any d + 1 points, however little of the mode they cover.
// It returns the logarithm of the most that any direction was stretched or shrunk.
func (f *frame) learn(backend vector.Backend, v, g block) float64 {
	weights := outlierWeights(v, g)
	shift, moved := newBlock(v.Rows, 1), newBlock(v.Rows, 1)
	shift.setColumn(0, centre(v, weights))
	centre(g, weights)
	f.forward.apply(backend, moved, shift)
	floats.Add(f.centre, moved.column(0))

	change, undo, scales := geometricMeanMap(backend, v, g, f.forward.matrix != nil)
	if scales == nil {
		return 0
	}
	f.forward, f.inverse = f.forward.times(backend, change), undo.times(backend, f.inverse)
	f.transposed = f.forward.transpose()
	most := 0.0
	for _, scale := range scales {
		f.logDet += math.Log(scale)
		most = max(most, math.Abs(math.Log(scale)))
	}
	return most
}

// outlierWeights returns weights, whose squares sum to 1, that keep any one point from dominating a covariance.
func outlierWeights(blocks ...block) []float64 {
	n := blocks[0].Cols
	weights, squares := slices.Repeat([]float64{1}, n), make([]float64, n)
	for _, b := range blocks {
		b.squares(squares)
		limit := outlierSquare * stats.Median(squares, nil)
		for k, square := range squares {
			if square > limit && limit > 0 {
				weights[k] = min(weights[k], math.Sqrt(limit/square))
			}
		}
	}
	floats.Scale(1/floats.Norm(weights, 2), weights)
	return weights
}

// centre returns the weighted mean of the columns, and leaves b such that b bᵀ is their weighted covariance.
func centre(b block, weights []float64) []float64 {
	mean := make([]float64, b.Rows)
	for j, row := range b.rows {
		floats.Mul(row, weights)
		mean[j] = floats.Dot(row, weights)
		floats.AddScaled(row, -mean[j], weights)
	}
	return mean
}

// geometricMeanMap returns G with G Gᵀ (g gᵀ) G Gᵀ = v vᵀ, its inverse and its singular values, or nil for those if it fails.
func geometricMeanMap(backend vector.Backend, v, g block, dense bool) (change, undo linear, scales []float64) {
	d := v.Rows
	scales = make([]float64, d)
	if !dense {
		for j := range scales {
			scales[j] = math.Pow((floats.Dot(v.rows[j], v.rows[j])+ridge)/(floats.Dot(g.rows[j], g.rows[j])+ridge), 0.25)
		}
		return scaling(scales, 1, false), scaling(scales, -1, false), scales
	}
	gram := func(b block) linear {
		product := scaling(slices.Repeat([]float64{ridge}, d), 1, true)
		backend.MulAddNT(vector.View(product.matrix), b.Matrix, b.Matrix)
		return product
	}
	// With B = g gᵀ = R Rᵀ and Rᵀ (v vᵀ) R = Q Λ Qᵀ, the mean is R⁻ᵀ Q Λ^½ Qᵀ R⁻¹.
	b, axes := eigen(gram(g))
	if b == nil {
		return change, undo, nil
	}
	r := axes.times(backend, scaling(b, 0.5, true))
	lambda, q := eigen(r.transpose().times(backend, gram(v)).times(backend, r))
	if lambda == nil {
		return change, undo, nil
	}
	root := axes.times(backend, scaling(b, -0.5, true)).times(backend, q).times(backend, scaling(lambda, 0.25, true))
	// Its symmetric root stretches the frame without turning it.
	variances, turn := eigen(root.times(backend, root.transpose()))
	if variances == nil {
		return change, undo, nil
	}
	power := func(p float64) linear {
		return turn.times(backend, scaling(variances, p, true)).times(backend, turn.transpose())
	}
	return power(0.5), power(-0.5), scaling(variances, 0.5, false).diagonal
}

// eigen returns the eigenvalues and eigenvectors of a positive definite matrix, or nil values if it fails.
func eigen(a linear) ([]float64, linear) {
	d, _ := a.matrix.Dims()
	var e mat.EigenSym
	if !(math.Abs(mat.Sum(a.matrix)) < math.Inf(1)) || !e.Factorize(mat.NewSymDense(d, a.matrix.RawMatrix().Data), true) {
		return nil, linear{}
	}
	values, vectors := e.Values(nil), &mat.Dense{}
	e.VectorsTo(vectors)
	for j := range values {
		values[j] = max(values[j], rounding*values[d-1])
	}
	return values, linear{matrix: vectors}
}
