#!/bin/sh
# Counts the rounds and bytes of fits in parts, which are the same on Dask. Usage: bench/parts.sh [MSDC]
set -eu
msdc=$(command -v "${1:-msdc}") parts=4 rows=250000
folder=$(mktemp -d)
trap 'rm -r "$folder"' EXIT

cat > "$folder/student.msd" <<'END'
data x: real
param mu: real
param sigma: positive
logp = -3 * log(1 + ((x - mu) / sigma)^2 / 5)
END
cat > "$folder/gaussian.msd" <<'END'
data x: real[10]
param K: symmetric[10]
param eta: real[10]
logp = dot(eta, x) - dot(x, K @ x) / 2
END

# measure MODEL COLUMNS fits logistic draws.
measure() {
	job=$folder/$1
	for k in $(seq $parts); do
		awk -v seed="$k" -v rows=$rows -v columns="$2" 'BEGIN {
			srand(seed)
			for (i = 1; i <= rows * columns; i++) {
				u = (rand() + 1e-9) / (1 + 2e-9)
				printf "%.12f%s", log(u / (1 - u)), i % columns ? "," : "\n"
			}
		}' > "$job-$k.csv"
	done
	"$msdc" fit "$job.msd" "$job"-*.csv --method sm --parts "$job" 2> /dev/null
	status=4
	while [ $status = 4 ]; do
		for k in $(seq $parts); do "$msdc" sum "$job" "$k"; done
		"$msdc" merge "$job" > /dev/null 2>&1 && status=0 || status=$?
	done
	echo "$1, exit status $status"
	for round in $(seq "$(find "$job" -name '*.request' | wc -l)"); do
		echo "  round $round: request $(wc -c < "$job/round-$round.request") bytes, answers $(cat "$job/round-$round".*.sums | wc -c) bytes from $parts parts"
	done
}

measure student 1
measure gaussian 10
