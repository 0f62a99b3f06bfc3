package main

import (
	"bytes"
	"fmt"
	"strings"
)

func init() { register("arm/5000-objects", fiveThousandObjects) }

const armObjects = 5000

// generateArmObjects compiles one source, and stamps its number into
// each copy's symbol names. Each object calls the next.
func generateArmObjects(b *bench) {
	const machine, own, next = "aarch64", "OWNNUM", "NEXTNO"
	var source strings.Builder
	source.WriteString("struct state { long count, sum; const char *name; };\n")
	for f := range 20 {
		fmt.Fprintf(&source, `long step%[1]d_%[3]s(struct state *, long);
struct state state%[1]d_%[2]s = {0, %[1]d, "step %[1]d of %[2]s"};
long step%[1]d_%[2]s(struct state *s, long n) {
  for (long i = 0; i < n; i++) s->sum += state%[1]d_%[2]s.sum * i + step%[1]d_%[3]s(s, i / 2);
  return ++s->count;
}
`, f, own, next)
	}
	b.write(machine+".c", source.String())
	b.run(b.tool("clang-22"), "--target=aarch64-linux-gnu", "-mbranch-protection=standard", "-O2", "-g", "-ffunction-sections", "-c", machine+".c")
	template := b.read(machine + ".o")
	var line bytes.Buffer
	for i := range armObjects {
		name := fmt.Sprintf("%s-%d.o", machine, i)
		b.write(name, strings.NewReplacer(own, fmt.Sprintf("%06d", i), next, fmt.Sprintf("%06d", (i+1)%armObjects)).Replace(template))
		fmt.Fprintln(&line, name)
	}
	b.write(machine+".rsp", line.String()+"-e step0_000000\n")
}

func fiveThousandObjects(b *bench) {
	b.workload("arm-5000-objects", func() { generateArmObjects(b) })
	lld := b.tool("ld.lld-22")
	args := []string{"-m", "aarch64linux", "@aarch64.rsp", "-o"}
	merged := func() error {
		if shown := b.run(b.tool("llvm-readelf-22"), "-A", "fatlink.out"); !strings.Contains(shown, "Tag_Feature_BTI: 1") {
			return fmt.Errorf("the output lacks the merged attributes:\n%s", shown)
		}
		return nil
	}
	b.compare("5,000 AArch64 objects of 20 functions with debug information, lld; attributes merged",
		[]contestant{
			{name: nameFatlink, command: command{b.hook + "/ld.fatlink"}.with(args...).with("fatlink.out"), env: []string{"FATLINK_LD=" + lld}, output: "fatlink.out", verify: merged},
			{name: nameFloor, command: command{lld}.with(args...).with("floor.out"), output: "floor.out"},
		},
		percentOverFloor(5))
}

// percentOverFloor allows that much more time than the floor takes.
func percentOverFloor(percent float64) target {
	return func(rs results) verdict {
		got := 100 * (ratio(rs[0].wall, rs.of(nameFloor).wall) - 1)
		return verdict{fmt.Sprintf("under %g%% over the floor", percent), fmt.Sprintf("%.1f%%", got), got < percent}
	}
}
