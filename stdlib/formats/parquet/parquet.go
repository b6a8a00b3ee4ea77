// Package parquet reads the flat columns of Apache Parquet files.
package parquet

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"math/big"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"
	"golang.org/x/sync/errgroup"

	"msd/internal/celltext"
	"msd/internal/float"
	"msd/runtime/data/table"
)

const (
	expansion     = 4       // as for any compressed table of numbers
	maxRows       = 1 << 40 // keeps sums of rows from overflowing
	maxChunkBytes = 4 << 30 // one column of one row group, unpacked
	valuesAtOnce  = 256     // enough to spread the cost of a call to the library
	secondsPerDay = 24 * 60 * 60
)

// Plugin returns the format.
func Plugin() table.Format {
	return table.Format{
		Name:      "parquet",
		Doc:       "The flat columns of an Apache Parquet file.",
		Recognise: table.StartsWith("PAR1\x15"), // The first page follows; PAR1 alone may be a column's name.
		Expansion: expansion,
		Open:      open,
	}
}

// A converter converts the values of a column.
type converter struct {
	leaf   *parquet.Column
	number func(parquet.Value) float64
	text   func(parquet.Value) string
}

func open(t *table.Table, in *table.File, _ table.Options) error {
	file, err := in.Whole()
	if err != nil {
		return err
	}
	var f *parquet.File
	var columns []converter
	err = table.Try(func() (err error) {
		if f, err = parquet.OpenFile(file, file.Size(), parquet.SkipPageIndex(true), parquet.SkipBloomFilters(true)); err != nil {
			return err
		}
		if err := checkClaims(f); err != nil {
			return err
		}
		columns = describe(t, f)
		return nil
	})
	switch {
	case err != nil:
		return t.Damaged("Parquet", err)
	case len(columns) > table.MaxColumns:
		return t.TooWide(len(columns))
	}
	rows := int(f.NumRows())
	t.Named, t.AllText, t.Fewest, t.NoRows = true, true, rows, rows == 0
	t.Rows = int(min(f.NumRows(), file.Size())) // The footer's word is not enough to allocate on.
	t.Read = func(wants []table.Want) table.Next { return readBlocks(t, columns, wants, rows) }
	inspect(t, columns, rows)
	return nil
}

func checkClaims(f *parquet.File) error {
	var rows int64
	for _, group := range f.Metadata().RowGroups {
		rows += group.NumRows
		if group.NumRows < 0 || rows < 0 || rows > min(maxRows, math.MaxInt) {
			return fmt.Errorf("it claims %d rows", rows)
		}
		for _, chunk := range group.Columns {
			m := chunk.MetaData
			if m.TotalCompressedSize > f.Size() || m.TotalUncompressedSize > maxChunkBytes {
				return fmt.Errorf("it claims a column chunk larger than the file, or past the limit of %d GiB unpacked", maxChunkBytes>>30)
			}
		}
	}
	if rows != f.NumRows() {
		return fmt.Errorf("it claims both %d and %d rows", f.NumRows(), rows)
	}
	return nil
}

// describe lists the flat columns. A field of a struct is called parent.field.
func describe(t *table.Table, f *parquet.File) (columns []converter) {
	var pandas struct {
		IndexColumns []json.RawMessage `json:"index_columns"`
		Columns      []struct {
			Field string `json:"field_name"`
			Type  string `json:"numpy_type"`
		}
	}
	if metadata, ok := f.Lookup("pandas"); ok {
		_ = json.Unmarshal([]byte(metadata), &pandas) // Without it, the usual names still mark an index.
	}
	var index []string
	for _, raw := range pandas.IndexColumns {
		var name string
		if json.Unmarshal(raw, &name) == nil { // A range is an object, and is not stored.
			index = append(index, name)
		}
	}
	isTime := map[string]bool{} // pandas stores durations and periods as plain integers.
	for _, c := range pandas.Columns {
		isTime[c.Field] = strings.HasPrefix(c.Type, "timedelta") || strings.HasPrefix(c.Type, "period")
	}
	var visit func(*parquet.Column)
	visit = func(parent *parquet.Column) {
		for _, c := range parent.Columns() {
			name := strings.Join(c.Path(), ".")
			switch {
			case c.Repeated():
				t.Note("column %s holds lists, which cannot be read; give each entry a column", table.Quote(c.Path()[0]))
			case !c.Leaf():
				visit(c)
			default:
				column, described := newConverter(c)
				described.Name = table.CleanName(name)
				if slices.Contains(index, name) {
					described.Role = table.RowNames
				} else if isTime[name] {
					described.Role = table.Spare
				}
				columns = append(columns, column)
				t.Columns = append(t.Columns, described)
			}
		}
	}
	visit(f.Root())
	return columns
}

