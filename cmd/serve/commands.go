package serve

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"gonum.org/v1/gonum/floats"

	"msd"
	"msd/diag"
	"msd/internal/atomicfile"
	"msd/internal/chart"
	"msd/internal/table"
	"msd/internal/value"
	"msd/runtime/study"
)

var commands = map[string]func(*call) error{
	"fit":       (*call).fitModel,
	"refit":     (*call).refit,
	"load":      (*call).load,
	"save":      (*call).save,
	"prepare":   (*call).prepare,
	"eval":      (*call).eval,
	"explain":   (*call).explain,
	"sample":    (*call).sample,
	"test":      (*call).test,
	"predict":   (*call).predict,
	"compare":   (*call).compare,
	"posterior": (*call).posterior,
	"study":     (*call).runStudy,
	"figures":   (*call).figures,
	"report":    (*call).report,

	"split":       (*call).split,
	"open_parts":  (*call).openParts,
	"catch_up":    (*call).catchUp,
	"sum":         (*call).sum,
	"merge":       (*call).merge,
	"study_share": (*call).studyShare,
	"merge_study": (*call).mergeStudy,
}

var errNoFit = errors.New("the request has no fit")

// keep gives the subject a handle, if the request asks for one.
func (c *call) keep() {
	if c.Keep {
		c.handles++
		c.kept[c.handles], c.reply.Handle = new(c.subject), c.handles
	}
}

func (c *call) fitModel() (err error) {
	if err := c.openModel(); err != nil {
		return err
	}
	if c.fit, err = c.model.Fit(c.ctx, c.data, c.options); c.fit == nil {
		return err
	}
	return cmp.Or(c.showFit(), c.ctx.Err(), err)
}

// showFit replies with the fit. Its covariance is an array, and so is left out of the JSON.
func (c *call) showFit() error {
	rest := *c.fit
	rest.Covariance = msd.Value{}
	if len(c.fit.Covariance.Data) > 0 {
		c.reply.Covariance = new(c.reply.numbers.add(c.fit.Covariance))
	}
	c.reply.addReports(c.fit.Reports)
	c.keep()
	err := c.reply.show(&rest, c.fit.Warnings)
	if c.fit.Failure == "" {
		c.reply.HTML = estimatesHTML(c.reply.Text, rest.Table())
	}
	return err
}

// refit gives a saved fit its data again, by repeating it.
func (c *call) refit() error {
	if err := c.openModel(); err != nil {
		return err
	}
	if c.fit == nil {
		return errNoFit
	}
	saved, options := c.fit, c.fit.Settings
	c.data.Request, options.Progress, options.Level = saved.Reading, c.options.Progress, cmp.Or(c.options.Level, options.Level)
	var err error
	if c.fit, err = c.model.Fit(c.ctx, c.data, options); c.fit == nil || c.ctx.Err() != nil {
		return cmp.Or(c.ctx.Err(), err)
	}
	if !sameFit(saved, c.fit) {
		return errors.New("fitting this data again does not give the same estimate: either it is not the data that was fitted, or that fit was stopped early")
	}
	return c.showFit()
}

func sameFit(a, b *msd.Fit) bool {
	const tolerance = 1e-6 // Another processor rounds differently, and its search stops elsewhere.
	for name, value := range a.Estimate {
		if !floats.EqualApprox(value.Data, b.Estimate[name].Data, tolerance) {
			return false
		}
	}
	return a.N == b.N
}

func (c *call) openFit() error {
	err := c.open()
	if err == nil && c.fit == nil {
		return errNoFit
	}
	return err
}

func (c *call) load() error {
	if err := c.openFit(); err != nil {
		return err
	}
	return c.showFit()
}

func (c *call) save() error {
	if err := c.openFit(); err != nil {
		return err
	}
	return atomicfile.Write(c.Path, append(slices.Clone(c.fit.Data.Files), c.fit.Model.Name), c.fit.WriteJSON)
}

