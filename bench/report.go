package main

import (
	"fmt"
	"io"
	"os"
	"runtime"
	"strings"
	"time"
)

func printMachine(w io.Writer) {
	model := runtime.GOARCH
	cpuinfo, _ := os.ReadFile("/proc/cpuinfo")
	for line := range strings.Lines(string(cpuinfo)) {
		if key, value, _ := strings.Cut(line, ":"); strings.TrimSpace(key) == "model name" {
			model = strings.TrimSpace(value)
		}
	}
	fmt.Fprintf(w, "%s, %d processors, %s. Times are medians, with a warm page cache.\n", model, runtime.NumCPU(), runtime.Version())
	fmt.Fprintln(w, `Peak memory is that of the largest process; "own" figures leave out child processes.`)
}

func (o outcome) print(w io.Writer) {
	fmt.Fprintf(w, "\n### %s: %s\n", o.name, o.title)
	printHeader(w, fmt.Sprintf("%d rounds", o.rounds), "Time", "Relative", "Own CPU", "Peak memory", "Own memory", "Output")
	for _, r := range o.results {
		printRow(w, r.name, formatTime(r.wall), formatRatio(ratio(r.wall, o.results[0].wall)),
			formatTime(r.ownCPU), formatBytes(r.peak), formatBytes(r.ownMemory), formatBytes(r.size))
	}
	if len(o.verdicts) > 0 {
		fmt.Fprintln(w)
	}
	for _, v := range o.verdicts {
		fmt.Fprintf(w, "- %s\n", v)
	}
}

func (v verdict) String() string {
	word := "MISSED"
	if v.met {
		word = "met"
	}
	return fmt.Sprintf("%s: **%s** (%s)", v.goal, word, v.measured)
}

func printSummary(w io.Writer, outcomes []outcome) {
	fmt.Fprintln(w, "\n## Summary")
	printHeader(w, "Benchmark", nameFatlink, nameLLVM, "Ratio", "Floor", "Targets")
	for _, o := range outcomes {
		ours, theirs := o.results[0].wall, o.results.of(nameLLVM).wall
		var verdicts []string
		for _, v := range o.verdicts {
			verdicts = append(verdicts, v.String())
		}
		printRow(w, o.name+": "+o.title, formatTime(ours), formatTime(theirs), formatRatio(ratio(theirs, ours)),
			formatTime(o.results.of(nameFloor).wall), strings.Join(verdicts, "; "))
	}
}

func printHeader(w io.Writer, titles ...string) {
	fmt.Fprintln(w)
	printRow(w, titles...)
	fmt.Fprintln(w, strings.Repeat("|---", len(titles))+"|")
}

func printRow(w io.Writer, cells ...string) {
	fmt.Fprintf(w, "| %s |\n", strings.Join(cells, " | "))
}

// The formats leave a cell empty where nothing was measured.

func formatTime(d time.Duration) string {
	switch {
	case d == 0:
		return ""
	case d < 100*time.Millisecond:
		return fmt.Sprintf("%.1f ms", d.Seconds()*1e3)
	case d < time.Second:
		return fmt.Sprintf("%.0f ms", d.Seconds()*1e3)
	}
	return fmt.Sprintf("%.2f s", d.Seconds())
}

func formatBytes(n int64) string {
	switch {
	case n == 0:
		return ""
	case n < 1e6:
		return fmt.Sprintf("%.1f kB", float64(n)/1e3)
	}
	return fmt.Sprintf("%.1f MB", float64(n)/1e6)
}

func formatRatio(r float64) string {
	if r == 0 {
		return ""
	}
	return fmt.Sprintf("%.2fx", r)
}
