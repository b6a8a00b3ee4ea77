package data_test

import (
	"archive/zip"
	"bytes"
	"encoding/binary"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/parquet-go/parquet-go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"msd/runtime/data"
)

// npy lays out a file as numpy.lib.format describes it.
func npy[T any](dtype, fortran, shape string, values ...T) string {
	header := fmt.Sprintf("{'descr': '%s', 'fortran_order': %s, 'shape': (%s), }\n", dtype, fortran, shape)
	file := append(binary.LittleEndian.AppendUint16([]byte("\x93NUMPY\x01\x00"), uint16(len(header))), header...)
	var order binary.ByteOrder = binary.LittleEndian
	if dtype[0] == '>' {
		order = binary.BigEndian
	}
	file, _ = binary.Append(file, order, values)
	return string(file)
}

func TestNumPy(t *testing.T) {
	for _, c := range []struct {
		file string
		want [][]float64
	}{
		{npy("<f8", "False", "2,", 1.5, 2), [][]float64{{1.5, 2}}},
		{npy("<f8", "False", "3, 2", 1., 2, 3, 4, 5, 6), [][]float64{{1, 3, 5}, {2, 4, 6}}},
		{npy(">f8", "True", "3, 2", 1., 2, 3, 4, 5, 6), [][]float64{{1, 2, 3}, {4, 5, 6}}},
		{npy("<f8", "False", "2, 2, 3", 1., 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12), [][]float64{{1, 7}, {2, 8}, {3, 9}, {4, 10}, {5, 11}, {6, 12}}},
		{npy("<f8", "True", "2, 2, 3", 1., 7, 4, 10, 2, 8, 5, 11, 3, 9, 6, 12), [][]float64{{1, 7}, {2, 8}, {3, 9}, {4, 10}, {5, 11}, {6, 12}}},
		{gzipped(npy[float32]("<f4", "True", "1, 2", 0.5, -2)), [][]float64{{0.5}, {-2}}},
		{npy[uint16]("<f2", "False", "3,", 0x3e00, 0xc000, 1), [][]float64{{1.5, -2, 0x1p-24}}},
		{npy[int16](">i2", "False", "1, 2", -300, 7), [][]float64{{-300}, {7}}},
		{npy[int64]("<i8", "False", "1,", -5), [][]float64{{-5}}},
		{npy[uint64]("<u8", "False", "1,", 1<<63), [][]float64{{0x1p63}}},
		{npy("|b1", "False", "2,", true, false), [][]float64{{1, 0}}},
	} {
		assert.Equal(t, c.want, mustLoad(t, c.file, vector).Values["x"], "%q", c.file)
	}
	for file, want := range map[string]string{
		npy("<f8", "False", "2,", 1, math.NaN()):            `d.csv row 2, column col1: "NaN"`,
		npy("<f8", "False", "3,", 1., 2):                    "cut short: its header claims 3 × 1 numbers, but it holds 2",
		npy("<f8", "False", "4611686018427387904, 4", 1.):   "cut short",
		npy("<f8", "False", "1, 4611686018427387904", 1.):   "the limit is 100000",
		npy("<f8", "False", "1, 1, 1, 1", 1.):               "4 dimensions",
		npy[float64]("<f8", "False", "0,"):                  "no rows",
		npy("<c16", "False", "1,", 1., 2):                   `type "<c16"`,
		"\x93NUMPY\x02\x00\xff\xff\xff\xff":                 "its header claims 4294967307 bytes",
		"\x93NUMPY\x01\x00\x04\x00abcd":                     "its header cannot be read",
		npy("<f8", "False", "2,", 1., 2)[:len("\x93NUMPY")]: "not a valid .npy file",
	} {
		_, err := load(t, file, vector)
		assert.ErrorContains(t, err, want)
	}
}

func parquetFile[T any](t *testing.T, rows []T, options ...parquet.WriterOption) string {
	var b bytes.Buffer
	require.NoError(t, parquet.Write(&b, rows, options...))
	return b.String()
}

func TestPandasDurationsAreNotData(t *testing.T) {
	type row struct {
		A    float64 `parquet:"a"`
		Wait int64   `parquet:"wait"`
	}
	file := parquetFile(t, []row{{1.5, 9e9}, {2.5, 4e9}},
		parquet.KeyValueMetadata("pandas", `{"columns": [{"field_name": "wait", "numpy_type": "timedelta64[ns]"}]}`))
	assert.Equal(t, [][]float64{{1.5, 2.5}}, mustLoad(t, file, vector).Values["x"])
}

