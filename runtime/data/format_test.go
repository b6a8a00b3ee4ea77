package data_test

import (
	"encoding/binary"
	"errors"
	"io"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"msd/runtime/data"
	"msd/runtime/data/table"
)

// stereo is a third party's format: four bytes of magic, then rows of two 16-bit integers.
var stereo = data.Format{
	Name:      "stereo",
	Doc:       "Pairs of 16-bit samples.",
	Recognise: table.StartsWith("LR16"),
	Expansion: 4,
	Open: func(t *table.Table, in *table.File, _ table.Options) error {
		const headerBytes, rowBytes = 4, 4
		file, err := in.Whole()
		if err != nil {
			return err
		}
		if file.Size()%rowBytes != 0 {
			return t.Damaged("stereo", errors.New("it ends within a row"))
		}
		t.Named = true
		t.Columns = []table.Column{{Name: "left"}, {Name: "right"}}
		t.SetRows(int(file.Size()-headerBytes)/rowBytes, rowBytes, func(b *table.Block, wants []table.Want) error {
			rows := make([][2]int16, b.N)
			part := io.NewSectionReader(file, int64(headerBytes+(b.First-1)*rowBytes), int64(b.N*rowBytes))
			if err := binary.Read(part, binary.LittleEndian, rows); err != nil {
				return t.ReadError(err)
			}
			for k, want := range wants {
				for i, row := range rows {
					b.Numbers[k][i] = float64(row[want.Column])
				}
			}
			return nil
		})
		return nil
	},
}

const stereoFile = "LR16\x01\x00\x02\x00\x03\x00\xff\xff\x05\x00\x00\x01"

func with(format data.Format) data.Request {
	req := vector
	req.Formats = append(slices.Clone(builtIn), format)
	return req
}

func TestAThirdPartyFormatGetsGzipFormulasAndPlaces(t *testing.T) {
	req := with(stereo)
	req.Where = "left > 1"
	for _, content := range []string{stereoFile, gzipped(stereoFile)} {
		set, err := data.Load(t.Context(), []string{save(t, content)}, req)
		require.NoError(t, err)
		assert.Equal(t, [][]float64{{3, 5}, {-1, 256}}, set.Values["x"])
		assert.Equal(t, "d.csv row 3", set.Place(1))
	}
	_, err := data.Load(t.Context(), []string{save(t, stereoFile+"\x00")}, req)
	assert.ErrorContains(t, err, "not a valid stereo file")
	_, err = data.Load(t.Context(), []string{save(t, "ARROW1")}, req)
	assert.ErrorContains(t, err, "save the data as csv, xlsx, parquet, npy or stereo")
}

func TestALaterFormatTakesFilesThatWouldBeRefused(t *testing.T) {
	for _, magic := range []string{"PK\x03\x04", "\x89HDF"} {
		format := stereo
		format.Recognise = table.StartsWith(magic)
		set, err := data.Load(t.Context(), []string{save(t, magic+stereoFile[4:])}, with(format))
		require.NoError(t, err)
		assert.Equal(t, []float64{1, 3, 5}, set.Values["x"][0])
	}
}

func TestAFormatsPanicIsAnError(t *testing.T) {
	for name, open := range map[string]func(*table.Table){
		"opening":  func(*table.Table) { panic("oops") },
		"starting": func(t *table.Table) { t.Read = func([]table.Want) table.Next { panic("oops") } },
		"claiming": func(t *table.Table) {
			t.Read = func([]table.Want) table.Next {
				return func(*table.Block) (func() error, error) { panic("oops") }
			}
		},
		"decoding": func(t *table.Table) { t.SetRows(1, 8, func(*table.Block, []table.Want) error { panic("oops") }) },
	} {
		format := stereo
		format.Open = func(t *table.Table, _ *table.File, _ table.Options) error {
			t.Columns = table.UnnamedColumns(1)
			open(t)
			return nil
		}
		_, err := data.Load(t.Context(), []string{save(t, stereoFile)}, with(format))
		assert.ErrorContains(t, err, "failed unexpectedly: oops", name)
	}
}

func TestSizeGoesByContent(t *testing.T) {
	t.Chdir(t.TempDir())
	packed := gzipped("1\n2\n")
	for content, want := range map[string]int{"1\n2\n": 4, packed: 4 * len(packed), stereoFile: 4 * len(stereoFile)} {
		path := saveAs(t, "d.parquet", content)
		assert.EqualValues(t, 2*want, data.Size([]string{path, "-", "absent", path}, with(stereo)))
	}
}

func TestRequestsAreEqualWhateverTheirFunctions(t *testing.T) {
	filtered := with(stereo)
	filtered.Where = "left > 1"
	assert.True(t, with(stereo).Equal(with(stereo)))
	assert.False(t, with(stereo).Equal(vector))
	assert.False(t, with(stereo).Equal(filtered))
}
