package cli

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"msd"
	"msd/cmd/internal/flags"
	"msd/internal/atomicfile"
	"msd/runtime/data"
)

var errAnotherRound = errors.New("is ready")

// A partsFolder holds the request of each round of a fit in parts, and each part's sums for it.
type partsFolder string

func (f partsFolder) request(round int) string {
	return filepath.Join(string(f), fmt.Sprintf("round-%d.request", round))
}

func (f partsFolder) sums(round, part int) string {
	return filepath.Join(string(f), fmt.Sprintf("round-%d.part-%d.sums", round, part))
}

func (f partsFolder) next(parts int) string {
	return fmt.Sprintf("run \"msdc sum %s K\" for K from 1 to %d, then \"msdc merge %[1]s\"", f, parts)
}

// open returns the fit with all its requests so far.
func (f partsFolder) open(e *env) (*msd.Parts, error) {
	first, err := os.ReadFile(f.request(1))
	if err != nil {
		return nil, fmt.Errorf("%w: begin a fit with msdc fit MODEL FILES --parts %s", err, f)
	}
	fit, err := msd.OpenParts(first, flags.Spelling, e.plugins...)
	round := 1
	for err == nil {
		round++
		var request []byte
		request, err = os.ReadFile(f.request(round))
		if errors.Is(err, fs.ErrNotExist) {
			return fit, nil
		}
		if err == nil {
			err = fit.Add(request)
		}
	}
	return nil, fmt.Errorf("%s cannot be used, since %w: begin again in a new folder", f.request(round), err)
}

// split begins a fit in which each file is a part.
func (c *fitCommand) split(j *job) error {
	if c.JSON || c.Output != "" || slices.ContainsFunc(c.paths(), func(path string) bool { return path != "" }) {
		return errors.New("--parts only begins a fit, so there is nothing to write yet: give --json or -o to msdc merge")
	}
	if err := checkParts(j.data.Files); err != nil {
		return err
	}
	first, err := j.model.Split(j.ctx, j.data.Files, j.data.Request, j.options)
	if err != nil {
		return err
	}
	if err := os.Mkdir(c.Parts, 0o777); err != nil {
		return fmt.Errorf("%w: --parts needs the name of a new folder", err)
	}
	folder := partsFolder(c.Parts)
	if err := atomicfile.Write(folder.request(1), nil, atomicfile.Text(string(first))); err != nil {
		return err
	}
	fmt.Fprintf(j.stderr, "round 1 %v: %s\n", errAnotherRound, folder.next(len(j.data.Files)))
	return nil
}

// checkParts refuses a pipe, and one file under two names. A file that is not here may be on the machine that sums it.
func checkParts(files []string) error {
	if !data.Rereadable(files) {
		return errors.New("each part is read once a round, so it must be a plain file: save the data to files")
	}
	seen := map[string]string{}
	for _, file := range files {
		path, err := filepath.Abs(file)
		if err != nil {
			return err
		}
		if target, err := filepath.EvalSymlinks(path); err == nil {
			path = target
		}
		if other, twice := seen[path]; twice {
			return fmt.Errorf("%s and %s are the same file: name each part once", other, file)
		}
		seen[path] = file
	}
	return nil
}

type sumCommand struct {
	Folder partsFolder `arg:"" help:"The folder that fit --parts made."`
	Part   int         `arg:"" help:"The number of the file, from 1, such as $$SLURM_ARRAY_TASK_ID."`
}

func (c *sumCommand) Help() string {
	return `A fit in parts goes in rounds, until merge exits with a status other than 4:

	msdc fit model.msd part-*.csv --parts job
	msdc sum job 1    # and 2, 3, ..., on any machines that see the folder
	msdc merge job -o fit.json`
}

func (c *sumCommand) Run(e *env) error {
	fit, err := c.Folder.open(e)
	if err != nil {
		return err
	}
	defer fit.Close()
	names := fit.Names()
	if c.Part < 1 || c.Part > len(names) {
		return fmt.Errorf("there is no part %d: give a number from 1 to %d", c.Part, len(names))
	}
	answer, err := fit.Sum(e.ctx, c.Part-1, msd.Files(names[c.Part-1]))
	if err != nil {
		return err
	}
	return atomicfile.Write(c.Folder.sums(fit.Round(), c.Part), names, atomicfile.Text(string(answer)))
}

type mergeCommand struct {
	Folder partsFolder `arg:"" help:"The folder that fit --parts made."`
	outputFlags
}

func (c *mergeCommand) Help() string {
	return "The exit status is 4 if the fit needs another round of msdc sum, and otherwise that of msdc fit."
}

func (c *mergeCommand) Run(e *env) error {
	parts, err := c.Folder.open(e)
	if err != nil {
		return err
	}
	defer parts.Close()
	j := &job{env: e, inputs: parts.Names()}
	if err := checkOutputs(j.inputs, []string{c.Output}); err != nil {
		return err
	}
	answers, err := c.answers(parts)
	if err != nil {
		return err
	}
	next, fit, err := parts.Merge(e.ctx, answers)
	switch {
	case fit != nil:
		return errors.Join(j.conclude(c.outputFlags, fit, fit.Data, fit.Warnings), err)
	case err != nil:
		return err
	}
	if err := atomicfile.Write(c.Folder.request(parts.Round()), nil, atomicfile.Text(string(next))); err != nil {
		return err
	}
	return fmt.Errorf("round %d %w: %s", parts.Round(), errAnotherRound, c.Folder.next(len(answers)))
}

// answers reads each part's sums for the last round.
func (c *mergeCommand) answers(fit *msd.Parts) (answers [][]byte, _ error) {
	var missing []string
	for k := range fit.Names() {
		answer, err := os.ReadFile(c.Folder.sums(fit.Round(), k+1))
		switch {
		case errors.Is(err, fs.ErrNotExist):
			missing = append(missing, strconv.Itoa(k+1))
		case err != nil:
			return nil, err
		}
		answers = append(answers, answer)
	}
	if missing != nil {
		return nil, fmt.Errorf("round %d lacks the sums of some parts: run \"msdc sum %s K\" for K = %s", fit.Round(), c.Folder, strings.Join(missing, ","))
	}
	return answers, nil
}
