package driver

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"fatlink/bundler"
	"fatlink/driver/cli"
	"fatlink/driver/containers"
	"fatlink/driver/takeover"
	"fatlink/internal/scratch"
	"fatlink/internal/tempdir"
	"fatlink/plans"
)

// compile runs clang's jobs for the sources on the line.
func compile(ctx context.Context, env *cli.Env, jobs [][]string, verbose bool) error {
	for _, job := range jobs {
		if verbose {
			fmt.Fprintln(env.Stderr, plans.Quote(job))
		}
		var err error
		if toolOf(filepath.Base(job[0])) == bundlerName {
			err = containers.Bundler(ctx, env, job[1:])
		} else {
			err = runTool(ctx, env, job[0], job)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// withFatObjects joins the pieces of each compiled source, as clang -c would
// have, and puts the result on the linker's line.
func withFatObjects(args []string, own *takeover.Link, temp *tempdir.Dir) ([]string, error) {
	fat := map[string]string{}
	for i, unit := range own.Units {
		if len(unit.Devices) == 0 {
			continue
		}
		folder, err := temp.Sub(fmt.Sprint("source-", i))
		if err != nil {
			return nil, err
		}
		fat[unit.Host] = filepath.Join(folder, filepath.Base(unit.Source)+".o")
		if err := writeUnit(fat[unit.Host], unit); err != nil {
			return nil, err
		}
	}
	for i, arg := range args {
		args[i] = cmp.Or(fat[arg], arg)
	}
	return args, nil
}

func writeUnit(path string, unit *takeover.Unit) error {
	files := maps.Clone(unit.Devices)
	files[unit.HostID] = unit.Host
	var entries []bundler.Entry
	isBitcode := false
	for id, file := range files {
		data, err := bundler.Open(file)
		if err != nil {
			return err
		}
		defer data.Close()
		if id == unit.HostID {
			format, _ := bundler.FormatOf(data, id.Target)
			isBitcode = format == bundler.Bitcode
		}
		entries = append(entries, bundler.Entry{ID: id.String(), Data: data})
	}
	slices.SortFunc(entries, func(a, b bundler.Entry) int { return strings.Compare(a.ID, b.ID) })
	return scratch.Write(path, func(w io.Writer) error {
		if isBitcode { // as under -flto
			return bundler.WriteBundle(w, entries, bundler.WriteOptions{})
		}
		return bundler.WriteFatObject(w, entries)
	})
}
