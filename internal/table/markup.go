package table

import (
	"bufio"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

// maxTabular is the most rows that fit on a page, beyond which a LaTeX table must be one that breaks.
const maxTabular = 40

// WriteMarkdown writes the table with every digit, as GitHub and Pandoc read it.
func (t Table) WriteMarkdown(w io.Writer) error {
	out := bufio.NewWriter(w)
	fmt.Fprintf(out, "| %s |\n|%s\n", strings.Join(t.header(markdown), " | "), t.alignments("---|", "--:|"))
	for row := range t.Len() {
		fmt.Fprintf(out, "| %s |\n", strings.Join(t.cells(row, markdown, formatNumber), " | "))
	}
	return out.Flush()
}

// WriteLaTeX writes the table with every digit, for \input. One that is longer than a page needs the package longtable.
func (t Table) WriteLaTeX(w io.Writer) error {
	out, environment, afterHeader := bufio.NewWriter(w), "tabular", ""
	for _, r := range t.foreignCharacters() { // pdflatex stops at one that the document has not set up.
		fmt.Fprintf(out, "\\expandafter\\providecommand\\csname u8:\\detokenize{%c}\\endcsname{[%U]}%%\n", r, r)
	}
	if t.Len() > maxTabular {
		environment, afterHeader = "longtable", "\\endhead\n"
		fmt.Fprint(out, "% needs \\usepackage{longtable}\n")
	}
	fmt.Fprintf(out, "\\begin{%s}{%s}\n\\hline\n%s \\\\\n\\hline\n%s", environment, t.alignments("l", "r"), strings.Join(t.header(latex), " & "), afterHeader)
	for row := range t.Len() {
		line := strings.Join(t.cells(row, latex, latexNumber), " & ")
		if strings.IndexAny(strings.TrimSpace(line), "[*") == 0 { // which the \\ before it would take as its own
			line = "{}" + line
		}
		fmt.Fprintf(out, "%s \\\\\n", line)
	}
	fmt.Fprintf(out, "\\hline\n\\end{%s}\n", environment)
	return out.Flush()
}

// foreignCharacters returns those beyond Latin-1 that LaTeX gets as they are.
func (t Table) foreignCharacters() []rune {
	found := map[rune]bool{}
	for _, c := range t {
		for _, r := range latex(c.Name + strings.Join(c.Text, " ")) {
			if r > unicode.MaxLatin1 {
				found[r] = true
			}
		}
	}
	return slices.Sorted(maps.Keys(found))
}

func (t Table) alignments(ofText, ofNumbers string) string {
	var all strings.Builder
	for _, c := range t {
		if c.Text != nil {
			all.WriteString(ofText)
		} else {
			all.WriteString(ofNumbers)
		}
	}
	return all.String()
}

func (t Table) header(escape func(string) string) (cells []string) {
	for _, c := range t {
		cells = append(cells, escape(c.Name))
	}
	return cells
}

func (t Table) cells(row int, escape func(string) string, number func(float64) string) (cells []string) {
	for _, c := range t {
		if c.Text != nil {
			cells = append(cells, escape(c.Text[row]))
		} else {
			cells = append(cells, number(c.Numbers[row]))
		}
	}
	return cells
}

// Brackets alone are text in Markdown. They make a link, a span or a note only before ( or {, or with a ^ or @ inside.
var markdownEscapes = strings.NewReplacer(
	`\`, `\\`, "`", "\\`", "*", `\*`, "_", `\_`, "|", `\|`, "~", `\~`, "^", `\^`, "$", `\$`, "@", `\@`, "](", `]\(`, "{", `\{`,
	"&", "&amp;", "<", "&lt;", ">", "&gt;", "://", `\://`, "www.", `www\.`,
)

func markdown(text string) string { return markdownEscapes.Replace(oneLine(text)) }

// oneLine turns line breaks and other control characters into spaces.
func oneLine(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, text)
}

// latexEscapes covers the special characters, those that the default font lacks or joins, and Greek, which pdflatex has only in formulas.
var latexEscapes = func() *strings.Replacer {
	pairs := []string{
		`\`, `\textbackslash{}`, "{", `\{`, "}", `\}`, "_", `\_`, "&", `\&`, "%", `\%`, "#", `\#`, "$", `\$`,
		"^", `\textasciicircum{}`, "~", `\textasciitilde{}`, "<", `\textless{}`, ">", `\textgreater{}`, "|", `\textbar{}`,
		`"`, `\texttt{"}`, "`", `\textasciigrave{}`, "--", "-{}-{}", "≤", `$\le$`, "≥", `$\ge$`, "−", "$-$",
	}
	greek := strings.Fields(`α alpha β beta γ gamma δ delta ε varepsilon ζ zeta η eta θ theta ι iota κ kappa λ lambda μ mu ν nu ξ xi π pi ρ rho
		σ sigma ς varsigma τ tau υ upsilon φ varphi χ chi ψ psi ω omega Γ Gamma Δ Delta Θ Theta Λ Lambda Ξ Xi Π Pi Σ Sigma Φ Phi Ψ Psi Ω Omega`)
	for k := 0; k < len(greek); k += 2 {
		pairs = append(pairs, greek[k], `$\`+greek[k+1]+"$")
	}
	return strings.NewReplacer(pairs...)
}()

func latex(text string) string { return latexEscapes.Replace(oneLine(text)) }

var exponent = regexp.MustCompile(`e\+?(-?)0*(\d+)$`)

func latexNumber(x float64) string {
	text := formatNumber(x)
	if text == "" {
		return ""
	}
	return "$" + exponent.ReplaceAllString(text, ` \times 10^{$1$2}`) + "$"
}
