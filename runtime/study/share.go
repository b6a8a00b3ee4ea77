package study

import (
	"context"
	"errors"
	"fmt"

	"msd/internal/fit"
	"msd/internal/value"
)

// A Share holds some of a study's replicates. Each has a seed of its own, so they are the same wherever they run.
type Share struct {
	From, To int         // counted from 0
	Outcomes [][]Outcome // by cell
}

// RunShare runs the k-th of so many equal shares of a study, counted from 0. It also runs the first replicate, which is in no share.
func RunShare(ctx context.Context, request fit.Request, truth value.Values, design Design, k, shares int) (Share, error) {
	if k < 0 || k >= shares {
		return Share{}, fmt.Errorf("there is no share %d of %d: count them from 0", k, shares)
	}
	r, result, err := begin(ctx, request, truth, design)
	if err != nil {
		return Share{}, err
	}
	others := design.Replicates - 1
	share := Share{From: 1 + k*others/shares, To: 1 + (k+1)*others/shares}
	err = r.run(ctx, share.From, share.To)
	for _, c := range result.Cells {
		share.Outcomes = append(share.Outcomes, c.Outcomes[share.From:share.To])
	}
	return share, err
}

var errShares = errors.New("the shares do not make up this study: give each once, in order")

// Merge returns what Run would, given every share in order.
func Merge(ctx context.Context, request fit.Request, truth value.Values, design Design, shares []Share) (*Result, error) {
	_, result, err := begin(ctx, request, truth, design)
	if err != nil {
		return nil, err
	}
	next := 1
	for _, share := range shares {
		if share.From != next || share.To > design.Replicates || len(share.Outcomes) != len(result.Cells) {
			return nil, errShares
		}
		for k, outcomes := range share.Outcomes {
			copy(result.Cells[k].Outcomes[share.From:], outcomes)
		}
		next = share.To
	}
	if next != design.Replicates {
		return nil, errShares
	}
	result.summarise()
	return result, nil
}
