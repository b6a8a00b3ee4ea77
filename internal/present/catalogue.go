package present

import (
	"fmt"
	"slices"
	"strings"

	"msd/internal/suggest"
	"msd/lang"
	"msd/plugin"
)

// A Catalogue documents plugins, kind by kind.
type Catalogue []lang.Entry

// NewCatalogue lists what is registered.
func NewCatalogue(registry *plugin.Registry) Catalogue {
	var c Catalogue
	for _, p := range plugin.All[plugin.Plugin](registry) {
		info := p.About()
		entry := lang.Entry{Kind: info.Kind, Name: info.Name, Signature: info.Name, Doc: info.Doc}
		domain, _ := p.(lang.Domain)
		paramType, _ := p.(lang.ParamType)
		args := slices.Concat(domain.Args, paramType.Args)
		if len(args) > 0 {
			entry.Signature += "(" + strings.Join(args, ", ") + ")"
		}
		if _, listedBelow := p.(lang.Function); !listedBelow {
			c = append(c, entry)
		}
	}
	c = append(c, lang.Catalogue(registry)...)
	slices.SortStableFunc(c, func(a, b lang.Entry) int { return strings.Compare(a.Kind, b.Kind) })
	return c
}

// Find returns the entries that have the given name, kind or module.
func (c Catalogue) Find(name string) (Catalogue, error) {
	var found Catalogue
	var known []string
	for _, e := range c {
		known = append(known, e.Name, e.Kind)
		if name == e.Name || name == e.Import || name == e.Kind || name == e.Kind+"s" {
			found = append(found, e)
		}
	}
	if found == nil {
		return nil, fmt.Errorf("nothing is registered as %q%s", name, suggest.Hint(name, known))
	}
	return found, nil
}

// String lists the entries under their kinds.
func (c Catalogue) String() string {
	var text strings.Builder
	for k, e := range c {
		if k == 0 || e.Kind != c[k-1].Kind {
			fmt.Fprintf(&text, "%s%ss\n", strings.Repeat("\n", min(k, 1)), e.Kind)
		}
		fmt.Fprintf(&text, "  %s", e.Signature)
		if e.Import != "" {
			fmt.Fprintf(&text, "  (import %q)", e.Import)
		}
		fmt.Fprintf(&text, "\n      %s\n", strings.ReplaceAll(e.Doc, "\n", "\n      "))
	}
	return text.String()
}
