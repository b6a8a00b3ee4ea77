package cli

import (
	"fmt"
	"maps"

	"msd"
	"msd/internal/atomicfile"
	"msd/internal/present"
	"msd/runtime/objective"
	"msd/runtime/study"
)

type studyCommand struct {
	Model string `arg:"" help:"The .msd file."`

	At         []string `group:"Design" aliases:"truth" sep:"none" placeholder:"VALUES" help:"The true parameters: mu=EXPR, a JSON object, or the path of a saved fit."`
	N          string   `group:"Design" short:"n" placeholder:"EXPR" help:"The number of rows in each sample, or several, as in 100,400."`
	Replicates int      `group:"Design" short:"r" aliases:"reps" default:"200" placeholder:"R" help:"The number of samples at each setting (default 200)."`
	Methods    []string `group:"Design" short:"m" aliases:"method" placeholder:"NAME" help:"The methods to compare. By default, the one that a fit would use."`
	Sweep      []string `group:"Design" sep:"none" placeholder:"NAME=LIST" help:"Try each value of n, fraction, batch, step, a const, a true parameter, or a name of your own. Several sweeps are crossed."`
	Seed       uint64   `group:"Design" placeholder:"S" help:"The seed (default 0)."`

	Generate    []string `group:"Data" aliases:"generator" sep:"none" placeholder:"[x=]EXPR" help:"Draw the data, or a covariate, by a formula. Without one the data is drawn from the model."`
	Contaminate []string `group:"Data" sep:"none" placeholder:"[x=]EXPR" help:"What contaminated rows become, such as 8, 'normal(8, 1)' or '10 * x'."`
	Fraction    string   `group:"Data" placeholder:"EXPR" help:"The share of the rows that are contaminated."`

	Set         assignments `group:"Fits" placeholder:"c=EXPR" help:"Override a const, or give a size."`
	Statistic   string      `group:"Fits" placeholder:"u|v|incomplete" help:"The pairs that a kernel method averages over."`
	NoChecks    bool        `group:"Fits" help:"Run a method even where it is invalid for the model."`
	Stderr      *bool       `group:"Fits" negatable:"" help:"Compute standard errors, and so the coverage, as is the default."`
	searchFlags `group:"Fits"`

	tableFlags `group:"Output"`
	Estimates  string `group:"Output" placeholder:"FILE.csv" help:"Save every replicate's estimates too, as CSV."`
	Sample     *int   `group:"Output" placeholder:"K" help:"Fit nothing, and print the data of replicate K as CSV."`
}

func (c *studyCommand) Help() string {
	return `Every method sees the same samples. Formulas are expr-lang expressions over the consts, the true parameters and the swept names. Those of --generate and --contaminate may call normal, uniform, t, gamma, beta, exponential, laplace, cauchy, bernoulli, choice and more. Examples:

	msdc study student.msd --at '{"mu": 25, "sigma": 10}' -n 300 -m sm,ksd
	msdc study student.msd --at mu=0,sigma=1 -n 50,200,800 --plot n.svg
	msdc study normal.msd --at mu=0 -n 300 --generate 'mu + t(nu)' --sweep 'nu=3..6'
	msdc study normal.msd --at mu=0 -n 300 --contaminate 8 --sweep 'fraction=seq(0, 0.3, 0.1)'
	msdc study line.msd --at 'b=[1, 2]' -n 100 --generate 'z=uniform()' -o line.csv`
}

func (c *studyCommand) Run(e *env) error {
	j, err := e.open(c.Model, nil, readFlags{}, c.apply(msd.Options{
		Statistic: objective.Statistic(c.Statistic), Set: c.Set, Seed: c.Seed, NoChecks: c.NoChecks, StdErr: choice(c.Stderr),
	}))
	if err != nil {
		return err
	}
	design := study.Design{
		Replicates: c.Replicates, Methods: c.Methods, Rows: c.N, Sweep: c.Sweep, Generate: c.Generate, Contaminate: c.Contaminate, Fraction: c.Fraction,
	}
	truth := msd.Values{}
	for _, text := range c.At {
		if study.IsAssignment(text) {
			design.Truth = append(design.Truth, text)
			continue
		}
		values, err := j.at(text)
		if err != nil {
			return err
		}
		maps.Copy(truth, values)
	}
	j.warn(j.cautions...)
	j.options.KernelScales = nil // Each sample gets its own, as each real one would.
	if err := checkPlot(c.Plot); err != nil {
		return err
	}
	outputs := []string{c.Estimates, c.Output, c.Plot}
	if c.Sample != nil {
		draws, err := run(j, outputs, func(options msd.Options) (*msd.Draws, error) {
			return j.model.StudySample(e.ctx, truth, design, options, *c.Sample)
		})
		if err != nil {
			return err
		}
		return c.print(j, draws)
	}
	result, err := run(j, outputs, func(options msd.Options) (*msd.StudyResult, error) {
		return j.model.Study(e.ctx, truth, design, options)
	})
	if err != nil {
		return err
	}
	return c.write(j, result)
}

func (c *studyCommand) write(j *job, result *msd.StudyResult) error {
	j.note(result.Notes()...)
	err := c.print(j, result)
	if err == nil && c.Estimates != "" {
		err = atomicfile.Write(c.Estimates, j.inputs, result.WriteEstimates)
	}
	if err != nil || c.Plot == "" {
		return err
	}
	figure, omitted := result.Figure()
	if omitted > 0 {
		j.note(fmt.Sprintf("the plot has room for %d rows of panels, and leaves out %d", present.MaxFigureRows, omitted))
	}
	return writePlot(c.Plot, figure, j.inputs)
}
