package data_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"msd/plugin"
	"msd/runtime/data"
	"msd/stdlib/formats"
)

// bound returns files with the given texts, and the request completed to bind z.
func bound(t *testing.T, z string, request data.Request, texts ...string) (paths []string, _ data.Request) {
	for k, text := range texts {
		paths = append(paths, filepath.Join(t.TempDir(), fmt.Sprint(k, ".csv")))
		require.NoError(t, os.WriteFile(paths[k], []byte(text), 0o644))
	}
	registry, err := plugin.NewRegistry(formats.Plugins()...)
	require.NoError(t, err)
	request.Variables, request.Bind, request.Formats = []data.Variable{{Name: "z"}}, map[string]string{"z": z}, plugin.All[data.Format](registry)
	return paths, request
}

const panel = "x,id,dose\n1.5,b,10\n2,a,9\n4,b,10\n8,a,100\n16,b,9\n64,a,10\n"

func TestFactorsAndLags(t *testing.T) {
	for _, c := range []struct {
		z       string
		request data.Request
		texts   []string
		want    [][]float64
		names   []string
	}{
		{"[factor(id), factor( DOSE )]", data.Request{}, []string{panel}, [][]float64{{1, 0, 1, 0, 1, 0}, {1, 0, 1, 0, 0, 1}, {0, 0, 0, 1, 0, 0}}, []string{"id=b", "dose=10", "dose=100"}},
		{"factor(dose)", data.Request{Where: "dose > 9"}, []string{panel}, [][]float64{{0, 0, 1, 0}}, []string{"dose=100"}},
		{"factor(n)", data.Request{}, []string{"n,x\n1,1.5\n3+,2\n2.0,3\n<1,5\n2,7\n"}, [][]float64{{0, 0, 1, 0, 1}, {0, 1, 0, 0, 0}, {0, 0, 0, 1, 0}}, []string{"n=2", "n=3+", "n=<1"}},
		{"factor(x > 4)", data.Request{}, []string{panel}, [][]float64{{0, 0, 0, 1, 1, 1}}, []string{"x > 4=true"}},
		{"factor(id)", data.Request{Levels: map[string][]string{"id": {"b", "c", "a"}}, Where: "x < 3"}, []string{panel}, [][]float64{{0, 0}, {0, 1}}, []string{"id=c", "id=a"}},
		{"[x, lag(x, 2), x / lag(2 * lag(x))]", data.Request{Where: "x > 1.5"}, []string{panel}, [][]float64{{8, 16, 64}, {2, 4, 8}, {2, 2, 4}}, []string{"x", "lag(x, 2)", "x / lag(2 * lag(x))"}},
		{"[x, lag(x)]", data.Request{Cluster: "id"}, []string{panel}, [][]float64{{4, 8, 16, 64}, {1.5, 2, 4, 8}}, nil},
		{"[x, lag(x)]", data.Request{Cluster: "id", Where: "id == 'a'"}, []string{panel}, [][]float64{{8, 64}, {2, 8}}, nil},
		{"[x, lag(x)]", data.Request{Where: "x != 4"}, []string{panel}, [][]float64{{2, 16, 64}, {1.5, 8, 16}}, nil},
		{"[x, lag(x)]", data.Request{}, []string{"x\n1.5\n2\n", "x\n4.5\n"}, [][]float64{{2, 4.5}, {1.5, 2}}, nil},
		{"[u, lag(x)]", data.Request{DropMissing: true}, []string{"x,u\n1.5,1.5\n2,NA\nNA,3\n4,4\n5,5\n"}, [][]float64{{3, 5}, {2, 4}}, nil},
		{"[lag(id) == 'a', factor(lag(id, 1))]", data.Request{Where: "x < 5"}, []string{panel}, [][]float64{{0, 1}, {1, 0}}, nil},
	} {
		paths, request := bound(t, c.z, c.request, c.texts...)
		set, err := data.Load(t.Context(), paths, request)
		require.NoError(t, err, c.z)
		assert.Equal(t, c.want, set.Values["z"], c.z)
		if c.names != nil {
			assert.Equal(t, c.names, set.Summary.Variables[0].Columns)
		}
		_, err = data.Scan(t.Context(), paths, request, func(chunk *data.Set) error {
			assert.Equal(t, c.want, chunk.Values["z"], c.z)
			return nil
		})
		assert.NoError(t, err)
	}
}

func TestClustersAndSamplingWeights(t *testing.T) {
	paths, request := bound(t, "x", data.Request{Cluster: "id", SamplingWeights: "w"},
		"x,id,w\n1.5,9007199254740992,0.5\n2,9007199254740993,1.5\n7,5,0\n3,9007199254740992.0,4\n")
	set, err := data.Load(t.Context(), paths, request)
	require.NoError(t, err)
	assert.Equal(t, []float64{0, 1, 0}, set.Clusters)
	assert.Equal(t, []float64{0.25, 0.75, 2}, set.Weights)
	assert.Equal(t, 2, set.Summary.Clusters)
	assert.InDelta(t, 36/18.5, set.Summary.EffectiveRows, 1e-12)
}

func TestDesignsThatAreRefused(t *testing.T) {
	for _, c := range []struct {
		z       string
		request data.Request
		want    string
	}{
		{"x * factor(id)", data.Request{}, "stands alone in a list"},
		{"factor(id) * factor(dose)", data.Request{}, "stands alone in a list"},
		{"factor(id)", data.Request{Where: "id == 'a'"}, "needs two levels"},
		{"factor(id)", data.Request{Levels: map[string][]string{"id": {"b", "c"}}}, `line 3: id is "a", a level that the fit never saw`},
		{"factor(id)", data.Request{Levels: map[string][]string{"id": {"b", "a", "b"}}}, "twice"},
		{"lag(x, -1)", data.Request{}, "a whole number of rows"},
		{"lag(x, dose)", data.Request{}, "a whole number of rows"},
		{"lag(x)", data.Request{Where: "id == 'a'"}, "interleaved"},
		{"log(lag(x) - 2)", data.Request{}, "with lag(x, 1) = 1.5"},
		{"x", data.Request{Where: "lag(x) > 1"}, "lag works only in Bind"},
		{"x", data.Request{Cluster: "site"}, "has no column site"},
		{"x", data.Request{SamplingWeights: "x - 2"}, "line 2: the weight is -0.5"},
		{"x", data.Request{SamplingWeights: "x", Weights: "dose"}, "cannot be joined"},
	} {
		paths, request := bound(t, c.z, c.request, panel)
		_, err := data.Load(t.Context(), paths, request)
		assert.ErrorContains(t, err, c.want)
	}
}
