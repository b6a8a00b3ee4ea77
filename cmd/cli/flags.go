package cli

import (
	"strings"

	"msd"
	"msd/runtime/data"
	"msd/runtime/objective"
)

// readFlags choose columns and rows, and settle ambiguous files.
type readFlags struct {
	Bind        assignments `placeholder:"x=EXPR" help:"Take a variable from a formula over the columns, such as 'x=log(price)' or 'x=[a, b]'."`
	Where       condition   `placeholder:"EXPR" help:"Keep the rows for which a formula holds, such as 'year > 2010'. If repeated, all must hold."`
	Weights     string      `placeholder:"EXPR" help:"Count each row this many times."`
	DropMissing bool        `help:"Skip rows with a missing value in a used column."`
	Sheet       string      `placeholder:"NAME" help:"The sheet of a workbook, by name or number."`
	Separator   string      `placeholder:"CHAR" help:"The separator of fields: a character, tab or space."`
	Decimal     string      `placeholder:"CHAR" help:"The decimal mark: . or ,"`
	Header      string      `placeholder:"yes|no" help:"Whether the first row holds names."`
	Skip        int         `placeholder:"N" help:"Lines to skip above the table."`
}

func (f readFlags) data(files []string) msd.Data {
	return msd.Data{Files: files, Request: data.Request{
		Bind: f.Bind, Where: string(f.Where), Weights: f.Weights, DropMissing: f.DropMissing,
		Sheet: f.Sheet, Separator: f.Separator, Decimal: f.Decimal, Header: f.Header, Skip: f.Skip,
	}}
}

// methodFlags define the objective.
type methodFlags struct {
	Method    string      `short:"m" placeholder:"NAME" help:"sm, dsm, ksd, dksd, cd or mpf. By default the file's, or else a valid one."`
	Statistic string      `placeholder:"u|v|incomplete" help:"The pairs that a kernel method averages over: all of different rows (the default), all, or a few for each row."`
	Set       assignments `placeholder:"c=EXPR" help:"Override a const."`
	Seed      uint64      `placeholder:"S" help:"The seed of everything random (default 0)."`
	NoChecks  bool        `help:"Skip the checks that the method is valid for the model. The result may then be wrong."`
	Stream    *bool       `negatable:"" help:"Read the files in passes and not into memory, as is the default beyond 256 MB."`
}

func (f methodFlags) options() msd.Options {
	return msd.Options{Method: f.Method, Statistic: objective.Statistic(strings.ToLower(f.Statistic)), Set: f.Set, Seed: f.Seed, NoChecks: f.NoChecks, Stream: choice(f.Stream)}
}

// searchFlags steer the search for an estimate.
type searchFlags struct {
	Start     assignments `placeholder:"a=EXPR" help:"Override a parameter's starting value."`
	Optimizer string      `placeholder:"NAME" help:"The search, such as natural or sgd; see msdc plugins."`
	Batch     int         `placeholder:"N" help:"Rows in each minibatch, for natural and sgd."`
	Step      float64     `placeholder:"SIZE" help:"A constant step size, for sgd."`
}

func (f searchFlags) apply(options msd.Options) msd.Options {
	options.Start, options.Optimizer, options.Batch, options.Step = f.Start, f.Optimizer, f.Batch, f.Step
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
	Model string   `arg:"" help:"The .msd file."`
	Data  []string `arg:"" help:"The data: CSV, TSV, text, .npy, Parquet or .xlsx, perhaps gzipped, or - for standard input."`
}
