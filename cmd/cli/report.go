package cli

import (
	"cmp"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"msd"
	"msd/internal/atomicfile"
	"msd/internal/chart"
	"msd/internal/report"
)

// reportFlags ask for pictures of a fit.
type reportFlags struct {
	Report string `placeholder:"FILE.html" help:"Write a page with the estimates, the fitted density, loss curves, influence and the search's path."`
	Plots  string `placeholder:"NAME.svg" help:"Save the report's figures as NAME-density.svg, NAME-loss.svg and so on, or likewise as .png."`
}

func (f reportFlags) plotPath(section string) string {
	extension := filepath.Ext(f.Plots)
	return strings.TrimSuffix(f.Plots, extension) + "-" + section + extension
}

// checkReport refuses, before the fit, files that could not be written beside the given output.
func (f reportFlags) checkReport(inputs []string, output string) error {
	paths := []string{output, f.Report}
	if f.Plots != "" {
		for _, section := range report.SectionNames {
			paths = append(paths, f.plotPath(section))
		}
	}
	return cmp.Or(checkPlot(f.Plots), checkOutputs(inputs, paths...))
}

func (f reportFlags) writeReport(e *env, fit *msd.Fit, inputs []string) error {
	if f == (reportFlags{}) {
		return nil
	}
	bar := newProgress(e.stderr)
	bar.show(msd.Event{Stage: "drawing the report"})
	page, err := fit.Report(e.ctx)
	if bar.clear(); err != nil {
		return err
	}
	if f.Report != "" {
		err = atomicfile.Write(f.Report, inputs, page.WriteHTML)
	}
	for _, section := range page.Sections {
		if f.Plots != "" && section.Figure.Panels != nil && err == nil {
			err = writePlot(f.plotPath(section.Name), section.Figure, inputs)
		}
	}
	return err
}

// checkOutputs refuses files that could not be written, or that would replace each other. An empty path is not wanted.
func checkOutputs(inputs []string, paths ...string) error {
	var taken []string
	for _, path := range slices.DeleteFunc(paths, func(path string) bool { return path == "" }) {
		absolute, err := filepath.Abs(path)
		if slices.Contains(taken, absolute) {
			return fmt.Errorf("two outputs are both called %s: give each a name of its own", path)
		}
		if err := cmp.Or(err, atomicfile.Check(path, inputs)); err != nil {
			return err
		}
		taken = append(taken, absolute)
	}
	return nil
}

// checkPlot refuses the name of a plot, if one is wanted, that asks for no known format.
func checkPlot(path string) (err error) {
	if path != "" {
		_, err = chart.FormatOf(path)
	}
	return err
}

func writePlot(path string, figure chart.Figure, inputs []string) error {
	format, err := chart.FormatOf(path)
	if err != nil {
		return err
	}
	return atomicfile.Write(path, inputs, func(w io.Writer) error { return figure.Write(w, format) })
}

// tableFlags say how and where a result is written that can be CSV too.
type tableFlags struct {
	JSON   bool   `xor:"format" help:"Print the result as JSON."`
	CSV    bool   `xor:"format" help:"Print the result as CSV."`
	Output string `short:"o" placeholder:"FILE" help:"Write the result to a file, whole or not at all: as JSON or CSV if its name ends in .json or .csv."`
	Plot   string `placeholder:"FILE.svg" help:"Save a figure too, as .svg or .png."`
}

func (f tableFlags) check(inputs []string, others ...string) error {
	return cmp.Or(checkPlot(f.Plot), checkOutputs(inputs, append(others, f.Output, f.Plot)...))
}

// print writes a result as its table, or by one of the two writers.
func (f tableFlags) print(e *env, result fmt.Stringer, inJSON, inCSV func(io.Writer) error, inputs []string) error {
	write := func(w io.Writer) error {
		_, err := io.WriteString(w, result.String())
		return err
	}
	switch extension := strings.ToLower(filepath.Ext(f.Output)); {
	case f.JSON, !f.CSV && extension == ".json":
		write = inJSON
	case f.CSV, extension == ".csv":
		write = inCSV
	}
	return writeOutput(e, f.Output, inputs, write)
}

// writeOutput writes to a file, or without a path to standard output.
func writeOutput(e *env, path string, inputs []string, write func(io.Writer) error) error {
	if path == "" {
		return write(e.stdout)
	}
	return atomicfile.Write(path, inputs, write)
}
