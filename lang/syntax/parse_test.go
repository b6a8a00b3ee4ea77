package syntax

import (
	"fmt"
	"strings"
	"testing"

	"github.com/alecthomas/participle/v2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
)

// bracketed writes an expression with all its grouping shown.
func bracketed(e Expr) string {
	join := func(exprs []Expr) string {
		var parts []string
		for _, x := range exprs {
			parts = append(parts, bracketed(x))
		}
		return strings.Join(parts, ",")
	}
	switch e := e.(type) {
	case *Number:
		return fmt.Sprint(e.Value)
	case *Name:
		return e.Text
	case *Negation:
		return "(-" + bracketed(e.X) + ")"
	case *Chain:
		text := bracketed(e.First)
		for _, link := range e.Links {
			text += " " + link.Op + " " + bracketed(link.X)
		}
		return "(" + text + ")"
	case *Call:
		text := e.Func + "{"
		for _, arg := range e.Args {
			text += arg.Name.Text + "=" + bracketed(arg.Value) + ";"
		}
		return text + "}"
	case *Index:
		return bracketed(e.X) + "[" + join(e.Indices) + "]"
	case *List:
		return "[" + join(e.Items) + "]"
	case *Comprehension:
		return "<" + bracketed(e.Body) + "|" + e.Var.Text + ":" + bracketed(e.Over) + ">"
	}
	return ":"
}

func TestExpressions(t *testing.T) {
	for text, want := range map[string]string{
		"-2^2":                          "(-(2 ^ 2))",
		"2^-1":                          "(2 ^ (-1))",
		"a^b^c":                         "(a ^ (b ^ c))",
		"a^-b^c * d":                    "((a ^ (-(b ^ c))) * d)",
		"a - b * c @ d / e + f":         "(a - (b * c @ d / e) + f)",
		"1..d - 1":                      "(1 .. (d - 1))",
		"0 < x <= 1 or a > b and c":     "((0 < x <= 1) or ((a > b) and c))",
		"f(a, scale = 2,)":              "f{=a;scale=2;}",
		"f(a == 2)":                     "f{=(a == 2);}",
		"A[i, :][2]":                    "A[i,:][2]",
		"[[1, 0],\n [x[1], 1],\n]":      "[[1,0],[x[1],1]]",
		"[i for i in 1..3]":             "<i|i:(1 .. 3)>",
		"sum(j for i in a for j in b)":  "sum{=<<j|j:b>|i:a>;}",
		".5 + 1. + 1e-3 + 2E+2 + 1_000": "(0.5 + 1 + 0.001 + 200 + 1000)",
		"a + # why\n\n b":               "(a + b)",
		"a \\\n + b":                    "(a + b)",
		"--a + +b":                      "(a + b)",
		"x**2 %*% y .* z":               "((x ^ 2) @ y * z)",
		"−θ₁ × σ²\u00a0– x⁻¹ ≤ 1e−3":        "((((-θ₁) * (σ ^ 2)) - (x ^ (-1))) <= 0.001)",
		"where(x<-1 && y > 0, data, param)": "where{=((x < (-1)) and (y > 0));=data;=param;}",
		"kernel(0, logp)":                   "kernel{=0;=logp;}",
	} {
		e, err := ParseExpr("test", text)
		require.NoError(t, err, text)
		assert.Equal(t, want, bracketed(e), text)
	}
}

const everyStatement = `# A model.

import "densities"
const nu <- 5; data x: interval(0, 1)[d]
given z: real
param K: real[2, 3] = 0  # a start
# Scales a value
# twice over.
fn f(a, b = 2 * nu) =
	a * b
let y = f(x)
logp = y
diffusion = 1
kernel(u, v) = imq(u, v)
penalty = 0
report r = K
method = dksd`

func TestStatements(t *testing.T) {
	statements, err := Parse("m.msd", []byte(everyStatement))
	require.NoError(t, err)
	var got []string
	for _, s := range statements {
		got = append(got, string(s.Keyword)+" "+s.Name.Text)
	}
	assert.Equal(t, []string{"import densities", "const nu", "data x", "given z", "param K", "fn f", "let y",
		"logp logp", "diffusion diffusion", "kernel kernel", "penalty penalty", "report r", "method method"}, got)
	assert.Empty(t, statements[0].Doc)
	assert.Equal(t, "const nu <- 5", statements[1].Text)
	assert.Len(t, statements[2].Type.Args, 2)
	assert.Equal(t, "param K: real[2, 3] = 0  # a start", statements[4].Text)
	assert.Equal(t, "Scales a value twice over.", statements[5].Doc)
	assert.Equal(t, "2 * nu", statements[5].Formals[1].DefaultText)
	assert.Equal(t, "dksd", bracketed(statements[12].Value))
}

func TestEncodings(t *testing.T) {
	const clean = "param θ: real\nlogp = θ\n"
	windows := strings.ReplaceAll(clean, "\n", "\r\n")
	texts := []string{"\ufeff" + windows, strings.ReplaceAll(clean, "\n", "\r")}
	for _, order := range []unicode.Endianness{unicode.LittleEndian, unicode.BigEndian} {
		text, err := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(windows)
		require.NoError(t, err)
		texts = append(texts, text)
	}
	want, err := Parse("m.msd", []byte(clean))
	require.NoError(t, err)
	for _, text := range texts {
		got, err := Parse("m.msd", []byte(text))
		require.NoError(t, err)
		assert.Equal(t, want, got)
	}
}

