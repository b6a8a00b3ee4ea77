package table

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
)

const (
	parquetMagic       = "PAR1"
	maxParquetRows     = 1 << 40
	maxParquetChunkLen = 4 << 30 // one column of one row group, unpacked
)

// A parquetColumn converts the values of a column, with whichever function suits its kind.
type parquetColumn struct {
	leaf   *parquet.Column
	number func(parquet.Value) float64
	text   func(parquet.Value) string
}

func (t *Table) openParquet(file *io.SectionReader, _ Options) error {
	var f *parquet.File
	var columns []parquetColumn
	err := guard(func() (err error) {
		if f, err = parquet.OpenFile(file, file.Size(), parquet.SkipPageIndex(true), parquet.SkipBloomFilters(true)); err != nil {
			return err
		}
		if err := checkParquetClaims(f); err != nil {
			return err
		}
		columns = t.describeParquet(f)
		return nil
	})
	switch {
	case err != nil:
		return t.damaged("Parquet", err)
	case len(columns) > MaxColumns:
		return t.tooWide(len(columns))
	}
	rows := int(f.NumRows())
	t.Named, t.Fewest, t.NoRows = true, rows, rows == 0
	t.Rows = min(rows, int(file.Size())) // The footer's word is not enough to allocate on.
	t.Read = func(wants []Want) Next { return t.readParquet(columns, wants, rows) }
	return t.inspectParquet(columns, rows)
}

func checkParquetClaims(f *parquet.File) error {
	var rows int64
	for _, group := range f.Metadata().RowGroups {
		if rows += group.NumRows; group.NumRows < 0 || rows < 0 || rows > maxParquetRows {
			return fmt.Errorf("it claims %d rows", rows)
		}
		for _, chunk := range group.Columns {
			if m := chunk.MetaData; m.TotalCompressedSize > f.Size() || m.TotalUncompressedSize > maxParquetChunkLen {
				return fmt.Errorf("it claims a column chunk larger than the file, or past the limit of %d GiB unpacked", maxParquetChunkLen>>30)
			}
		}
	}
	if rows != f.NumRows() {
		return fmt.Errorf("it claims both %d and %d rows", f.NumRows(), rows)
	}
	return nil
}

// describeParquet lists the flat columns. A field of a struct is called parent.field.
func (t *Table) describeParquet(f *parquet.File) (columns []parquetColumn) {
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
		if name := ""; json.Unmarshal(raw, &name) == nil { // A range is an object, and is not stored.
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
				t.note("column %s holds lists, which cannot be read; give each entry a column", Quote(c.Path()[0]))
			case !c.Leaf():
				visit(c)
			default:
				column, kind := convertParquet(c)
				described := Column{Name: CleanName(name), Kind: kind}
				if slices.Contains(index, name) {
					described.Role = RowNames
				} else if isTime[name] {
					described.Role = Spare
				}
				columns, t.Columns = append(columns, column), append(t.Columns, described)
			}
		}
	}
	visit(f.Root())
	return columns
}

// inspectParquet looks at the first rows, to give columns the roles that they
// would have in a text file, and to find numbers that were stored as text.
func (t *Table) inspectParquet(columns []parquetColumn, rows int) error {
	if rows == 0 {
		return nil
	}
	for j := range t.Columns {
		c := &t.Columns[j]
		var cells []string
		var err error
		firstCells := func() []string {
			if cells == nil {
				cells, err = columns[j].firstCells(min(rows, sampleRows))
			}
			return cells
		}
		if c.Kind == Text {
			var count [classes]int
			for _, cell := range firstCells() {
				if count[classify(cell)]++; c.Example == "" && classify(cell) == word {
					c.Example = cell
				}
			}
			if kindOf(count) == Number {
				text := columns[j].text
				c.Kind, columns[j].number = Number, func(v parquet.Value) float64 { return undecided.read(trim(text(v))) }
			}
		}
		if c.Role == Data && len(t.Columns) > 1 {
			c.Role = t.roleOf(j, c.Name, firstCells)
		}
		if err != nil {
			return t.damaged("Parquet", err)
		}
	}
	return nil
}

func (c parquetColumn) firstCells(n int) ([]string, error) {
	if c.text == nil {
		c.text = func(v parquet.Value) string { return strconv.FormatFloat(c.number(v), 'f', -1, 64) }
	}
	cells := make([]string, n)
	return cells, (&parquetCursor{parquetColumn: c}).read(nil, cells)
}