// inspect looks at the first rows, to give columns the roles that they would have in a text
// file, and to find numbers that were stored as text. A column that cannot be read fails only if it is used.
func inspect(t *table.Table, columns []converter, rows int) {
	for j := range t.Columns {
		c := &t.Columns[j]
		var cells []string
		if c.Bits == 0 || j == 0 { // Floating-point numbers seldom label the rows.
			cells = make([]string, min(rows, celltext.SampleRows))
			_ = (&cursor{converter: columns[j]}).read(nil, cells)
		}
		if c.Kind == table.Text {
			var judged table.Column
			celltext.SetKind(&judged, cells)
			c.Example = judged.Example
			if judged.Kind == table.Number {
				c.Kind = table.Number
			}
		}
		if c.Role == table.Data && len(t.Columns) > 1 {
			c.Role = celltext.RoleOf(t, j, c.Name, cells)
		}
	}
}

// newConverter gives each column both a number and a text, as the cells of a text file have.
func newConverter(leaf *parquet.Column) (converter, table.Column) {
	var logical format.LogicalTypeValue
	if leaf.Type().LogicalType() != nil {
		logical = leaf.Type().LogicalType().Value
	}
	number, column := numberOf(logical, leaf.Type().Kind())
	if number != nil {
		return converter{leaf, number, func(v parquet.Value) string {
			return strconv.FormatFloat(float.Decimal(number(v), column.Bits), 'f', -1, 64)
		}}, column
	}
	text := textOf(logical, leaf.Type().Kind())
	return converter{leaf, func(v parquet.Value) float64 { return celltext.Undecided.Read(strings.TrimSpace(text(v))) }, text}, table.Column{Kind: table.Text}
}

// numberOf returns nil for a type that is not numeric.
func numberOf(logical format.LogicalTypeValue, kind parquet.Kind) (func(parquet.Value) float64, table.Column) {
	unsigned := false
	switch l := logical.(type) {
	case *format.DecimalType:
		return func(v parquet.Value) float64 { return decimalValue(v, int(l.Scale)) }, table.Column{}
	case *format.Float16Type:
		return func(v parquet.Value) float64 { return float.FromHalf(int(v.ByteArray()[0]) | int(v.ByteArray()[1])<<8) }, table.Column{Bits: 16}
	case *format.NullType:
		return func(parquet.Value) float64 { return math.NaN() }, table.Column{Kind: table.Empty}
	case *format.DateType, *format.TimestampType, *format.TimeType:
		return nil, table.Column{}
	case *format.IntType:
		unsigned = !l.IsSigned
	}
	switch {
	case kind == parquet.Boolean:
		return func(v parquet.Value) float64 { return float64(v.Byte()) }, table.Column{Kind: table.Boolean}
	case kind == parquet.Double:
		return parquet.Value.Double, table.Column{Bits: 64}
	case kind == parquet.Float:
		return func(v parquet.Value) float64 { return float64(v.Float()) }, table.Column{Bits: 32}
	case kind == parquet.Int32 && unsigned:
		return func(v parquet.Value) float64 { return float64(v.Uint32()) }, table.Column{}
	case kind == parquet.Int32:
		return func(v parquet.Value) float64 { return float64(v.Int32()) }, table.Column{}
	case kind == parquet.Int64 && unsigned:
		return func(v parquet.Value) float64 { return float64(v.Uint64()) }, table.Column{}
	case kind == parquet.Int64:
		return func(v parquet.Value) float64 { return float64(v.Int64()) }, table.Column{}
	}
	return nil, table.Column{}
}

func textOf(logical format.LogicalTypeValue, kind parquet.Kind) func(parquet.Value) string {
	switch l := logical.(type) {
	case *format.DateType:
		return func(v parquet.Value) string { return celltext.FormatDate(time.Unix(secondsPerDay*int64(v.Int32()), 0)) }
	case *format.TimestampType:
		return func(v parquet.Value) string { return celltext.FormatDate(sinceEpoch(v.Int64(), l.Unit)) }
	case *format.TimeType:
		return func(v parquet.Value) string { return sinceEpoch(v.Int64(), l.Unit).Format("15:04:05.999999999") }
	}
	if kind == parquet.Int96 {
		return sparkTimestamp
	}
	return func(v parquet.Value) string { return string(v.ByteArray()) }
}

