package saved

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"msd/diag"
	"msd/internal/value"
)

// maxBytes is the most that a saved fit may have: enough for the largest covariance.
const maxBytes = 1 << 30

// Write writes the fit as one line of JSON.
func (f *Fit) Write(w io.Writer) error {
	rest := *f
	if len(f.Covariance.Shape) == 2 {
		rest.Covariance = value.Value{}
	}
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(&rest); err != nil {
		return err
	}
	if len(f.Covariance.Shape) == 2 {
		start, _ := findCovariance(bytes.NewReader(text.Bytes()))
		if _, err := w.Write(text.Next(start + len(":"))); err != nil {
			return err
		}
		if err := writeMatrix(w, f.Covariance); err != nil {
			return err
		}
		text.Next(len(null))
	}
	_, err := text.WriteTo(w)
	return err
}

// Read reads a saved fit.
func Read(r io.Reader) (*Fit, error) {
	content, err := readJSON(r)
	if err != nil {
		return nil, fmt.Errorf("this is not a saved fit, which is the JSON of a fit: %w", err)
	}
	return content.fit()
}

var opening = regexp.MustCompile(`(?s)^\s*\{.*"estimate"\s*:\s*\{`)

// Holds reports whether a regular file begins as a saved fit does.
func Holds(path string) bool {
	const enough = 1 << 16 // bytes, since the estimate is among the first keys
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return false
	}
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer func() { _ = file.Close() }() // It was only read.
	head, _ := io.ReadAll(decoded(io.LimitReader(file, enough)))
	return opening.Match(head)
}

// decoded turns the UTF-16 that PowerShell redirects to into UTF-8.
func decoded(r io.Reader) io.Reader {
	return transform.NewReader(r, unicode.BOMOverride(transform.Nop))
}

// Parse is Read for JSON in UTF-8.
func Parse(text []byte) (*Fit, error) {
	start, found := findCovariance(bytes.NewReader(text))
	if !found {
		return document{text: text}.fit()
	}
	return withoutCovariance(text, start).fit()
}

func (d document) fit() (*Fit, error) {
	fit := &Fit{}
	err := json.Unmarshal(d.text, fit)
	if d.covariance.Data != nil {
		fit.Covariance = d.covariance
	}
	if err == nil {
		err = fit.check()
	}
	switch {
	case fit.Format > Format: // It is the first key, so it was read before any fault.
		return nil, fmt.Errorf("this fit was saved in format %d, and this release reads up to %d: upgrade msd", fit.Format, Format)
	case err != nil:
		return nil, fmt.Errorf("this saved fit is damaged, so fit the model again: %w", err)
	}
	return fit, nil
}

// check makes sure that there is an estimate, and that the shapes of its parts agree.
func (f *Fit) check() error {
	if len(f.Estimate) == 0 {
		return errors.New("it has no estimate")
	}
	quantities := slices.Clone(f.Reports)
	for _, name := range slices.Sorted(maps.Keys(f.Estimate)) {
		quantities = append(quantities, f.Parameter(name))
	}
	for _, q := range quantities {
		size := len(q.StdErr.Data)
		if size > 0 && (len(q.Estimate.Data) != size || len(q.Interval.Data) != 2*size) {
			return fmt.Errorf("the errors of %s do not match its estimate", q.Name)
		}
	}
	for _, p := range f.Parameters {
		if p.Symmetric() && len(f.Estimate[p.Name].Shape) < 2 {
			return fmt.Errorf("the estimate of %s is not a matrix", p.Name)
		}
	}
	return nil
}

// ReadValues reads a JSON object such as {"mu": 1}, or the file at a path that holds one or a saved fit.
// The Fit is nil unless the values are its estimate.
// Errors name the setting that gave the text.
func ReadValues(setting, text string) (value.Values, *Fit, error) {
	if strings.HasPrefix(strings.TrimSpace(text), "{") {
		return readValues(strings.NewReader(text), diag.Errorf("%v", diag.Option(setting)))
	}
	file, err := os.Open(text)
	if err != nil {
		return nil, nil, diag.Errorf(`%v takes a JSON object such as '{"mu": 1}', or the path of a saved fit: %w`, diag.Option(setting), err)
	}
	defer func() { _ = file.Close() }() // It was only read.
	return readValues(file, diag.Errorf("%s", text))
}

func readValues(r io.Reader, source *diag.Message) (value.Values, *Fit, error) {
	const notValues = `%v is not a JSON object such as {"mu": 1, "b": [0, 2]}, with names in double quotes: %w`
	content, err := readJSON(r)
	if err != nil {
		return nil, nil, diag.Errorf(notValues, source, err)
	}
	fit, notFit := content.fit()
	if notFit == nil {
		return fit.Estimate, fit, nil
	}
	var fields map[string]json.RawMessage
	if err := json.Unmarshal(content.text, &fields); err != nil {
		return nil, nil, diag.Errorf(notValues, source, err)
	}
	if strings.HasPrefix(string(fields["estimate"]), "{") { // and so not a parameter of that name
		return nil, nil, diag.Errorf("%v: %w", source, notFit)
	}
	values := value.Values{}
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		var v value.Value
		if err := v.UnmarshalJSON(fields[name]); err != nil {
			return nil, nil, diag.Errorf("%v: %s: %w", source, name, err)
		}
		values[name] = v
	}
	if content.covariance.Data != nil { // a parameter of that name
		values[covarianceKey] = content.covariance
	}
	return values, nil, nil
}

// readJSON reads one value, and stops at the first fault.
func readJSON(r io.Reader) (content document, err error) {
	var read bytes.Buffer
	r = decoded(io.LimitReader(r, maxBytes))
	start, found := findCovariance(io.TeeReader(r, &read))
	r = io.MultiReader(&read, r)
	if found {
		text, err := io.ReadAll(r)
		if err != nil {
			return document{}, err
		}
		content = withoutCovariance(text, start)
		r = bytes.NewReader(content.text)
	}
	var text json.RawMessage
	decoder := json.NewDecoder(r)
	switch err := decoder.Decode(&text); {
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return document{}, fmt.Errorf("it is empty, cut short or past the limit of %d GiB", maxBytes>>30)
	case err != nil:
		return document{}, err
	case decoder.More():
		return document{}, errors.New("more text follows the first value")
	}
	return document{text, content.covariance}, nil
}
