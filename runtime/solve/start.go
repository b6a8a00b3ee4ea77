package solve

import "msd/symbolic"

func (s *search) start() []float64 {
	values := symbolic.Values{}
	for _, param := range s.Model.Params {
		values[param.Name] = param.Start
	}
	return s.Layout.Pack(values)
}

func (s *search) staircase(f *surface, theta []float64) *outcome { return f.descend(theta, closely) }
