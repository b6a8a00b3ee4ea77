package data_test

import (
	"archive/zip"
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/parquet-go/parquet-go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/xuri/excelize/v2"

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
		npy("<f8", "False", "1, 1, 1", 1.):                  "3 dimensions",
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

func TestWorkbook(t *testing.T) {
	book := excelize.NewFile()
	require.NoError(t, book.SetCellStr("Sheet1", "A1", "Read me"))
	_, err := book.NewSheet("Data")
	require.NoError(t, err)
	day := func(d int) time.Time { return time.Date(2024, 1, d, 0, 0, 0, 0, time.UTC) }
	for cell, row := range map[string][]any{
		"A1": {"A title"},
		"B3": {"seen", "a", "b", "ok"},
		"B4": {day(1), 1234.56789, 0.125, true},
		"B5": {day(2), "2.5", 0.5, false},
		"B7": {day(3), -1e-7, 0.75, true},
	} {
		require.NoError(t, book.SetSheetRow("Data", cell, &row))
	}
	percent, err := book.NewStyle(&excelize.Style{NumFmt: 9})
	require.NoError(t, err)
	require.NoError(t, book.SetCellStyle("Data", "C4", "D7", percent))
	file, err := book.WriteToBuffer()
	require.NoError(t, err)

	set := mustLoad(t, file.String(), vector)
	assert.Equal(t, [][]float64{{1234.56789, 2.5, -1e-7}, {0.125, 0.5, 0.75}}, set.Values["x"])
	assert.Equal(t, `d.csv sheet "Data" row 7`, set.Place(2))

	req := bind("b")
	req.Sheet, req.Where = "2", `ok && seen > "2024-01-01"`
	assert.Equal(t, [][]float64{{0.75}}, mustLoad(t, file.String(), req).Values["x"])

	_, err = load(t, file.String(), data.Request{Variables: vector.Variables, Sheet: "Dta"})
	assert.ErrorContains(t, err, `no sheet "Dta"; it has "Sheet1", "Data"`)
	_, err = load(t, file.String()[:file.Len()/2], vector)
	assert.ErrorContains(t, err, "cut short or is not a valid .xlsx file")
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