func TestParquet(t *testing.T) {
	type row struct {
		Key   int64     `parquet:"patient"`
		A     *float64  `parquet:"a"`
		B     int32     `parquet:"b,decimal(2:9)"`
		C     uint32    `parquet:"c"`
		D     string    `parquet:"d,dict"`
		Name  string    `parquet:"name,zstd"`
		When  time.Time `parquet:"when,timestamp(millisecond)"`
		Other []float64 `parquet:"other,list"`
	}
	day := func(d int) time.Time { return time.Date(2024, 1, d, 0, 0, 0, 0, time.UTC) }
	file := parquetFile(t, []row{
		{7, new(1.5), -110, 4e9, "0.5", "Ann", day(1), []float64{1}},
		{3, nil, 0, 0, "1", "Bo", day(2), nil},
		{9, new(2.5), 7, 1, "2", "Cy", day(3), nil},
	}, parquet.MaxRowsPerRowGroup(2), parquet.KeyValueMetadata("pandas", `{"index_columns": ["patient"]}`))

	_, err := load(t, file, vector)
	assert.ErrorContains(t, err, "d.csv row 2, column a")
	req := vector
	req.Where = `when != "2024-01-02" && name != "Di"`
	assert.Equal(t, [][]float64{{1.5, 2.5}, {-1.1, 0.07}, {4e9, 1}, {0.5, 2}}, mustLoad(t, file, req).Values["x"])

	_, err = load(t, file[:len(file)-20], vector)
	assert.ErrorContains(t, err, "cut short or is not a valid Parquet file")
}

func TestNumPyHeadersOfOtherWriters(t *testing.T) {
	const usual = "{'descr': '<f8', 'fortran_order': False, 'shape': (1, 12), }"
	values := []float64{1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12}
	for _, header := range []string{"{'descr': '<f8', 'fortran_order': False, 'shape': (1, 12)}", `{"shape":(1L,12L),"fortran_order":False,"descr":"<f8"}`} {
		file := strings.Replace(npy("<f8", "False", "1, 12", values...), usual, fmt.Sprintf("%-*s", len(usual), header), 1)
		require.Contains(t, file, header)
		assert.Equal(t, slices.Collect(slices.Chunk(values, 1)), mustLoad(t, file, vector).Values["x"])
	}
}

func TestShortFloatsCompareAsTheyWereWritten(t *testing.T) {
	type row struct {
		Dose float32 `parquet:"dose"`
		Code string  `parquet:"code"`
		Cost int64   `parquet:"cost,decimal(1:12)"`
	}
	table := parquetFile(t, []row{{0.1, "01", 5}, {0.25, "1", 7}})
	req := bind("col1")
	req.Where = "col1 > 0.1 || col1 < 0.1"
	for _, file := range []string{table, npy[float32]("<f4", "False", "2,", 0.1, 0.25), npy[uint16]("<f2", "False", "2,", 0x2e66, 0x3400)} {
		assert.Equal(t, [][]float64{{0.25}}, mustLoad(t, file, req).Values["x"])
	}
	req.Where = `code != "01"`
	assert.Equal(t, [][]float64{{0.25}}, mustLoad(t, table, req).Values["x"])
}

