package main

import "time"

func init() {
	register("inspect/rocsparse", func(b *bench) {
		b.workload("inspect", func() {})
		library := b.tool("rocsparse")
		// LLVM has no listing to compare with: llvm-objdump extracts every image.
		for _, c := range []struct {
			title string
			args  command
		}{
			{"summarize librocsparse, 777 images in 1.3 GB", nil},
			{"list every image of librocsparse as JSON", command{"--json"}},
		} {
			b.compare(c.title, []contestant{{name: nameFatlink, command: command{b.fatlink, "inspect", library}.with(c.args...)}},
				timeUnder(50*time.Millisecond), ownMemoryUnder(30e6))
		}
		b.compare("prune librocsparse to one target of seven; the floor is cp of the result", []contestant{
			{name: nameFatlink, command: command{b.fatlink, "prune", "--keep=gfx1030", "-o", "pruned.so", library}, output: "pruned.so"},
			{name: nameFloor, command: command{b.tool("cp"), "pruned.so", "copy.so"}},
		}, ownMemoryUnder(30e6))
	})
}