func (c *call) prepare() (err error) {
	if err := c.openModel(); err != nil {
		return err
	}
	if c.problem, err = c.model.Prepare(c.ctx, c.data, c.options); err != nil {
		return err
	}
	c.reply.Values = arraysByField{}
	for name, start := range value.Unpack(c.problem.Layout, c.problem.Start()) {
		c.reply.add(c.reply.Values, "Start", name, start)
	}
	c.data = msd.Data{} // The problem has its own copy.
	c.reply.Coordinates = new(c.reply.numbers.add(msd.Vector(make([]float64, c.problem.Dim())...)))
	c.keep()
	return nil
}

// eval is called in other people's inner loops, so it replies with numbers alone.
func (c *call) eval() error {
	at, err := c.openAt()
	switch {
	case err != nil:
		return err
	case c.problem == nil:
		return errors.New("the request has no handle of a prepared objective")
	case c.Coordinates != nil:
		return c.evalFree()
	}
	evaluation, err := c.problem.Eval(c.ctx, at)
	if err != nil {
		return err
	}
	c.reply.Objective = new(c.reply.numbers.add(msd.Number(float64(evaluation.Objective))))
	c.reply.Warnings = append(c.reply.Warnings, evaluation.Warnings...)
	c.reply.addValues(evaluation)
	return nil
}

func (c *call) evalFree() error {
	coordinates, err := c.numbers.value(*c.Coordinates)
	if err != nil {
		return err
	}
	point, err := c.problem.EvalFree(c.ctx, coordinates.Data)
	if err != nil {
		return err
	}
	c.reply.Objective = new(c.reply.numbers.add(msd.Number(point.Objective)))
	c.reply.Gradient = new(c.reply.numbers.add(msd.Vector(point.Gradient...)))
	c.reply.Values = arraysByField{}
	for name, value := range point.At {
		c.reply.add(c.reply.Values, "At", name, value)
	}
	return nil
}

func (c *call) explain() error {
	if err := c.openModel(); err != nil {
		return err
	}
	derivation, err := c.model.Explain(c.ctx, c.data, c.options)
	if err != nil {
		return err
	}
	text, err := json.Marshal(derivation)
	c.reply.JSON, c.reply.Text, c.reply.LaTeX = string(text), derivation.String(), derivation.LaTeX()
	c.reply.HTML = asHTML(c.reply.Text)
	return err
}

func (c *call) sample() error {
	var size struct{ Rows int }
	at, err := c.openAt(&size)
	if err != nil {
		return err
	}
	if size.Rows == 0 && c.data.Arrays == nil && len(c.data.Files) == 0 {
		return diag.Errorf("give the number of draws, as in %v", diag.Set("rows", "1000"))
	}
	if c.fit != nil && len(c.fit.Data.Variables) > 1 && c.Options["bind"] == nil { // New covariates come without an observation.
		delete(c.data.Bind, c.fit.Data.Variables[0].Name)
	}
	draws, err := c.model.Sample(c.ctx, c.data, at, size.Rows, c.options)
	if draws != nil {
		c.reply.Table, c.reply.Warnings = c.reply.columns(draws.Table()), append(c.reply.Warnings, draws.Warnings...)
	}
	return err
}

func (c *call) predict() error {
	at, err := c.openAt()
	if err != nil {
		return err
	}
	prediction, err := c.model.Predict(c.ctx, c.data, at, c.options)
	if prediction != nil {
		c.reply.Table, c.reply.Warnings = c.reply.columns(prediction.Table()), append(c.reply.Warnings, prediction.Warnings...)
	}
	return err
}

