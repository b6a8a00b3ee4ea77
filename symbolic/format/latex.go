package format

import (
	"fmt"
	"slices"
	"strings"
	"unicode"
)

// greek lists the letters that LaTeX has commands for, in the order of greekLetters.
var greek = strings.Fields(`alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho
	varsigma sigma tau upsilon phi chi psi omega Gamma Delta Theta Lambda Xi Pi Sigma Upsilon Phi Psi Omega
	varphi vartheta varepsilon mu ell`)

const greekLetters = "αβγδεζηθικλμνξπρςστυφχψωΓΔΘΛΞΠΣΥΦΨΩϕϑϵµℓ"

// Symbol returns a name in LaTeX's math mode: Greek names as letters, longer names upright,
// and final digits, or what follows an underscore, as a subscript.
func Symbol(name string) string {
	name = strings.Map(func(r rune) rune {
		if '₀' <= r && r <= '₉' {
			return r - '₀' + '0'
		}
		return r
	}, name)
	if stem, primed := strings.CutSuffix(name, "′"); primed {
		return "{" + Symbol(stem) + "'}"
	}
	stem, subscript, _ := strings.Cut(name, "_")
	if stem != "" && subscript != "" && isLetter(stem) {
		return word(stem) + "_{" + word(subscript) + "}"
	}
	if stem = strings.TrimRight(name, "0123456789"); stem != "" && stem != name {
		return word(stem) + "_{" + name[len(stem):] + "}"
	}
	return word(name)
}

func isLetter(name string) bool { return len([]rune(name)) == 1 || slices.Contains(greek, name) }

func word(name string) string {
	switch {
	case slices.Contains(greek, name):
		return `\` + name
	case len(name) == 1 && name != "_", isLetter(name) && strings.Contains(greekLetters, name):
		return strings.TrimSpace(escape(name))
	}
	return `\mathrm{` + escape(name) + "}"
}

// escape writes any characters for math mode. Those that plain LaTeX cannot set become their code points.
func escape(s string) string {
	var b strings.Builder
	for _, r := range s {
		switch k := slices.Index([]rune(greekLetters), r); {
		case k >= 0:
			b.WriteString(`\` + greek[k] + " ")
		case r == '_' || r == ' ':
			b.WriteString(`\` + string(r))
		case r < unicode.MaxASCII && (unicode.IsLetter(r) || unicode.IsDigit(r)):
			b.WriteRune(r)
		case 'À' <= r && r <= 'ÿ' && !strings.ContainsRune("ÐðÞþ", r):
			b.WriteString(`\text{` + string(r) + "}")
		default:
			fmt.Fprintf(&b, `\langle %04X\rangle `, r)
		}
	}
	return b.String()
}

// Prose returns any text for LaTeX's text mode, as one paragraph.
func Prose(text string) string {
	var b strings.Builder
	for _, r := range text {
		switch {
		case strings.ContainsRune(`#$%&_`, r):
			b.WriteString(`\` + string(r))
		case strings.ContainsRune(`<>|`, r):
			b.WriteString("$" + string(r) + "$")
		case strings.ContainsRune(`{}\^~`, r):
			fmt.Fprintf(&b, `\texttt{\char%d}`, r)
		case r == '…':
			b.WriteString(`\dots{}`)
		case unicode.IsSpace(r):
			b.WriteByte(' ')
		case ' ' < r && r < unicode.MaxASCII:
			b.WriteRune(r)
		default:
			b.WriteString("$" + Symbol(string(r)) + "$")
		}
	}
	return b.String()
}
