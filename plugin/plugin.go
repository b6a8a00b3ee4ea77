// Package plugin is the one registry through which msd gains functions,
// kernels, importable modules, domains, estimators and optimisers. The
// standard library is registered here exactly as a third party's plugins are.
package plugin

import (
	"errors"
	"fmt"
	"slices"
)

// Info names and documents a plugin.
type Info struct {
	Kind string `json:"kind"` // such as "function" or "estimator"
	Name string `json:"name"`
	Doc  string `json:"doc"`
}

// A Plugin is anything that can be registered. The package that uses a kind of
// plugin defines its type: lang.Function, lang.Domain, objective.Estimator,
// solve.Optimizer and so on.
type Plugin interface {
	About() Info
}

// A Registry is an immutable set of plugins, safe for concurrent use.
type Registry struct {
	plugins []Plugin
	byName  map[string][]Plugin
}

// NewRegistry registers the plugins. Two of one kind may not share a name.
func NewRegistry(plugins ...Plugin) (*Registry, error) {
	r := &Registry{plugins: slices.Clone(plugins), byName: map[string][]Plugin{}}
	for _, p := range plugins {
		if p == nil {
			return nil, errors.New("a plugin is nil: leave it out")
		}
		info := p.About()
		if info.Name == "" {
			return nil, fmt.Errorf("a plugin of kind %q has no name: set its Name", info.Kind)
		}
		if slices.ContainsFunc(r.byName[info.Name], func(q Plugin) bool { return q.About().Kind == info.Kind }) {
			return nil, fmt.Errorf("the %s %q is registered twice: rename one", info.Kind, info.Name)
		}
		r.byName[info.Name] = append(r.byName[info.Name], p)
	}
	return r, nil
}

// Find returns the plugin of type T with the given name.
func Find[T Plugin](r *Registry, name string) (found T, ok bool) {
	for _, p := range r.byName[name] {
		if found, ok = p.(T); ok {
			break
		}
	}
	return found, ok
}

// All returns the plugins of type T, in the order of registration.
func All[T Plugin](r *Registry) []T {
	var all []T
	for _, p := range r.plugins {
		if t, ok := p.(T); ok {
			all = append(all, t)
		}
	}
	return all
}

// Names returns the names of the plugins of type T, in the order of registration.
func Names[T Plugin](r *Registry) []string {
	var names []string
	for _, p := range All[T](r) {
		names = append(names, p.About().Name)
	}
	return names
}
