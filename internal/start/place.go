package start

import (
	"math"
	"slices"

	"msd/lang/stats"
)

// placeLocations puts the locations on clusters of the data.
func (g *guesser) placeLocations(d *draft) error {
	const (
		firstTries = 5    // of the clustering, for the one guess that may be the only one
		jitter     = 0.01 // as a share of the spread
	)
	if len(g.features) == 0 {
		return nil
	}
	var columns [][]float64
	for _, f := range g.features {
		columns = append(columns, f.values(g.Sample.Columns[g.Model.Data.Name]))
	}
	tries := 1
	if d.trial == 0 && g.components > 1 {
		tries = firstTries
	}
	centres := stats.Clusters(columns, g.Sample.Weights(), g.components, tries, g.random)
	if d.trial > 0 { // The components may differ in form, so their order matters.
		g.shuffle(centres)
	}
	for j, f := range g.features {
		for k, at := range g.locations[f] {
			if !g.given[at.position] {
				// A median is a row, and a kink or a narrow peak must not start on one.
				centre := centres[k][j]
				g.place(d, at, centre+jitter*g.random.NormFloat64()*stats.TypicalSize(columns[j], g.Sample.Weights(), centre))
			}
		}
	}
	return nil
}

func (g *guesser) shuffle(centres [][]float64) {
	g.random.Shuffle(len(centres), func(i, j int) { centres[i], centres[j] = centres[j], centres[i] })
}

// place settles a location at a value of its feature, if its type allows.
func (g *guesser) place(d *draft, at location, value float64) {
	x := at.parameterFor(value)
	if admits(g.param(at.position).Type, x) {
		d.theta[at.position], d.settled[at.position] = x, true
	}
}

// placeLandmarks puts the locations along a covariate, such as the midpoint of a growth curve, among its values.
func (g *guesser) placeLandmarks(d *draft) error {
	for _, z := range g.Model.Given {
		for f, landmarks := range g.landmarks[z.Name] {
			values := slices.Sorted(slices.Values(f.values(g.Sample.Columns[z.Name])))
			for k, at := range landmarks {
				_, share := math.Modf(0.5 + float64(d.trial*len(landmarks)+k)/math.Phi) // evenly spread, from the median on
				if at.slope > 0 && !d.settled[at.position] {
					g.place(d, at, values[int(share*float64(len(values)))])
				}
			}
		}
	}
	return nil
}

func (g *guesser) isLocation(position int) bool {
	return slices.ContainsFunc(g.features, func(f feature) bool {
		return slices.ContainsFunc(g.locations[f], func(at location) bool { return at.position == position })
	})
}