// test estimates the parameters unless they are given, or come from a fit to other data.
func (c *call) test() error {
	at, err := c.openAt()
	if err != nil {
		return err
	}
	if c.fit != nil && c.Data == nil && c.At == nil {
		at, c.options = nil, c.fit.Settings
		c.options.Spelling, c.options.Progress = c.language.spell, c.watch.tell
		if err := c.readOptions([]any{&c.options, &c.data.Request}); err != nil {
			return err
		}
	}
	test, err := c.model.Test(c.ctx, c.data, at, c.options)
	if err != nil {
		return err
	}
	if c.fit != nil && c.Data != nil && reflect.DeepEqual(c.fit.Data, test.Data) {
		test.Warnings = append(test.Warnings, "the data has as many rows as were fitted: if they are the same rows, the p-value is too large, so test the fit without giving it data")
	}
	return c.reply.show(test, test.Warnings)
}

func (c *call) compare() (err error) {
	if err := c.open(); err != nil {
		return err
	}
	models := make([]*msd.Model, len(c.Models))
	labels := map[string]string{} // by path
	for k, source := range c.Models {
		labels[source.Path] = source.Name
		source.Name = cmp.Or(source.Name, fmt.Sprint("model ", k+1))
		if models[k], err = c.compile(source); err != nil {
			return err
		}
	}
	comparison, err := msd.Compare(c.ctx, models, c.data, c.options)
	if err != nil {
		return err
	}
	for k, ranked := range comparison.Models {
		comparison.Models[k].Model = cmp.Or(labels[ranked.Model], ranked.Model)
	}
	comparison.Best = comparison.Models[0].Model
	return c.reply.show(comparison, comparison.Warnings)
}

func (c *call) posterior() error {
	var settings msd.PosteriorOptions
	if err := c.openModel(&settings); err != nil {
		return err
	}
	posterior, err := c.model.Posterior(c.ctx, c.data, settings, c.options)
	if posterior == nil {
		return err
	}
	c.reply.Draws = c.reply.columns(table.Of(posterior.Names, posterior.Columns))
	return cmp.Or(c.reply.show(posterior, posterior.Warnings), err)
}

func (c *call) openStudy() (msd.Values, study.Design, error) {
	design := study.Design{Replicates: 200}
	truth, err := c.openAt(&design)
	if sizes, isList := strings.CutPrefix(design.Rows, "["); isList {
		design.Rows = strings.TrimSuffix(sizes, "]")
	}
	c.options.KernelScales = nil // Each sample gets its own, as each real one would.
	return truth, design, err
}

func (c *call) runStudy() error {
	truth, design, err := c.openStudy()
	if err != nil {
		return err
	}
	return c.showStudy(c.model.Study(c.ctx, truth, design, c.options))
}

// showStudy replies with a study and its figure, unless it failed.
func (c *call) showStudy(result *msd.StudyResult, err error) error {
	if err != nil {
		return err
	}
	picture, _ := result.Figure()
	return cmp.Or(c.reply.show(result, result.Notes()), c.addFigure("study", "Simulation study", picture))
}

func (c *call) figures() error {
	if err := c.openFit(); err != nil {
		return err
	}
	page, err := c.fit.Report(c.ctx)
	if err != nil {
		return err
	}
	for _, section := range page.Sections {
		err = cmp.Or(err, c.addFigure(section.Name, section.Title, section.Figure))
	}
	return err
}

func (c *call) addFigure(name, title string, picture chart.Figure) error {
	if picture.Panels == nil {
		return nil
	}
	f := figure{Name: name, Title: title, SVG: picture.SVG()}
	if c.Format == "png" {
		var image bytes.Buffer
		if err := picture.Write(&image, chart.PNG); err != nil {
			return err
		}
		f.PNG = image.Bytes()
	}
	c.reply.Figures = append(c.reply.Figures, f)
	return nil
}

func (c *call) report() error {
	if err := c.openFit(); err != nil {
		return err
	}
	page, err := c.fit.Report(c.ctx)
	if err != nil {
		return err
	}
	var text strings.Builder
	err = page.WriteHTML(&text)
	c.reply.HTML = text.String()
	return err
}
