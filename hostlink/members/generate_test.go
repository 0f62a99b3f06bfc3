package members_test

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"fatlink/hostlink/linker"
	"fatlink/internal/ar"
	"fatlink/internal/elfobj"
	"fatlink/internal/span"
	"fatlink/internal/testenv"
)

// randomLink writes the files of one link, in which a handful of symbols are
// defined and needed in every way. Each object defines a mark of its own, by
// which the linker's output shows what it took, with no help from its reports.
type randomLink struct {
	t      *testing.T
	random *rand.Rand
	ld     *linker.Linker
	dir    string
	marks  int
	story  strings.Builder // for a failure's message
}

const symbolCount = 9

func (g *randomLink) chance(percent int) bool { return g.random.IntN(100) < percent }

func (g *randomLink) symbol() string { return fmt.Sprint("s", g.random.IntN(symbolCount)) }

// object returns an object's bytes and the symbols that it defines.
func (g *randomLink) object(name string, forShared bool) ([]byte, []string) {
	b := elfobj.NewBuilder(elfobj.Header{Class: elf.ELFCLASS64, Order: binary.LittleEndian, Machine: elf.EM_X86_64})
	b.AddSection(elfobj.NewSection{Name: ".note.GNU-stack", Type: elf.SHT_PROGBITS, Align: 1})
	data := b.AddSection(elfobj.NewSection{
		Name: ".data", Type: elf.SHT_PROGBITS, Flags: elf.SHF_ALLOC | elf.SHF_WRITE, Align: 8, Contents: span.Of(make([]byte, 8)),
	})
	g.marks++
	defined := []string{fmt.Sprint("mark", g.marks)}
	if forShared {
		defined[0] = "shared-" + defined[0]
	}
	b.AddSymbol(elfobj.Symbol{Name: defined[0], Info: elf.ST_INFO(elf.STB_GLOBAL, elf.STT_OBJECT), Section: data, Size: 8})
	fmt.Fprintf(&g.story, "%s: %s", name, defined[0])

	for _, number := range g.random.Perm(symbolCount)[:1+g.random.IntN(4)] {
		s := elfobj.Symbol{Name: fmt.Sprint("s", number)}
		bind, kind, what := elf.STB_GLOBAL, elf.STT_NOTYPE, "needs"
		if g.chance(25) {
			bind = elf.STB_WEAK
		}
		switch {
		case number == 0 && !forShared && g.chance(40):
			s.Special, s.Value, s.Size, bind, kind, what = elf.SHN_COMMON, 8, 8, elf.STB_GLOBAL, elf.STT_OBJECT, "common"
		case number == 0 && forShared: // how a COMMON symbol meets a shared one is left to the check
			continue
		case g.chance(50):
			s.Section, s.Size, kind, what = data, 8, elf.STT_OBJECT, "defines"
		}
		if what != "needs" {
			defined = append(defined, s.Name)
		}
		s.Info = elf.ST_INFO(bind, kind)
		b.AddSymbol(s)
		fmt.Fprintf(&g.story, ", %s %s", what, s.Name)
		if bind == elf.STB_WEAK {
			g.story.WriteString(" weakly")
		}
	}
	g.story.WriteByte('\n')
	var object bytes.Buffer
	if _, err := b.WriteTo(&object); err != nil {
		g.t.Fatal(err)
	}
	return object.Bytes(), defined
}

func (g *randomLink) write(name string, data []byte) string {
	path := filepath.Join(g.dir, name)
	if err := os.WriteFile(path, data, 0o600); err != nil {
		g.t.Fatal(err)
	}
	return path
}

func (g *randomLink) plain(name string) string {
	object, _ := g.object(name, false)
	return g.write(name, object)
}

func (g *randomLink) archive(name string) string {
	if g.chance(15) {
		path := filepath.Join(g.dir, name)
		testenv.Run(g.t, g.dir, "ar", "rcsT", name, filepath.Base(g.plain(name+"0.o")), filepath.Base(g.plain(name+"1.o")))
		return path
	}
	var members []ar.NewMember
	for i := range 3 {
		member := fmt.Sprintf("m%d.o", g.random.IntN(i+1)) // so that names repeat
		object, defined := g.object(name+"("+member+")", false)
		members = append(members, ar.NewMember{Name: member, Data: span.Of(object), Symbols: defined, Object: true})
	}
	var archive bytes.Buffer
	if err := ar.Write(&archive, members); err != nil {
		g.t.Fatal(err)
	}
	return g.write(name, archive.Bytes())
}

func (g *randomLink) shared(name string) string {
	object, _ := g.object(name, true)
	path := filepath.Join(g.dir, name)
	testenv.Run(g.t, g.dir, "ld.gold", "-shared", "-o", path, g.write(name+".o", object))
	return path
}

// line returns the link's inputs and options.
func (g *randomLink) line() []string {
	var inputs [][]string
	for i := range 3 {
		inputs = append(inputs, []string{g.plain(fmt.Sprintf("p%d.o", i))}, []string{g.archive(fmt.Sprintf("lib%d.a", i))})
	}
	if g.chance(20) {
		inputs = append(inputs, inputs[1]) // an archive named twice
	} else if g.chance(15) {
		inputs[1] = []string{"--whole-archive", inputs[1][0], "--no-whole-archive"}
	}
	if g.chance(40) {
		inputs = append(inputs, []string{g.shared("libs.so")})
	}
	if g.chance(40) {
		inputs = append(inputs, []string{"--push-state", "--as-needed", g.shared("libn.so"), "--pop-state"})
	}
	if g.chance(20) {
		inputs = append(inputs, []string{"-u", g.symbol()})
	}
	lazyObjects := g.ld.Flavor != linker.GNU && g.ld.Flavor != linker.Gold && g.chance(20)
	if lazyObjects {
		inputs = append(inputs, []string{"--start-lib", g.plain("l0.o"), g.plain("l1.o"), "--end-lib"})
	}
	g.random.Shuffle(len(inputs), func(i, j int) { inputs[i], inputs[j] = inputs[j], inputs[i] })
	if !lazyObjects && g.chance(40) {
		start := g.random.IntN(len(inputs) - 1)
		end := start + 2 + g.random.IntN(len(inputs)-start-1)
		inputs = slices.Insert(slices.Insert(inputs, end, []string{"--end-group"}), start, []string{"--start-group"})
	}
	return slices.Concat(inputs...)
}
