package fit

import (
	"context"

	"msd/diag"
	"msd/internal/descend"
	"msd/internal/diagnose"
	"msd/internal/minimise"
	"msd/internal/penalty"
	"msd/internal/train"
	"msd/plugin"
	optimizer "msd/runtime/solve"
)

// A strict minimum is sought unasked for a small network, and for one with few units for each input, as a product of experts has. Few others have any.
const fewHiddenUnits, unitsPerInput = 12, 4

// trains reports whether the request names an optimiser that trains.
func (r Request) trains() bool {
	chosen, err := Find[optimizer.Optimizer](r.Registry, r.Options.Optimizer)
	return err == nil && chosen.Train != nil
}

// askToTrain returns the setting that names an optimiser which trains.
func (r Request) askToTrain() diag.Setting {
	for _, o := range plugin.All[optimizer.Optimizer](r.Registry) {
		if o.Train != nil {
			return diag.Set("optimizer", o.Name)
		}
	}
	return diag.Option("optimizer")
}

// CheckNetwork refuses to seek a minimum for a network, unless an optimiser is named. That would take long, and fail.
func CheckNetwork(in Input) error {
	units := train.HiddenUnits(in.Model)
	inputs := in.Model.Data.Size()
	for _, z := range in.Model.Given {
		inputs += z.Size()
	}
	distinct := min(units, in.Layout.Size()) // since the steps of a recurrence, or the places of a filter, share their weights
	if in.Options.Optimizer != "" || distinct <= max(fewHiddenUnits, unitsPerInput*inputs) {
		return nil
	}
	return in.Model.Spans["logp"].Errorf("this is a network with %d hidden units, whose weights the data can seldom tell apart: "+
		"fit it with %v, or to seek a strict minimum all the same, use %v", units, in.askToTrain(), diag.Set("optimizer", plugin.Names[optimizer.Optimizer](in.Registry)[0]))
}

// suggestTraining adds that remedy to the failure of a search on a network.
func suggestTraining(e Estimate) Estimate {
	if e.Search.Converged() || e.Trained != nil || train.HiddenUnits(e.Model) == 0 {
		return e
	}
	e.Search = new(*e.Search)
	e.Search.Failure = diag.Errorf("%w\nlogp is a network, which need have no strict minimum: train it with %v", e.Search.Failure, e.askToTrain())
	return e
}

// checkTraining refuses the options that training cannot honour.
func (r Request) checkTraining() error {
	o := r.Options
	switch {
	case o.Path != "":
		return diag.Errorf("%v compares minima, and training seeks none: leave it out, and compare the held-out objectives of a few values, given by %v", askForPath, diag.Option("set"))
	case o.Robust:
		return diag.Errorf("%v needs a minimum, and training seeks none: leave it out, and write a diffusion that decays", diag.Option("robust"))
	case o.Stream == Yes:
		return diag.Errorf("training draws rows at random, so they must be in memory: leave out %v", diag.Option("stream"))
	}
	return nil
}

// solveByTraining is solve for a model that need not be identified.
func solveByTraining(ctx context.Context, plan Plan) (Estimate, error) {
	task, err := plan.task(&monitor{options: plan.Options})
	if err != nil {
		return Estimate{}, err
	}
	trained, err := train.Run(ctx, task.Task)
	if trained == nil || err != nil && ctx.Err() == nil {
		return Estimate{}, err
	}
	found := &minimise.Result{Trace: trained.Trace}
	e := Estimate{Plan: plan.warnOfTraining(trained), Search: found, Trained: trained, task: task, found: found}
	if err == nil {
		plan.Options.tell(Event{Stage: "the objective on all rows", Reached: true})
		var value float64
		if value, err = plan.once().Evaluate(ctx, found.Theta, nil); err == nil {
			found.Objective = value
		}
	}
	switch {
	case err == nil && !trained.Finished:
		found.Verdict = diagnose.Verdict{Cause: diagnose.Runaway, Failure: diag.Errorf("the held-out objective was still falling after %d steps, "+
			"so it may have no lower bound: add a penalty, or look for rows that repeat", trained.Steps)}
	case err == nil || ctx.Err() == nil:
	case outOfTime(ctx) && trained.Gained():
		e.Method = e.warned(diag.Errorf("%s after %d steps, so more training may do better. The objective is that of the rows held out", stopReason(ctx), trained.Steps))
		return e, stoppedWith(ctx, verify(e))
	default:
		found.Verdict = unfinished(ctx)
		return e, stoppedWith(ctx, e)
	}
	return e, err
}

// retrain is Repeat for a trained model. It starts afresh, since a start at the estimate would seldom be bettered.
func retrain(ctx context.Context, task descend.Task) ([]float64, error) {
	trained, err := train.Run(ctx, task)
	if err != nil || !trained.Finished {
		return nil, err
	}
	return trained.Theta, nil
}

func (p Plan) warnOfTraining(trained *train.Result) Plan {
	if trained.Finished && !trained.Gained() {
		p.Method = p.warned(diag.Errorf("training gained nothing on the rows held out, so these are the starting values: "+
			"unless those were good already, give more rows, leave out starts that make all units alike, or try a smaller %v", diag.Option("step")))
	}
	if pen, err := penalty.NewSplitter(p.Problem).Split(p.Model); err == nil && !pen.Empty() {
		p.Method = p.warned(diag.Errorf("under training, abs and norm in a penalty make entries small, but none exactly 0"))
	}
	return p
}
