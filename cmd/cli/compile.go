package cli

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"msd/codegen/gosource"
	"msd/internal/atomicfile"
)

type compileCommand struct {
	modelArgs
	Output  string `short:"o" required:"" placeholder:"DIR" group:"Output" help:"The folder of the package, which is made if need be."`
	Package string `placeholder:"NAME" group:"Output" help:"The name of the package; by default, the folder's."`
	JSON    bool   `group:"Output" help:"Say what was written as JSON."`

	methodFlags `group:"Method"`
	readFlags   `group:"Data"`
}

func (c *compileCommand) Help() string {
	return `Writes DIR/model.go, and DIR/go.mod unless DIR is inside a Go module.

Examples:

	msdc compile model.msd -o student
	msdc compile graph.msd -o internal/graph --set d=20`
}

func (c *compileCommand) Run(e *env) error {
	j, err := e.open(c.Model, c.Data, c.readFlags, c.options())
	if err != nil {
		return err
	}
	folder, err := filepath.Abs(c.Output)
	if err != nil {
		return err
	}
	name, path := cmp.Or(c.Package, gosource.PackageName(filepath.Base(folder))), filepath.Join(c.Output, "model.go")
	if old, err := os.ReadFile(path); err == nil && !bytes.HasPrefix(old, []byte(gosource.Header)) {
		return fmt.Errorf("%s was not written by msdc, and would be lost: move it, or choose another folder", path)
	}
	generated, err := j.model.Generate(e.ctx, name, j.data, j.options)
	if err != nil {
		return err
	}
	e.warn(generated.Warnings...)
	if err := os.MkdirAll(c.Output, 0o777); err != nil {
		return fmt.Errorf("cannot make the folder for the package: %w", err)
	}
	if err := atomicfile.Write(path, j.inputs, atomicfile.Text(string(generated.Source))); err != nil {
		return err
	}
	done := compiled{[]string{path}, name, generated.Method}
	if !inModule(folder) {
		module := filepath.Join(c.Output, "go.mod")
		if err := atomicfile.Write(module, j.inputs, atomicfile.Text("module generated/"+name+"\n\ngo 1.22\n")); err != nil {
			return err
		}
		done.Files = append(done.Files, module)
	}
	return outputFlags{JSON: c.JSON}.printText(e, done, nil)
}

// compiled says what the command wrote.
type compiled struct {
	Files   []string `json:"files"`
	Package string   `json:"package"`
	Method  string   `json:"method"`
}

func (c compiled) String() string {
	return fmt.Sprintf("wrote %s: package %s, method %s\n", strings.Join(c.Files, " and "), c.Package, c.Method)
}

// inModule reports whether a folder, or one above it, has a go.mod.
func inModule(folder string) bool {
	if _, err := os.Stat(filepath.Join(folder, "go.mod")); err == nil {
		return true
	}
	parent := filepath.Dir(folder)
	return parent != folder && inModule(parent)
}
