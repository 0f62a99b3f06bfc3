package members_test

import (
	"context"
	"debug/elf"
	"flag"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"fatlink/hostlink/ldline"
	"fatlink/hostlink/linker"
	"fatlink/hostlink/members"
	"fatlink/hostlink/resolve"
	"fatlink/internal/facts"
	"fatlink/internal/linkset"
	"fatlink/internal/testenv"
	"fatlink/plans"
)

var links = flag.Uint64("links", 40, "random links for each linker")

// Both routes, and the check of the linker's report, must name exactly the
// objects whose marks are in the real linker's output.
func TestRoutesAgreeWithLinkers(t *testing.T) {
	for _, name := range []string{"ld.bfd", "binutils-2.46", "ld.gold", "ld.lld-19", "ld.lld-22", "mold", "mold-2"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			path := testenv.Tool(t, name)
			if name == "binutils-2.46" {
				path = filepath.Join(path, "ld")
			}
			ld, err := linker.Identify(t.Context(), path, facts.Store{Dir: t.TempDir()})
			if err != nil || ld.Flavor == linker.Unknown {
				t.Fatalf("%s was not identified: %v", path, err)
			}
			compareRoutes(t, ld, 126) // two members of one name define the symbol that takes one of them
			for seed := range *links {
				compareRoutes(t, ld, seed)
			}
		})
	}
}

func compareRoutes(t *testing.T, ld *linker.Linker, seed uint64) {
	g := &randomLink{t: t, random: rand.New(rand.NewPCG(seed, 0)), ld: ld, dir: t.TempDir()}
	output, reportPath := filepath.Join(g.dir, "out"), filepath.Join(g.dir, "report")
	args := append([]string{
		"-m", "elf_x86_64", "-o", output, "--allow-multiple-definition", "--unresolved-symbols=ignore-all",
		"--" + members.ReportOption(ld) + "=" + reportPath,
	}, g.line()...)
	if text, err := exec.CommandContext(t.Context(), ld.Path, args...).CombinedOutput(); err != nil {
		t.Fatalf("seed %d: %v\n%s", seed, err, text)
	}
	want := marksInOutput(t, output)

	link := &members.Link{Linker: ld, Line: ldline.Parse(t.Context(), ld, args)}
	link.Resolved = must(resolve.Inputs(t.Context(), ld, link.Line, facts.Store{}))
	defer link.Resolved.Close()
	predicted := must(link.Predict(t.Context()))
	checked := must(link.Check(t.Context(), string(must(os.ReadFile(reportPath))), predicted))

	var asked *linkset.Set
	keep := func(_ context.Context, _ *plans.Job, set *linkset.Set) error { asked = set; return nil }
	runner := plans.Runner{Stderr: t.Output()}
	must(runner.Run(t.Context(), link.PlanPartialLink(t.TempDir(), keep)...))

	for route, set := range map[string]*linkset.Set{"prediction": predicted, "report": checked, "partial link": asked} {
		if got := marksInSet(set); !slices.Equal(got, want) {
			t.Errorf("seed %d: the %s gives %v, but the linker took %v\n%s%s",
				seed, route, got, want, &g.story, strings.ReplaceAll(strings.Join(args[7:], " "), g.dir+"/", ""))
		}
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func marksInOutput(t *testing.T, path string) []string {
	t.Helper()
	file := must(elf.Open(path))
	defer file.Close()
	var marks []string
	for _, s := range must(file.Symbols()) {
		if strings.HasPrefix(s.Name, "mark") && s.Section != elf.SHN_UNDEF {
			marks = append(marks, s.Name)
		}
	}
	slices.Sort(marks)
	return marks
}

func marksInSet(set *linkset.Set) []string {
	var marks []string
	for _, taken := range set.Taken {
		marks = append(marks, must(taken.Symbols())[0].Name)
	}
	slices.Sort(marks)
	return marks
}
