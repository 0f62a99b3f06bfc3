// Package bytesize reads and writes sizes as people do: 512M, 1.5 GiB.
package bytesize

import (
	"fmt"
	"math"
	"strconv"
	"strings"
)

const prefixes = "KMGTP"

// Format gives a size in binary units, to one decimal.
func Format(bytes int64) string {
	if bytes < 1024 {
		return fmt.Sprintf("%d B", bytes)
	}
	value, unit := float64(bytes)/1024, 0
	for ; value >= 1023.95 && unit < len(prefixes)-1; unit++ {
		value /= 1024
	}
	return fmt.Sprintf("%.1f %ciB", value, prefixes[unit])
}

// Parse reads a positive size. G, GB and GiB all mean 2^30 bytes, in either case.
func Parse(text string) (bytes int64, ok bool) {
	text = strings.ToUpper(strings.TrimSpace(text))
	unit := strings.TrimLeft(text, "0123456789.")
	value, err := strconv.ParseFloat(strings.TrimSuffix(text, unit), 64)
	if unit = strings.TrimSpace(unit); unit != "" && unit != "B" {
		power := strings.IndexByte(prefixes, unit[0])
		if rest := unit[1:]; power < 0 || rest != "" && rest != "B" && rest != "IB" {
			return 0, false
		}
		value = math.Ldexp(value, 10*(power+1))
	}
	if err != nil || value < 1 || value >= math.MaxInt64 {
		return 0, false
	}
	return int64(value), true
}
