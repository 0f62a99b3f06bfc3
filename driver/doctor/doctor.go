// Package doctor checks what fatlink depends on, and says how to mend each fault.
package doctor

import (
	"context"
	"fmt"
	"os"
	"strings"

	"fatlink/driver/cli"
	"fatlink/internal/diag"
	"fatlink/internal/version"
	"fatlink/plans"
)

type verdict int

const (
	fine verdict = iota
	note
	fault
)

// finding is one line of the report.
type finding struct {
	verdict verdict
	subject string
	text    string
	fix     string
}

type section struct {
	title    string
	findings []finding
}

// Check prints the report, and fails if it has a fault. command is one compiler
// with its options; empty for all on PATH. cache is nil if there is none.
func Check(ctx context.Context, env *cli.Env, command []string, cache *plans.Cache) error {
	self, _ := os.Executable()
	fmt.Fprintf(env.Stdout, "fatlink %s at %s\n", version.String(), self)

	faults := 0
	for _, s := range append(compilerSections(ctx, env, command),
		section{"Linkers", linkers(ctx)},
		section{"GPU runtimes and tools", gpuParts(env)},
		section{"Cache and settings", append(cacheState(env, cache), settings(ctx, env)...)},
	) {
		faults += s.print(env)
	}
	if faults > 0 {
		return diag.Errorf("", "faults found: %d", faults)
	}
	fmt.Fprintln(env.Stdout, "\nNo faults.")
	return ctx.Err()
}

func (s section) print(env *cli.Env) (faults int) {
	labels := [...]string{
		fine:  env.Paint(env.Stdout, cli.Green, "ok   "),
		note:  env.Paint(env.Stdout, cli.Yellow, "note "),
		fault: env.Paint(env.Stdout, cli.Red, "fault"),
	}
	const subjectWidth = 16
	fmt.Fprintf(env.Stdout, "\n%s\n", env.Paint(env.Stdout, cli.Bold, s.title))
	for _, f := range s.findings {
		fmt.Fprintf(env.Stdout, "  %s %-*s %s\n", labels[f.verdict], subjectWidth, f.subject, f.text)
		if f.fix != "" {
			fmt.Fprintf(env.Stdout, "        %*s fix: %s\n", subjectWidth, "", f.fix)
		}
		if f.verdict == fault {
			faults++
		}
	}
	return faults
}

func firstLine(text string) string {
	line, _, _ := strings.Cut(text, "\n")
	return line
}
