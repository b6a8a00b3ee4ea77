package msd

import (
	"msd/internal/guard"
	"msd/internal/present"
	"msd/plugin"
)

// Version is the release of msd.
const Version = "0.1.0"

// A Catalogue documents plugins, kind by kind. It prints as a list, and its method Find picks by name, kind or module.
type Catalogue = present.Catalogue

// NewCatalogue lists the standard library and the given plugins.
func NewCatalogue(plugins ...plugin.Plugin) (_ Catalogue, err error) {
	defer guard.Recover(&err)
	registry, err := NewRegistry(plugins...)
	if err != nil {
		return nil, err
	}
	return present.NewCatalogue(registry), nil
}
