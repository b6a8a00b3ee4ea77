package cli

import (
	"msd"
)

type pluginsCommand struct {
	Name string `arg:"" optional:"" help:"Show only this kind of plugin, such as kernel, or this name."`
	outputFlags
}

func (c *pluginsCommand) Run(e *env) error {
	catalogue, err := msd.NewCatalogue(e.plugins...)
	if err != nil {
		return err
	}
	if c.Name != "" {
		if catalogue, err = catalogue.Find(c.Name); err != nil {
			return err
		}
	}
	return c.printText(e, catalogue, nil)
}