func TestErrors(t *testing.T) {
	for _, c := range [][2]string{
		{"logp = 2x", `1:9: expected an operator or a comma before "x": to multiply, write *`},
		{"logp = (a)(b)", `1:11: expected an operator or a comma before "("`},
		{"logp = f(a b)", `1:12: expected an operator or a comma before "b"`},
		{"logp = a * / b", `1:12: expected a value after "*", not "/"`},
		{"logp = f(a + )", `1:14: expected a value after "+", not ")"`},
		{"logp = f(, a)", `1:10: expected a value after "(", not ","`},
		{"logp = f(a,, b)", `1:12: expected a value after ",", not ","`},
		{"logp = -(x\nmethod = sm", `1:9: this "(" is never closed`},
		{"logp = x +\nmethod = sm", `2:8: unexpected "=": each statement has a line`},
		{"logp = x +\nparam a: real", `2:7: expected an operator or a comma before "a"`},
		{"logp = x)", `1:9: this ")" closes nothing`},
		{"logp = f(x]", `1:11: expected ")" here, to close the "(" at 1:9`},
		{"logp = x\n  + y", `2:3: a line cannot begin with "+"`},
		{"logp = 0,5 * x", `1:9: unexpected ",": a decimal is written with a point`},
		{"logp = np.exp(x)", `1:8: functions need no prefix: write exp, without "np."`},
		{"logp = A.T", `write transpose(A)`},
		{"logp = x' * x", `1:9: write transpose(A)`},
		{"logp = xᵀ @ x", `1:9: write transpose(A)`},
		{"let my.mean = 1", `write my_mean`},
		{"logp = |x|", `write abs(x)`},
		{"logp = a · b", `write * to multiply, or dot(a, b)`},
		{"logp = sum(x[1:3])", `1:15: a range is written with two dots`},
		{"logp = a if x > 0 else b", `write where(test, a, b)`},
		{"logp = x[i] for i in 1..3", `a loop goes inside a call`},
		{"logp = sum(x for i = 1..3)", `a loop is written as in`},
		{"const A = [1, 0; 0, 1]", `write a matrix by rows`},
		{"const a = []", `square brackets cannot be empty`},
		{"const a = 1e999", `1:11: this is not a number that fits`},
		{"const a = 1.2.3", `one decimal point`},
		{"const a = 1..2..3", `no step`},
		{"// note", `a comment starts with #`},
		{"logp = x\x00", `this is not UTF-8 text`},
		{"logp = \xb5", `this is not UTF-8 text`},
		{"logp = x ⊗ y", `the character '⊗' (U+2297)`},
		{"z <- x - mu", `1:1: a definition needs a keyword: write "let z = ..."`},
		{"mu: real", `write "param mu: ..."`},
		{"f(x) = x", `write "fn f(...) = ..."`},
		{"def f(x): return x", `write fn`},
		{"parm mu: real", `did you mean "param"?`},
		{"log_p = x", `did you mean "logp"?`},
		{"1.5,2.5", `expected a statement`},
		{"param mu = 1", `1:10: unexpected "=": the statement is written as in param sigma: positive = 1`},
		{"param a, b: real", `1:8: unexpected ","`},
		{"data x", `1:7: unexpected end of line`},
		{"data x: real = 1", `x takes its values from the data file`},
		{"kernel = imq(u, v)", `1:8: unexpected "=": the statement is written as in kernel(u, v) =`},
		{"kernel(u) = u", `a kernel takes just two points`},
		{"logp(x) = x", `1:5: unexpected "("`},
		{"fn f(a, a) = a", `1:9: two arguments are called "a"`},
		{"import densities", `as in import "densities"`},
		{`import "densities`, `this quote is never closed`},
		{"logp = " + strings.Repeat("(", 300), "nested more than 200 deep"},
		{"logp = x" + strings.Repeat("^x", 300), "nested more than 200 deep"},
		{"logp = 1" + strings.Repeat("+1", MaxTokens), "passes the limit of 120000 names"},
		{strings.Repeat("#", MaxFileSize+1), "larger than the limit of 1 MiB"},
	} {
		_, err := Parse("m.msd", []byte(c[0]))
		assert.ErrorContains(t, err, c[1], "%.50s", c[0])
	}
}

func TestCaret(t *testing.T) {
	_, err := Parse("m.msd", []byte("\n\tlogp = σ\u0302 * 平均 ? \x1b"))
	assert.EqualError(t, err, "m.msd:2:17: \"?\" is not part of the language: write where(test, a, b)\n"+
		"    \tlogp = σ\u0302 * 平均 ? \ufffd\n"+
		"    \t                ^")
	_, err = Parse("m.msd", []byte("logp = "+strings.Repeat("x + ", 1000)+"?"+strings.Repeat("x", 1000)))
	assert.Less(t, len(err.Error()), 500)
}

func TestIncomplete(t *testing.T) {
	for text, want := range map[string]bool{
		"f(x,": true, "logp =": true, "a + # why": true, "[[1],\n[2]": true, "a + )": false, "data x": false, "x": false,
	} {
		_, err := ParseInput("input", text)
		assert.Equal(t, want, IsIncomplete(err), text)
	}
}

func FuzzParse(f *testing.F) {
	f.Add(everyStatement)
	f.Add("sum(x[i, :]⁻² for i in 1..d − 1) <- 'a'")
	f.Fuzz(func(t *testing.T, text string) {
		if _, err := ParseInput("m.msd", text); err != nil {
			var located *Error
			require.ErrorAs(t, err, &located)
			require.True(t, strings.HasSuffix(err.Error(), "^"))
		}
	})
}

func BenchmarkBuildParser(b *testing.B) {
	for b.Loop() {
		participle.MustBuild[statementRule](participle.Lexer(tokenKinds{}))
	}
}

func BenchmarkParse(b *testing.B) {
	for b.Loop() {
		_, err := Parse("m.msd", []byte(everyStatement))
		require.NoError(b, err)
	}
}
