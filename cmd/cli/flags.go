package cli

import (
	"cmp"
	"maps"
	"path/filepath"
	"runtime"
	"strings"

	"msd"
	"msd/runtime/objective"
)

// readFlags choose columns and rows, and settle ambiguous files.
type readFlags struct {
	Bind            assignments `placeholder:"x=EXPR" help:"Take a variable from a formula over the columns, such as 'x=log(price)' or 'x=[a, b]'."`
	Where           condition   `placeholder:"EXPR" help:"Keep the rows for which a formula holds, such as 'year > 2010'. If repeated, all must hold."`
	Weights         string      `placeholder:"EXPR" help:"Count each row this many times."`
	SamplingWeights string      `placeholder:"EXPR" help:"Weigh each row by how much of the population it stands for."`
	Cluster         string      `placeholder:"COLUMN" help:"Allow for any dependence among the rows that share a value of this column."`
	DropMissing     bool        `help:"Skip rows with a missing value in a used column."`
	Sheet           string      `placeholder:"NAME" help:"The sheet of a workbook, by name or number."`
	Separator       string      `placeholder:"CHAR" help:"The separator of fields: a character, tab, space or none."`
	Decimal         string      `placeholder:"CHAR" help:"The decimal mark: . or ,"`
	Header          string      `placeholder:"yes|no" help:"Whether the first row holds names."`
	Skip            int         `placeholder:"N" help:"Lines to skip above the table."`
	SkipLast        int         `placeholder:"N" help:"Lines to skip below the table, such as totals."`
	Comments        string      `placeholder:"yes|no" help:"Whether a line that holds data but starts with # is a comment."`
	KeepSummaries   bool        `help:"Fit rows that seem to be totals or means of the others."`
}

// filePatterns are names of files. Windows' shells leave patterns such as part-*.csv to the program.
type filePatterns []string

// AfterApply is kong's hook. A pattern that matches nothing stays, to be reported as a missing file.
func (p *filePatterns) AfterApply() error {
	if runtime.GOOS != "windows" {
		return nil
	}
	var files []string
	for _, pattern := range *p {
		matches, _ := filepath.Glob(strings.ReplaceAll(pattern, "[", "[[]")) // Brackets are plain characters there.
		if matches == nil {
			matches = []string{pattern}
		}
		files = append(files, matches...)
	}
	*p = files
	return nil
}

func (f readFlags) data(files []string) msd.Data { return f.over(msd.Files(files...)) }

// over returns d, with the flags that were given in place of its own.
func (f readFlags) over(d msd.Data) msd.Data {
	if f.Bind != nil {
		bind := map[string]string{}
		maps.Copy(bind, d.Bind)
		maps.Copy(bind, f.Bind)
		d.Bind = bind
	}
	d.Where, d.Weights, d.DropMissing = cmp.Or(string(f.Where), d.Where), cmp.Or(f.Weights, d.Weights), f.DropMissing || d.DropMissing
	d.SamplingWeights, d.Cluster = cmp.Or(f.SamplingWeights, d.SamplingWeights), cmp.Or(f.Cluster, d.Cluster)
	d.Sheet, d.Separator, d.Decimal = cmp.Or(f.Sheet, d.Sheet), cmp.Or(f.Separator, d.Separator), cmp.Or(f.Decimal, d.Decimal)
	d.Header, d.Skip = cmp.Or(f.Header, d.Header), cmp.Or(f.Skip, d.Skip)
	d.SkipLast, d.Comments, d.KeepSummaries = cmp.Or(f.SkipLast, d.SkipLast), cmp.Or(f.Comments, d.Comments), f.KeepSummaries || d.KeepSummaries
	return d
}

// methodFlags define the objective.
type methodFlags struct {
	Method    string      `short:"m" placeholder:"NAME" help:"auto, sm, dsm, ksd, dksd, sliced, denoising, dfd, cd or mpf. By default the file's, or else the best for the model."`
	Statistic string      `placeholder:"u|v|incomplete" help:"The pairs that a kernel method averages over: all of different rows (the default), all, or a few for each row."`
	Robust    bool        `help:"Bound the influence of each row, and list those that are discounted."`
	Lags      string      `placeholder:"L|auto" help:"Allow for dependence between rows up to this far apart, as in a time series."`
	Set       assignments `placeholder:"c=EXPR" help:"Override a const."`
	Seed      uint64      `placeholder:"S" help:"The seed of everything random (default 0)."`
	NoChecks  bool        `help:"Skip the checks that the method is valid for the model. The result may then be wrong."`
	Stream    *bool       `negatable:"" help:"Read the files in passes and not into memory, as is the default beyond 256 MB."`
}

func (f methodFlags) options() msd.Options {
	return msd.Options{Method: f.Method, Statistic: objective.Statistic(strings.ToLower(f.Statistic)), Robust: f.Robust, Lags: f.Lags, Set: f.Set, Seed: f.Seed, NoChecks: f.NoChecks, Stream: choice(f.Stream)}
}

// searchFlags steer the search for an estimate.
type searchFlags struct {
	Start     starts  `placeholder:"a=EXPR|VALUES" help:"Override a starting value, or take them from JSON or a saved fit."`
	Optimizer string  `placeholder:"NAME" help:"The search, such as adam, which trains a network, or natural; see msdc plugins."`
	Batch     int     `placeholder:"N" help:"Rows in each minibatch, for adam, natural and sgd."`
	Step      float64 `placeholder:"SIZE" help:"A constant step size for sgd, or the first for adam."`
}

func (f searchFlags) apply(options msd.Options) msd.Options {
	options.Start, options.StartAt = f.Start.expressions, f.Start.values
	options.Optimizer, options.Batch, options.Step = f.Optimizer, f.Batch, f.Step
	return options
}

// choice reads a flag that may be given, negated or left out.
func choice(flag *bool) msd.Choice {
	switch {
	case flag == nil:
		return ""
	case *flag:
		return msd.Yes
	}
	return msd.No
}

// problemArgs name a model and its data.
type problemArgs struct {
	Model string       `arg:"" help:"The .msd file."`
	Data  filePatterns `arg:"" help:"The data: CSV, TSV, text, .npy, Parquet or .xlsx, perhaps gzipped, or - for standard input."`
}