// workbook lays out two sheets as ECMA-376 describes, uncompressed and at the root of the archive.
// The second has the given rows. Styles 1 and 2 are dates, and 3 is a number with a unit.
func workbook(t *testing.T, rows string) string {
	parts := map[string]string{
		"_rels/.rels": `<Relationships><Relationship Id="a" Type="t/officeDocument" Target="book.xml"/></Relationships>`,
		"_rels/book.xml.rels": `<Relationships><Relationship Id="a" Type="t/worksheet" Target="/1.xml"/>
			<Relationship Id="b" Type="t/worksheet" Target="2.xml"/><Relationship Id="c" Type="t/styles" Target="styles.xml"/>
			<Relationship Id="d" Type="t/sharedStrings" Target="strings.xml"/></Relationships>`,
		"book.xml": `<workbook xmlns:r="r"><sheets><sheet name="Notes" r:id="a"/><sheet name="Data" r:id="b"/></sheets></workbook>`,
		"styles.xml": `<styleSheet><numFmts><numFmt numFmtId="164" formatCode="ddmmmyyyy"/><numFmt numFmtId="165" formatCode='[Red]0 "days"'/></numFmts>
			<cellXfs><xf numFmtId="0"/><xf numFmtId="14"/><xf numFmtId="164"/><xf numFmtId="165"/></cellXfs></styleSheet>`,
		"strings.xml": `<sst><si><t>A title</t></si><si><r><t>se</t></r><r><t>en</t></r></si><si><t>a</t></si><si><t>ok</t></si></sst>`,
		"1.xml":       `<worksheet><sheetData><row><c t="s"><v>0</v></c></row></sheetData></worksheet>`,
		"2.xml": `<worksheet><sheetData><row><c t="s"><v>0</v></c></row>
			<row r="3"><c r="B3" t="s"><v>1</v></c><c t="s"><v>2</v></c><c t="s"><v>3</v></c></row>` + rows + `</sheetData></worksheet>`,
	}
	var b strings.Builder
	w := zip.NewWriter(&b)
	for _, name := range slices.Sorted(maps.Keys(parts)) {
		part, err := w.CreateHeader(&zip.FileHeader{Name: name})
		require.NoError(t, err)
		_, err = part.Write([]byte(parts[name]))
		require.NoError(t, err)
	}
	require.NoError(t, w.Close())
	return b.String()
}

const sheetRows = `<row><c r="B4" s="1"><v>45292</v></c><c s="3"><v>1234.56789</v></c><c t="b"><v>1</v></c></row>
	<row><c r="B5" s="2"><v>45293</v></c><c t="inlineStr"><is><t>2.5</t></is></c><c t="b"><v>0</v></c></row>
	<row r="7"><c r="B7" t="d"><v>2024-01-03T00:00:00Z</v></c><c><f>-1/10^7</f><v>-1E-7</v></c><c t="b"><v>1</v></c></row>`

func TestWorkbook(t *testing.T) {
	file := workbook(t, sheetRows)
	set := mustLoad(t, file, vector)
	assert.Equal(t, [][]float64{{1234.56789, 2.5, -1e-7}}, set.Values["x"])
	assert.Equal(t, `d.csv sheet "Data" row 7`, set.Place(2))

	req := bind("a")
	req.Sheet, req.Where = "2", `ok && seen == "2024-01-03" || seen == "2024-01-02"`
	assert.Equal(t, [][]float64{{2.5, -1e-7}}, mustLoad(t, file, req).Values["x"])

	_, err := load(t, file, data.Request{Variables: vector.Variables, Sheet: "Dta"})
	assert.ErrorContains(t, err, `no sheet "Dta"; it has "Notes", "Data"`)

	req = vector
	req.DropMissing = true
	assert.Equal(t, 3, mustLoad(t, workbook(t, sheetRows+`<row><c r="C8" t="e"><v>#SPILL!</v></c></row>`), req).N)
	_, err = load(t, workbook(t, sheetRows+`<row><c r="C8"><f>C4*2</f><v/></c></row>`), req)
	assert.ErrorContains(t, err, `row 8, column a: "=formula" has no stored value`)
}

func TestADamagedWorkbookIsRefusedOrUnharmed(t *testing.T) {
	file := workbook(t, sheetRows)
	want := mustLoad(t, file, vector).Values
	for i := 4; i < len(file); i += 11 {
		damaged := []byte(file)
		damaged[i] ^= 1
		set, err := data.Load(t.Context(), []string{saveAs(t, fmt.Sprint(i), string(damaged))}, vector)
		if err == nil {
			assert.Equal(t, want, set.Values, "byte %d", i)
		}
	}
	for _, damaged := range []string{file[:len(file)/2], workbook(t, sheetRows+"<row>"), strings.Replace(file, "1234.5", "1234.6", 1)} {
		_, err := load(t, damaged, vector)
		assert.ErrorContains(t, err, "damaged")
	}
}

func TestRefusedArchives(t *testing.T) {
	for name, want := range map[string]string{"_rels/.rels": "more than the limit of 1 GiB", "a.npy": "not an .xlsx workbook"} {
		var b strings.Builder
		w := zip.NewWriter(&b)
		_, err := w.CreateRaw(&zip.FileHeader{Name: name, UncompressedSize64: 1 << 40})
		require.NoError(t, err)
		require.NoError(t, w.Close())
		_, err = load(t, b.String(), vector)
		assert.ErrorContains(t, err, want)
	}
}
