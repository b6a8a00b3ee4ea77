// Package xlsx reads a sheet of an Excel workbook, which is a zip archive of XML parts.
//
// The parts are decoded by the standard library, which reports every fault of syntax or checksum.
// The sheet is then passed through the text reader, so that both find titles and headers alike.
package xlsx

import (
	"archive/zip"
	"cmp"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strconv"
	"strings"

	"msd/diag"
	"msd/internal/celltext"
	"msd/runtime/data/table"
	"msd/stdlib/formats/delimited"
)

const maxWorkbookBytes = 1 << 30 // unpacked

// Plugin returns the format.
func Plugin() table.Format {
	return table.Format{
		Name:      "xlsx",
		Doc:       "A sheet of an Excel workbook.",
		Recognise: table.StartsWith("PK\x03\x04"), // as any zip archive does
		Sheets:    true,
		Open:      open,
	}
}

// A workbook holds what its sheets share. Each exported field is an element of one of its parts.
type workbook struct {
	parts map[string]*zip.File // by lower-case path from the root
	paths map[string]string    // of the parts that the workbook refers to, by ID and by type

	Sheets []struct {
		Name  string `xml:"name,attr"`
		State string `xml:"state,attr"`
		ID    string `xml:"id,attr"`
	} `xml:"sheets>sheet"`
	Properties struct {
		From1904 bool `xml:"date1904,attr"`
	} `xml:"workbookPr"`
	Calculation struct {
		Pending bool `xml:"fullCalcOnLoad,attr"`
	} `xml:"calcPr"`
	Strings []richText     `xml:"si"`
	Formats []numberFormat `xml:"numFmts>numFmt"`
	Styles  []numberFormat `xml:"cellXfs>xf"`

	isDate map[int]bool // by style
}

func open(t *table.Table, in *table.File, opts table.Options) error {
	if opts.Decimal == "," {
		return diag.Errorf("%s is a workbook, so %v does not apply; convert any cells of text to numbers", t.Name, diag.Set("decimal", ","))
	}
	file, err := in.Whole()
	if err != nil {
		return err
	}
	archive, err := zip.NewReader(file, file.Size())
	if err != nil {
		return t.Damaged(".xlsx", err)
	}
	book := &workbook{parts: map[string]*zip.File{}}
	var size uint64
	for _, f := range archive.File {
		book.parts[partPath("/", f.Name)] = f
		size += min(f.UncompressedSize64, maxWorkbookBytes+1)
	}
	switch {
	case book.parts["/_rels/.rels"] == nil || book.parts["/xl/workbook.bin"] != nil:
		return fmt.Errorf("%s is a zip archive (or .npz, .ods or .xlsb), not an .xlsx workbook; unpack it, or %s", t.Name, in.Remedy)
	case size > maxWorkbookBytes:
		return fmt.Errorf("%s unpacks to more than the limit of %d GiB for a workbook; save the sheet as CSV", t.Name, maxWorkbookBytes>>30)
	}
	if err := book.load(); err != nil {
		return t.Damaged(".xlsx", err)
	}
	sheet, err := book.chooseSheet(t, opts.Sheet)
	if err != nil {
		return err
	}
	r, w := io.Pipe()
	t.OnClose(r.Close)
	go func() {
		err := table.Try(func() error { return book.writeCSV(w, sheet) })
		if err != nil {
			err = fmt.Errorf("the sheet is damaged (%w); save or copy it again", err)
		}
		w.CloseWithError(err)
	}()
	opts.Separator, opts.Decimal, opts.Comments = ",", cmp.Or(opts.Decimal, celltext.EitherMark), cmp.Or(opts.Comments, "no")
	return delimited.Open(t, &table.File{Reader: r, Remedy: in.Remedy}, opts)
}

func partPath(folder, name string) string {
	name = strings.ToLower(strings.ReplaceAll(name, `\`, "/"))
	if path.IsAbs(name) {
		return name
	}
	return path.Join(folder, name)
}

// read hands a part to use, and then reads on to its end, where the checksum is tested.
func (b *workbook) read(name string, use func(*xml.Decoder) error) error {
	if b.parts[name] == nil {
		return fmt.Errorf("it lacks the part %s", table.Quote(name))
	}
	part, err := b.parts[name].Open()
	if err != nil {
		return err
	}
	defer func() { _ = part.Close() }() // Nothing was written.
	if err := use(xml.NewDecoder(part)); err != nil {
		return err
	}
	_, err = io.Copy(io.Discard, part)
	return err
}

// related returns the paths of the parts that one refers to, by ID and by type.
func (b *workbook) related(part string) (map[string]string, error) {
	var list struct {
		Relationship []struct {
			ID     string `xml:"Id,attr"`
			Type   string `xml:",attr"`
			Target string `xml:",attr"`
		}
	}
	folder, name := path.Split(part)
	err := b.read(folder+"_rels/"+name+".rels", func(d *xml.Decoder) error { return d.Decode(&list) })
	paths := map[string]string{}
	for _, r := range list.Relationship {
		paths[r.ID], paths[path.Base(r.Type)] = partPath(folder, r.Target), partPath(folder, r.Target)
	}
	return paths, err
}

func (b *workbook) load() error {
	root, err := b.related("/")
	if err != nil {
		return err
	}
	if b.paths, err = b.related(root["officeDocument"]); err != nil {
		return err
	}
	for _, part := range []string{root["officeDocument"], b.paths["sharedStrings"], b.paths["styles"]} {
		if part != "" && err == nil {
			err = b.read(part, func(d *xml.Decoder) error { return d.Decode(b) })
		}
	}
	if err == nil && len(b.Sheets) == 0 {
		return errors.New("it has no sheets")
	}
	b.isDate = dateStyles(b.Styles, b.Formats)
	return err
}

// chooseSheet returns the part of the sheet asked for, or else of the first visible one with numbers.
func (b *workbook) chooseSheet(t *table.Table, asked string) (string, error) {
	var names, quoted []string
	for _, sheet := range b.Sheets {
		names, quoted = append(names, sheet.Name), append(quoted, table.Quote(sheet.Name))
	}
	i := slices.IndexFunc(names, func(name string) bool { return strings.EqualFold(name, asked) })
	if n, err := strconv.Atoi(asked); err == nil && i < 0 {
		i = n - 1
	}
	if asked != "" && (i < 0 || i >= len(names)) {
		return "", fmt.Errorf("%s has no sheet %s; it has %s", t.Name, table.Quote(asked), strings.Join(quoted, ", "))
	}
	if len(names) == 1 {
		return b.paths[b.Sheets[0].ID], nil
	}
	if asked == "" {
		i = b.firstWithNumbers()
		t.Note("the sheets are %s; the sheet option chooses another", strings.Join(quoted, ", "))
	}
	t.Name += " sheet " + quoted[i]
	return b.paths[b.Sheets[i].ID], nil
}

// firstWithNumbers also stops at a damaged sheet, which is then reported and not passed over.
func (b *workbook) firstWithNumbers() int {
	found := errors.New("found")
	for i, sheet := range b.Sheets {
		if sheet.State != "" && sheet.State != "visible" {
			continue
		}
		err := b.eachRow(b.paths[sheet.ID], func(cells []string) error {
			if slices.ContainsFunc(cells, celltext.IsNumber) {
				return found
			}
			return nil
		})
		if err != nil {
			return i
		}
	}
	return 0
}
