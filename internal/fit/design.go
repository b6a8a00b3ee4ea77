package fit

import (
	"cmp"
	"strconv"
	"strings"

	"msd/diag"
	"msd/runtime/objective"
)

var (
	lagsOption    = diag.Option("lags")
	clusterOption = diag.Option("cluster")
)

// lags reads Options.Lags.
func (o Options) lags() (int, error) {
	if strings.EqualFold(o.Lags, "auto") {
		return objective.AutoLags, nil
	}
	lags, err := strconv.Atoi(cmp.Or(o.Lags, "0"))
	if err != nil || lags < 0 {
		return 0, diag.Errorf("%v must be auto or a whole number of rows, not %q", lagsOption, o.Lags)
	}
	return lags, nil
}

// checkDesign refuses clusters or lags that the rows cannot have.
func (in Input) checkDesign() error {
	switch {
	case in.Summary.Clusters == 1:
		return diag.Errorf("%v puts all the rows in one cluster, which shows nothing of how clusters vary: for one series, use %v", clusterOption, diag.Set("lags", "auto"))
	case in.Lags == 0:
	case in.Sample.Clusters() != nil:
		return diag.Errorf("%v already allows for any dependence within a cluster: leave out %v", clusterOption, lagsOption)
	case in.Sample.Frequencies() != nil:
		return diag.Errorf("%v needs the rows in their order, and those that %v counts have none: write the repeats out as rows", lagsOption, diag.Option("weights"))
	case float64(max(1, in.Lags)) >= in.Sample.Total():
		return diag.Errorf("%v needs more rows than lags, and there are %g: give fewer lags or more rows", lagsOption, in.Sample.Total())
	}
	return nil
}
