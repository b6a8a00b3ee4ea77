package infer

import (
	"context"

	"msd/internal/factor"
)

// bias bounds the bias of order 1/n in the estimate, by the step that the objective's own bound calls for.
func (a *Analysis) bias(ctx context.Context) ([]float64, error) {
	bound := a.obj.Traits().Bias
	if bound == nil {
		return make([]float64, len(a.Theta)), nil
	}
	slope, err := bound(ctx, a.Theta)
	if err != nil {
		return nil, err
	}
	step := factor.Times(a.bread, slope)
	for k := range step {
		step[k] = -step[k]
	}
	return step, nil
}