func convertParquet(leaf *parquet.Column) (parquetColumn, Kind) {
	c := parquetColumn{leaf: leaf}
	var logical format.LogicalTypeValue
	if l := leaf.Type().LogicalType(); l != nil {
		logical = l.Value
	}
	unsigned := false
	switch l := logical.(type) {
	case *format.DecimalType:
		c.number = func(v parquet.Value) float64 { return decimalValue(v, int(l.Scale)) }
		return c, Number
	case *format.Float16Type:
		c.number = func(v parquet.Value) float64 { return fromHalf(int(v.ByteArray()[0]) | int(v.ByteArray()[1])<<8) }
		return c, Number
	case *format.NullType:
		c.number = func(parquet.Value) float64 { return math.NaN() }
		return c, Empty
	case *format.DateType:
		c.text = func(v parquet.Value) string { return formatDate(time.Unix(86400*int64(v.Int32()), 0)) }
		return c, Text
	case *format.TimestampType:
		c.text = func(v parquet.Value) string { return formatDate(sinceEpoch(v.Int64(), l.Unit)) }
		return c, Text
	case *format.TimeType:
		c.text = func(v parquet.Value) string { return sinceEpoch(v.Int64(), l.Unit).Format("15:04:05.999999999") }
		return c, Text
	case *format.IntType:
		unsigned = !l.IsSigned
	}
	switch kind := leaf.Type().Kind(); {
	case kind == parquet.Boolean:
		c.number = func(v parquet.Value) float64 { return float64(v.Byte()) }
		return c, Boolean
	case kind == parquet.Double:
		c.number = parquet.Value.Double
	case kind == parquet.Float:
		c.number = func(v parquet.Value) float64 { return float64(v.Float()) }
	case kind == parquet.Int32 && unsigned:
		c.number = func(v parquet.Value) float64 { return float64(v.Uint32()) }
	case kind == parquet.Int32:
		c.number = func(v parquet.Value) float64 { return float64(v.Int32()) }
	case kind == parquet.Int64 && unsigned:
		c.number = func(v parquet.Value) float64 { return float64(v.Uint64()) }
	case kind == parquet.Int64:
		c.number = func(v parquet.Value) float64 { return float64(v.Int64()) }
	case kind == parquet.Int96:
		c.text = sparkTimestamp
		return c, Text
	default:
		c.text = func(v parquet.Value) string { return string(v.ByteArray()) }
		return c, Text
	}
	return c, Number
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
	return formatDate(time.Unix(86400*(int64(words[2])-epochDay), int64(words[1])<<32|int64(words[0])))
}

// decimalValue rounds an integer times 10^-scale as reading its text would.
func decimalValue(v parquet.Value, scale int) float64 {
	unscaled := big.NewInt(v.Int64())
	if v.Kind() == parquet.Int32 {
		unscaled.SetInt64(int64(v.Int32()))
	} else if v.Kind() != parquet.Int64 { // Big-endian two's complement.
		b := v.ByteArray()
		if unscaled.SetBytes(b); b[0] >= 0x80 {
			unscaled.Sub(unscaled, new(big.Int).Lsh(big.NewInt(1), uint(8*len(b))))
		}
	}
	value, _ := parsePlain(unscaled.String() + "e" + strconv.Itoa(-scale))
	return value
}

// readParquet decodes the columns of a block in parallel, since each column's
// pages can only be read in order.
func (t *Table) readParquet(columns []parquetColumn, wants []Want, rows int) Next {
	cursors := make([]parquetCursor, len(wants))
	for k, w := range wants {
		cursors[k].parquetColumn = columns[w.Column]
	}
	done, step := 0, max(256, blockBytes/2/len(wants))
	return func(b *Block) (func() error, error) {
		if done == rows {
			return nil, io.EOF
		}
		b.reset(wants, done+1, min(step, rows-done))
		done += b.N
		var group errgroup.Group
		for k := range cursors {
			group.Go(func() error { return cursors[k].read(b.Numbers[k], b.Texts[k]) })
		}
		if err := group.Wait(); err != nil {
			return nil, t.damaged("Parquet", err)
		}
		return func() error { return nil }, nil
	}
}

// A parquetCursor walks down one column.
type parquetCursor struct {
	parquetColumn
	pages  parquet.Pages
	page   parquet.Page
	values parquet.ValueReader
	buffer []parquet.Value
}

// read fills whichever of numbers and texts is not empty.
func (c *parquetCursor) read(numbers []float64, texts []string) error {
	return guard(func() error {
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
				case c.number == nil: // An earlier file had numbers here.
					numbers[i] = undecided.read(trim(c.text(v)))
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
func (c *parquetCursor) next(n int) ([]parquet.Value, error) {
	if c.pages == nil {
		c.pages, c.buffer = c.leaf.Pages(), make([]parquet.Value, 256)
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
		if c.page, err = c.pages.ReadPage(); errors.Is(err, io.EOF) {
			return nil, fmt.Errorf("column %s ends early", Quote(c.leaf.Name()))
		} else if err != nil {
			return nil, err
		}
		c.values = c.page.Values()
	}
}