func sinceEpoch(ticks int64, unit format.TimeUnit) time.Time {
	switch unit.Value.(type) {
	case *format.MilliSeconds:
		return time.UnixMilli(ticks).UTC()
	case *format.MicroSeconds:
		return time.UnixMicro(ticks).UTC()
	}
	return time.Unix(0, ticks).UTC()
}

// sparkTimestamp reads nanoseconds of the day followed by a Julian day.
func sparkTimestamp(v parquet.Value) string {
	const epochDay = 2440588
	words := v.Int96()
	return celltext.FormatDate(time.Unix(secondsPerDay*(int64(words[2])-epochDay), int64(words[1])<<32|int64(words[0])))
}

// decimalValue rounds an integer times 10^-scale as reading its text would.
func decimalValue(v parquet.Value, scale int) float64 {
	unscaled := big.NewInt(v.Int64())
	if v.Kind() == parquet.Int32 {
		unscaled.SetInt64(int64(v.Int32()))
	} else if v.Kind() != parquet.Int64 { // Big-endian two's complement.
		b := v.ByteArray()
		unscaled.SetBytes(b)
		if b[0] >= 0x80 {
			unscaled.Sub(unscaled, new(big.Int).Lsh(big.NewInt(1), uint(8*len(b))))
		}
	}
	value, _ := celltext.ParsePlain(unscaled.String() + "e" + strconv.Itoa(-scale))
	return value
}

// readBlocks decodes the columns of a block in parallel, since each column's
// pages can only be read in order.
func readBlocks(t *table.Table, columns []converter, wants []table.Want, rows int) table.Next {
	cursors := make([]cursor, len(wants))
	for k, w := range wants {
		cursors[k].converter = columns[w.Column]
	}
	done, step := 0, max(valuesAtOnce, table.BlockBytes/2/len(wants))
	return func(b *table.Block) (func() error, error) {
		if done == rows {
			return nil, io.EOF
		}
		b.Reset(wants, done+1, min(step, rows-done))
		done += b.N
		var group errgroup.Group
		for k := range cursors {
			group.Go(func() error { return cursors[k].read(b.Numbers[k], b.Texts[k]) })
		}
		if err := group.Wait(); err != nil {
			return nil, t.Damaged("Parquet", err)
		}
		return func() error { return nil }, nil
	}
}

// A cursor walks down one column.
type cursor struct {
	converter
	pages  parquet.Pages
	page   parquet.Page
	values parquet.ValueReader
	buffer []parquet.Value
}

// read fills whichever of numbers and texts is not empty.
func (c *cursor) read(numbers []float64, texts []string) error {
	return table.Try(func() error {
		for i, n := 0, len(numbers)+len(texts); i < n; {
			values, err := c.next(n - i)
			if err != nil {
				return err
			}
			for _, v := range values {
				switch {
				case texts != nil && v.IsNull():
					texts[i] = ""
				case texts != nil:
					texts[i] = c.text(v)
				case v.IsNull():
					numbers[i] = math.NaN()
				default:
					numbers[i] = c.number(v)
				}
				i++
			}
		}
		return nil
	})
}

// next returns up to n values, which are valid until the next call.
func (c *cursor) next(n int) ([]parquet.Value, error) {
	if c.pages == nil {
		c.pages, c.buffer = c.leaf.Pages(), make([]parquet.Value, valuesAtOnce)
	}
	for {
		if c.values != nil {
			got, err := c.values.ReadValues(c.buffer[:min(n, len(c.buffer))])
			if got > 0 {
				return c.buffer[:got], nil
			}
			if err != nil && !errors.Is(err, io.EOF) {
				return nil, err
			}
			parquet.Release(c.page)
		}
		var err error
		c.page, err = c.pages.ReadPage()
		if errors.Is(err, io.EOF) {
			return nil, fmt.Errorf("column %s ends early", table.Quote(c.leaf.Name()))
		}
		if err != nil {
			return nil, err
		}
		c.values = c.page.Values()
	}
}
