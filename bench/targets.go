package main

import (
	"fmt"
	"time"
)

// target judges the first contestant of a comparison.
type target func(results) verdict

type verdict struct {
	goal, measured string
	met            bool
}

// fasterThan asks for factor times the rival's speed.
func fasterThan(rival string, factor float64) target {
	return func(rs results) verdict {
		got := ratio(rs.of(rival).wall, rs[0].wall)
		return verdict{fmt.Sprintf("%gx the speed of %s", factor, rival), formatRatio(got), got >= factor}
	}
}

// overFloor allows margin more time than the floor takes.
func overFloor(margin time.Duration) target {
	return func(rs results) verdict {
		got := rs[0].wall - rs.of(nameFloor).wall
		return verdict{fmt.Sprintf("at most %s over the floor", formatTime(margin)), formatTime(got), got <= margin}
	}
}

// timeUnder is a limit on wall time.
func timeUnder(limit time.Duration) target {
	return func(rs results) verdict {
		return verdict{"under " + formatTime(limit), formatTime(rs[0].wall), rs[0].wall < limit}
	}
}

// ownMemoryUnder is a limit on memory that leaves out the linkers that fatlink runs.
func ownMemoryUnder(limit int64) target {
	return func(rs results) verdict {
		return verdict{"own memory under " + formatBytes(limit), formatBytes(rs[0].ownMemory), rs[0].ownMemory < limit}
	}
}

// sizeWithin allows an output of factor times the size of the rival's.
func sizeWithin(rival string, factor float64) target {
	return func(rs results) verdict {
		got := ratio(rs[0].size, rs.of(rival).size)
		return verdict{fmt.Sprintf("output at most %gx that of %s", factor, rival), fmt.Sprintf("%.3fx", got), got <= factor}
	}
}

func ratio[T ~int64](a, b T) float64 { return float64(a) / float64(b) }
