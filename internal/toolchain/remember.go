package toolchain

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"fatlink/internal/diag"
	"fatlink/internal/facts"
)

// RememberedJobs is Jobs for a question that many links ask. The answer stands
// until the environment, a tool, a configuration file, or a file or folder that
// clang found by itself changes. Name inputs and outputs by fixed placeholders:
// /dev/null is one that exists.
func (c *Clang) RememberedJobs(ctx context.Context, args []string) ([][]string, error) {
	return remember(c.facts, "clang-jobs", c.Path, args, func() ([][]string, []string, error) {
		listing, err := c.list(ctx, args)
		watched := append([]string{c.Dir}, listing.Configs...)
		for _, job := range listing.Jobs {
			for _, word := range job {
				if path := pathIn(word); filepath.IsAbs(path) && exists(path) && !slices.Contains(args, word) {
					watched = append(watched, path)
				}
			}
		}
		return listing.Jobs, watched, err
	})
}

// ProgramPath asks a compiler driver which program it would run for name.
// argv starts with the name that the driver was called by, which may hold a target.
func ProgramPath(ctx context.Context, store facts.Store, driver string, argv []string, name string) (string, error) {
	argv = append(slices.Clip(argv), "-print-prog-name="+name)
	answer, err := remember(store, "program", driver, argv, func() ([][]string, []string, error) {
		cmd := exec.CommandContext(ctx, driver)
		cmd.Args = argv
		text, err := cmd.Output()
		if err != nil {
			return nil, nil, diag.File(driver, "ask where "+name+" is", err)
		}
		path := strings.TrimSpace(string(text))
		return [][]string{{path}}, append(pathsIn(argv[1:]), path), nil
	})
	if err != nil {
		return "", err
	}
	return answer[0][0], nil
}

// remember keeps an answer of a compiler together with the stamps of the files
// that it depends on, which are known only once the compiler has answered.
func remember(store facts.Store, kind, compiler string, args []string,
	ask func() (answer [][]string, watched []string, err error),
) ([][]string, error) {
	key := questionKey(compiler, args)
	if fact, ok := store.Get(kind, key); ok {
		if rows := decodeRows(string(fact)); len(rows) >= 2 && slices.Equal(facts.Stamps(rows[0]), rows[1]) {
			return rows[2:], nil
		}
	}
	answer, watched, err := ask()
	if err != nil {
		return nil, err
	}
	// A folder's stamp changes when a tool or configuration file appears in it.
	watched = append(watched, filepath.Dir(compiler))
	watched = append(watched, filepath.SplitList(os.Getenv("COMPILER_PATH"))...)
	watched = append(watched, filepath.SplitList(os.Getenv("PATH"))...)
	slices.Sort(watched)
	watched = slices.Compact(watched)
	store.Put(kind, key, encodeRows(append([][]string{watched, facts.Stamps(watched)}, answer...)))
	return answer, nil
}

func questionKey(compiler string, args []string) []string {
	key := append([]string{compiler, facts.Stamp(compiler)}, args...)
	for _, name := range []string{
		"PATH", "COMPILER_PATH", "LIBRARY_PATH", "CCC_OVERRIDE_OPTIONS", "CLANG_NO_DEFAULT_CONFIG",
		"CUDA_PATH", "ROCM_PATH", "HIP_PATH", "HIP_DEVICE_LIB_PATH", "DEVICE_LIB_PATH",
	} {
		key = append(key, os.Getenv(name))
	}
	for _, arg := range args {
		if strings.HasPrefix(arg, "@") {
			key = append(key, facts.Stamp(arg[1:]))
		}
		if path := pathIn(arg); !filepath.IsAbs(path) && exists(path) {
			absolute, _ := filepath.Abs(path)
			key = append(key, absolute)
		}
	}
	return key
}

func pathsIn(args []string) []string {
	paths := make([]string, len(args))
	for i, arg := range args {
		paths[i] = pathIn(arg)
	}
	return paths
}

// pathIn returns the part of an argument that could be a path.
func pathIn(arg string) string {
	if strings.HasPrefix(arg, "-L") || strings.HasPrefix(arg, "-B") {
		return arg[2:]
	}
	if _, value, ok := strings.Cut(arg, "="); ok && arg[0] == '-' {
		return value
	}
	return arg
}

// exists ignores devices, whose times change with use.
func exists(path string) bool {
	info, err := os.Stat(path)
	return err == nil && (info.IsDir() || info.Mode().IsRegular())
}

// encodeRows ends each word with NUL, which no argument can hold. A word starts
// with a space, so that an empty one differs from the end of a row.
func encodeRows(rows [][]string) []byte {
	var text []byte
	for _, row := range rows {
		for _, word := range row {
			text = append(append(append(text, ' '), word...), 0)
		}
		text = append(text, 0)
	}
	return text
}

func decodeRows(text string) [][]string {
	var rows [][]string
	var row []string
	for word := range strings.SplitSeq(strings.TrimSuffix(text, "\x00"), "\x00") {
		if word == "" {
			rows, row = append(rows, row), nil
		} else {
			row = append(row, word[1:])
		}
	}
	return rows
}
