package cli

import (
	"fmt"
	"maps"

	"msd"
	"msd/internal/atomicfile"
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
	model, err := msd.Open(c.Model, e.plugins...)
	if err != nil {
		return err
	}
	design := study.Design{
		Replicates: c.Replicates, Methods: c.Methods, Rows: c.N, Sweep: c.Sweep, Generate: c.Generate, Contaminate: c.Contaminate, Fraction: c.Fraction,
	}
	options := c.apply(msd.Options{
		Statistic: objective.Statistic(c.Statistic), Set: c.Set, Seed: c.Seed, NoChecks: c.NoChecks, StdErr: choice(c.Stderr),
	})
	truth, read := msd.Values{}, inputs(model)
	for _, text := range c.At {
		if study.IsAssignment(text) {
			design.Truth = append(design.Truth, text)
			continue
		}
		values, replayed, err := model.At(text, options)
		if err != nil {
			return err
		}
		maps.Copy(truth, values)
		// Each sample gets its own kernel scale, as each real one would.
		options, read = replayed, append(read, text)
		options.KernelScales = nil
	}
	if err := c.check(read, c.Estimates); err != nil {
		return err
	}
	if c.Sample != nil {
		draws, err := model.StudySample(e.ctx, truth, design, options, *c.Sample)
		if err != nil {
			return err
		}
		return writeOutput(e, c.Output, read, draws.WriteCSV)
	}
	bar := newProgress(e.stderr)
	options.Progress = bar.show
	result, err := model.Study(e.ctx, truth, design, options)
	if bar.clear(); err != nil {
		return err
	}
	return c.write(e, result, read)
}

func (c *studyCommand) write(e *env, result *study.Result, read []string) error {
	for _, note := range result.Notes() {
		fmt.Fprintln(e.stderr, "note:", note)
	}
	err := c.print(e, result, asJSON(result), result.WriteCSV, read)
	if err == nil && c.Estimates != "" {
		err = atomicfile.Write(c.Estimates, read, result.WriteEstimates)
	}
	if err != nil || c.Plot == "" {
		return err
	}
	figure, omitted := result.Figure()
	if omitted > 0 {
		fmt.Fprintf(e.stderr, "note: the plot has room for %d rows of panels, and leaves out %d\n", study.MaxFigureRows, omitted)
	}
	return writePlot(c.Plot, figure, read)
}
