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
	"msd/internal/present"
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

// paths returns the files that may be written.
func (f reportFlags) paths() []string {
	paths := []string{f.Report}
	if f.Plots != "" {
		for _, section := range present.SectionNames {
			paths = append(paths, f.plotPath(section))
		}
	}
	return paths
}

func (f reportFlags) writeReport(j *job, fit *msd.Fit) error {
	if f == (reportFlags{}) {
		return nil
	}
	page, err := run(j, nil, func(options msd.Options) (*present.Page, error) {
		options.Progress(msd.Event{Stage: "drawing the report"})
		return fit.Report(j.ctx)
	})
	if err != nil {
		return err
	}
	if f.Report != "" {
		err = atomicfile.Write(f.Report, j.inputs, page.WriteHTML)
	}
	for _, section := range page.Sections {
		if f.Plots != "" && section.Figure.Panels != nil && err == nil {
			err = writePlot(f.plotPath(section.Name), section.Figure, j.inputs)
		}
	}
	return err
}

// checkOutputs refuses files that could not be written, or that would replace each other. An empty path is not wanted.
func checkOutputs(inputs, paths []string) error {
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
