package explain

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"msd/symbolic/format"
)

// width is the number of characters past which a line of text is broken.
const width = 100

// String returns the derivation for a terminal.
func (d *Derivation) String() string {
	var b strings.Builder
	b.WriteString("Model " + d.Model + "\n")
	for _, line := range d.Declarations {
		b.WriteString("  " + line + "\n")
	}
	for _, note := range d.Notes {
		writeWrapped(&b, "  ", "  ", strings.SplitAfter(note, " "))
	}
	for _, step := range d.Steps {
		b.WriteString("\n" + step.Title + "\n")
		for _, e := range step.Equations {
			writeEquation(&b, "  ", e.Left, e.Right)
			lead := "    where "
			for _, w := range e.Where {
				writeEquation(&b, lead, w.Name, w.Value)
				lead = "          "
			}
		}
		if step.Remark != "" {
			writeWrapped(&b, "  ", "  ", strings.SplitAfter(step.Remark, " "))
		}
	}
	for _, part := range d.verdicts() {
		b.WriteString("\n" + part.Name + "\n")
		for line := range strings.Lines(part.Reason) {
			writeWrapped(&b, "  ", "  ", strings.SplitAfter(strings.TrimSuffix(line, "\n"), " "))
		}
	}
	return b.String()
}

// verdicts returns the headings and texts that follow the formulas.
func (d *Derivation) verdicts() []Choice {
	parts := []Choice{{"Method: " + d.Method.Name, d.Method.Reason}}
	if d.Solver.Name != "" {
		parts = append(parts, Choice{"Solver: " + d.Solver.Name, d.Solver.Reason})
	}
	if d.Refusal != "" {
		parts = append(parts, Choice{"A fit would be refused", d.Refusal})
	}
	for _, warning := range d.Warnings {
		parts = append(parts, Choice{"Warning", warning})
	}
	return parts
}

// writeEquation breaks a long formula after its outermost signs, where the language lets a line go on.
func writeEquation(b *strings.Builder, lead string, left, right format.Formula) {
	var pieces []string
	depth, from := 0, 0
	for at, r := range right.Text {
		switch {
		case r == '(' || r == '[':
			depth++
		case r == ')' || r == ']':
			depth--
		case depth == 0 && (strings.HasPrefix(right.Text[at:], " + ") || strings.HasPrefix(right.Text[at:], " - ")):
			pieces, from = append(pieces, right.Text[from:at+3]), at+3
		}
	}
	lead += left.Text + " = "
	writeWrapped(b, lead, strings.Repeat(" ", utf8.RuneCountInString(lead)), append(pieces, right.Text[from:]))
}

func writeWrapped(b *strings.Builder, lead, indent string, pieces []string) {
	for k, line := range fill(pieces, width-len(indent), utf8.RuneCountInString) {
		if k > 0 {
			lead = indent
		}
		b.WriteString(lead + strings.TrimRight(line, " ") + "\n")
	}
}

// fill joins pieces into lines, as many in each as fit.
func fill(pieces []string, room int, length func(string) int) (lines []string) {
	line := ""
	for _, piece := range pieces {
		if line != "" && length(line+piece) > room {
			lines, line = append(lines, line), ""
		}
		line += piece
	}
	return append(lines, line)
}

const preamble = `\documentclass{article}
\usepackage[margin=2.5cm]{geometry}
\usepackage{amsmath}
\allowdisplaybreaks
\begin{document}

`

const conventions = "Functions, powers, quotients, the product $\\odot$ and the addition of a number act entry by entry.\n"

// LaTeX returns the derivation as a document that compiles with any LaTeX. Its body needs only amsmath, and can be pasted into a paper.
func (d *Derivation) LaTeX() string {
	var b strings.Builder
	b.WriteString(preamble + "\\paragraph{Model.}\n" + conventions + "\\begin{quote}\\ttfamily\\frenchspacing\\raggedright\\parskip=0pt\n")
	for _, line := range d.Declarations {
		b.WriteString(format.Prose(line) + "\\par\n")
	}
	b.WriteString("\\end{quote}\n")
	for _, note := range d.Notes {
		b.WriteString(format.Prose(note) + "\n")
	}
	for _, step := range d.Steps {
		fmt.Fprintf(&b, "\n\\paragraph{%s.}\n%s\n", format.Prose(step.Title), strings.TrimSpace(format.Prose(step.Remark)+` \mbox{}`))
		var rows []string
		for _, e := range step.Equations {
			rows = append(rows, aligned("", e.Left, e.Right))
			lead := `\text{where} \quad `
			for _, w := range e.Where {
				rows, lead = append(rows, aligned(lead, w.Name, w.Value)), ""
			}
		}
		if rows != nil {
			fmt.Fprintf(&b, "\\begin{align*}\n  %s\n\\end{align*}\n", strings.Join(rows, " \\\\\n  "))
		}
	}
	for _, part := range d.verdicts() {
		fmt.Fprintf(&b, "\n\\paragraph{%s.}\n%s\n", format.Prose(part.Name), format.Prose(part.Reason))
	}
	b.WriteString("\n\\end{document}\n")
	return b.String()
}

// pageWidth is about how many symbols fit beside the left side of an equation.
const pageWidth = 62

func aligned(lead string, left, right format.Formula) string {
	terms := right.Terms
	if terms == nil {
		terms = []string{right.LaTeX}
	}
	return lead + left.LaTeX + " &= " + strings.Join(fill(terms, pageWidth, symbols), " \\\\\n  &\\quad {}")
}

// symbols estimates the width of LaTeX: a command counts as one symbol.
func symbols(latex string) (count int) {
	inCommand := false
	for _, r := range strings.NewReplacer(`\left`, "", `\right`, "", `\,`, "", `\frac`, "").Replace(latex) {
		letter := 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z'
		if (!inCommand || !letter) && !strings.ContainsRune("{}^_ ", r) {
			count++
		}
		inCommand = r == '\\' || inCommand && letter
	}
	return count
}
