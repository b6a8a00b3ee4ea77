package serve

import (
	"fmt"
	"html"
	"math"
	"strings"

	"msd"
)

func asHTML(text string) string { return "<pre>" + html.EscapeString(text) + "</pre>" }

// estimatesHTML returns the first paragraph of a text, a table, and the whole text folded away. A long table is left to the text, which abridges it.
func estimatesHTML(text string, table msd.Table) string {
	const mostRows = 60 // as many as pandas shows
	if table.Len() > mostRows {
		return asHTML(text)
	}
	var page strings.Builder
	heading, _, _ := strings.Cut(text, "\n\n")
	page.WriteString(asHTML(heading) + "<table><thead><tr>")
	for _, c := range table {
		fmt.Fprintf(&page, "<th>%s</th>", html.EscapeString(c.Name))
	}
	page.WriteString("</tr></thead><tbody>")
	for row := range table.Len() {
		page.WriteString("<tr>")
		for _, c := range table {
			switch {
			case c.Text != nil:
				fmt.Fprintf(&page, "<th>%s</th>", html.EscapeString(c.Text[row]))
			case math.IsNaN(c.Numbers[row]):
				page.WriteString("<td></td>")
			default:
				fmt.Fprintf(&page, "<td>%.6g</td>", c.Numbers[row])
			}
		}
		page.WriteString("</tr>")
	}
	return page.String() + "</tbody></table><details><summary>as text</summary>" + asHTML(text) + "</details>"
}
