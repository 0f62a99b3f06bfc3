package containers

import (
	"bytes"
	"compress/zlib"
	"context"
	"encoding/binary"
	"fmt"
	"strings"
	"testing"

	"fatlink/bundler"
	"fatlink/bundler/inventory"
	"fatlink/driver/cli"
	"fatlink/internal/ar"
	"fatlink/internal/span"
)

func (l *lab) archive(name, member string, copies int) {
	members := make([]ar.NewMember, copies)
	for i := range members {
		members[i] = ar.NewMember{Name: fmt.Sprint(i, ".o"), Data: span.Of([]byte(member))}
	}
	var stored strings.Builder
	if err := ar.Write(&stored, members); err != nil {
		l.Fatal(err)
	}
	l.write(name, stored.String())
}

func unbundleAll(ctx context.Context, env *cli.Env, files []string) error {
	return (&UnbundleCmd{Files: files, Output: "parts"}).Run(ctx, env)
}

func TestManySmallBombsAreOneLargeOne(t *testing.T) {
	l := newLab(t)
	const target = "-targets=" + hipID + "gfx90a"
	l.write("zeros", string(make([]byte, 4<<20)))
	table := make([]bundler.Entry, 1000)
	for i := range table {
		table[i].ID = hipID + strings.Repeat("x", 4000)
	}
	var tables strings.Builder
	if err := bundler.WriteBundle(&tables, table, bundler.WriteOptions{Compression: bundler.NewCompression(0)}); err != nil {
		t.Fatal(err)
	}
	payload := l.ours(Bundler, "-type=bc", "-compress", "-input=zeros", "-output=-", target)
	for limit, bombs := range map[string][]string{
		"limit of 10000 to 1": {payload},
		"limit of 1000 to 1":  {tables.String(), l.ours(Bundler, "-type=s", "-compress", "-input=zeros", "-output=-", target)},
	} {
		for _, bomb := range bombs {
			l.write("joined", strings.Repeat(bomb, 200))
			l.refuses(limit, Bundler, "-unbundle", "-type=oo", "-input=joined", "-output=x", target)
			if _, err := inventory.Scan(bundler.FromBytes("joined", []byte(l.read("joined")))); err == nil {
				t.Errorf("the inventory passed the %s", limit)
			}
			l.archive("lib.a", bomb, 200)
			l.refuses(limit, Bundler, "-list", "-type=a", "-input=lib.a")
			l.refuses(limit, unbundleAll, "lib.a")
		}
	}
	l.archive("lib.a", payload, 20)
	l.refuses("limit of 1000 to 1", Bundler, "-unbundle", "-type=a", "-input=lib.a", "-output=x", target)
}

// Version 1 records no total size, so a zlib stream's end is found by inflating it.
func TestAStreamThatHoldsNoBundleIsNotFollowedToItsEnd(t *testing.T) {
	l := newLab(t)
	stored := bytes.NewBuffer(binary.LittleEndian.AppendUint32([]byte("CCOB\x01\x00\x00\x00"), 1<<31))
	stored.WriteString("the hash")
	endless := zlib.NewWriter(stored)
	if _, err := endless.Write(make([]byte, 1<<20)); err != nil || endless.Flush() != nil {
		t.Fatal(err)
	}
	l.write("z", stored.String())
	l.refuses("holds no bundle", Bundler, "-list", "-type=o", "-input=z")
}

func TestATextBundleCutInAMarkerLine(t *testing.T) {
	l := newLab(t)
	l.write("in", "text\n")
	whole := l.ours(Bundler, "-type=s", "-inputs=in,in", "-output=-", "-targets="+hostID+","+hipID+"gfx90a")
	second := strings.LastIndex(whole, "# __CLANG_OFFLOAD_BUNDLE____START__")
	for _, size := range []int{10, second - 10, second + 6, second + 35, second + 40, len(whole) - 2} {
		l.write("cut.s", whole[:size])
		l.refuses("damaged at offset", Bundler, "-list", "-type=s", "-input=cut.s")
		l.refuses("damaged at offset", unbundleAll, "cut.s")
	}
	l.write("trimmed.s", strings.TrimSpace(whole))
	l.equal("without its outer line breaks", l.ours(Bundler, "-list", "-type=s", "-input=trimmed.s"), hostID+"-\n"+hipID+"gfx90a\n")
}
