package repl

import (
	"fmt"
	"slices"
	"strings"

	"github.com/alecthomas/kong"

	"msd/internal/suggest"
	"msd/lang/syntax"
)

const overview = `Type any of these. A line goes on inside brackets or after an operator.

  param mu: real = 1     a statement; typing it again redefines it, and ; joins several
  grad(logp, x)          an expression, for its value or its simplified form
  logp at x = 2          the same at a point; after a fit, the parameters are at the estimate
  fit --method ksd       a command; write :fit if the model has its own name fit

Commands:
%s
help NAME describes a command, a statement or a function. So do help statements, functions,
kernels, domains, estimators, optimizers and modules, for all of a kind.
Tab completes, Up and Ctrl-R recall, and Ctrl-C clears the line or stops a fit.
`

var statementHelp = map[syntax.Keyword]string{
	syntax.Data:       "One observation, and the set that it lies in; see help domains. real[d] takes d from the data.",
	syntax.Given:      "Covariates, which make logp a density of the data given them.",
	syntax.Param:      "A quantity to estimate, with an optional start: real, positive, interval(a, b), angle,\nsymmetric[d], spd[d], lower[d], upper[d], skew[d], cholesky[d], sphere[d] or simplex[d].\nspd[d][k] is an array of k of them.",
	syntax.Const:      "A fixed value, which may be a statistic of the sample such as median(x),\nor a table such as read(\"file.csv\").",
	syntax.Let:        "A name for a formula.",
	syntax.Fn:         "A function. Its arguments may have defaults.",
	syntax.Import:     "Functions and consts from a file, or from the library; see help modules.",
	syntax.LogP:       "The log-density, up to a constant.",
	syntax.Support:    "The density is 0 unless every entry of this is positive.",
	syntax.Diffusion:  "The weight m(x) of dsm and dksd: a number, a diagonal or a matrix.",
	syntax.Kernel:     "The kernel of ksd and dksd: a number or a matrix; see help kernels.",
	syntax.Penalty:    "A function of the parameters, added to the objective.",
	syntax.Prior:      "The log-density of the parameters, up to a constant, which only posterior reads.",
	syntax.Report:     "A function of the parameters, which a fit prints with its standard error.",
	syntax.Hypothesis: "Asks a fit to test that every entry of this is 0. For a test of each i, write\nhypothesis h[i] = b[i] for i in 1..d.",
	syntax.Method:     "The estimator; see help estimators.",
}

type helpCommand struct {
	Topic string `arg:"" optional:"" help:"A command, a keyword, a function, or a kind of them such as kernels."`
}

func (c *helpCommand) Run(sh *shell) error {
	if c.Topic != "" && c.Topic != "commands" {
		return sh.help(strings.TrimPrefix(c.Topic, ":"))
	}
	var list strings.Builder
	for _, name := range slices.Sorted(slices.Values(sh.commandNames())) {
		fmt.Fprintf(&list, "  %-10s %s\n", name, sh.command(name).Help)
	}
	fmt.Fprintf(sh.session.stdout, overview, &list)
	return nil
}

// help prints everything that goes by a name: a command, a statement, the model's own definition, and plugins.
func (sh *shell) help(topic string) error {
	var text strings.Builder
	for _, keyword := range syntax.Keywords {
		if topic == string(keyword) || topic == "statements" {
			fmt.Fprintf(&text, "%s\n    %s\n", keyword.Example(), strings.ReplaceAll(statementHelp[keyword], "\n", "\n    "))
		}
	}
	for _, s := range sh.session.statements() {
		if s.Name.Text == topic && s.Name.Text != string(s.Keyword) {
			fmt.Fprintln(&text, strings.TrimSpace(s.Text+"\n    "+s.Doc))
		}
	}
	if found, err := sh.session.catalogue.Find(topic); err == nil {
		text.WriteString(found.String())
	}
	fmt.Fprint(sh.session.stdout, text.String())
	command := sh.command(topic)
	if command != nil {
		usage, err := kong.Trace(sh.parser, []string{command.Name})
		if err != nil {
			return err
		}
		fmt.Fprintln(sh.session.stdout, command.Summary())
		return kong.DefaultHelpPrinter(kong.HelpOptions{NoAppSummary: true, ValueFormatter: kong.DefaultHelpValueFormatter}, usage)
	}
	if text.Len() == 0 {
		return fmt.Errorf("there is no help on %q%s", topic, suggest.Hint(topic, sh.topics()))
	}
	return nil
}
