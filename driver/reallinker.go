package driver

import (
	"cmp"
	"context"
	"path/filepath"
	"strings"

	"fatlink/driver/cli"
	"fatlink/internal/diag"
	"fatlink/internal/toolchain"
)

// isStandIn reports whether a linker's name or path means fatlink.
func isStandIn(path string) bool {
	return filepath.Base(path) == standInName || filepath.Base(path) != path && toolchain.IsFatlink(path)
}

// realLinker returns path, unless that is one of fatlink's stand-ins: then it
// returns the linker that the calling compiler would have run without fatlink.
func realLinker(ctx context.Context, env *cli.Env, path string) (string, error) {
	if isStandIn(path) {
		return linkerBehind(ctx, env, filepath.Base(path))
	}
	if filepath.Base(path) == path {
		return findLinker(path)
	}
	return path, nil
}

// linkerBehind finds the linker that the stand-in of that name hides.
func linkerBehind(ctx context.Context, env *cli.Env, name string) (string, error) {
	name = hiddenLinker(env, name)
	driver, ok := toolchain.CallingDriver()
	if !ok {
		return gccLinker(env, name)
	}
	return clangLinker(ctx, env, driver.Path, driver.Args(), name)
}

// hiddenLinker is the name or path of the linker that a stand-in's name stands for.
func hiddenLinker(env *cli.Env, name string) string {
	if name == standInName || toolOf(name) != standInName {
		return cmp.Or(env.Linker, "ld")
	}
	return name
}

// clangLinker asks the clang or flang that was run as argv which linker it has for name.
func clangLinker(ctx context.Context, env *cli.Env, clang string, argv []string, name string) (string, error) {
	line, err := parseCompilerLine(argv[1:])
	if err != nil {
		return "", err
	}
	if name = cmp.Or(line.asRunBy(ctx, env, clang, argv[0]).linker(), name); filepath.Base(name) != name {
		return findLinker(name)
	}
	path, err := toolchain.LinkerPath(ctx, env.Facts, clang, append(argv[:1:1], line.toolSearch()...), name)
	if err != nil {
		return "", err
	}
	if found, ok := toolchain.Find(path); ok {
		return found, nil
	}
	return findLinker(name) // a configuration file led clang back to the hook
}

// gccLinker repeats the search of gcc's collect2, which passes on the folders
// that it looked in: first those, then PATH, with the target's prefix if gcc has one.
func gccLinker(env *cli.Env, name string) (string, error) {
	if path, ok := toolchain.FindIn(env.Getenv("COMPILER_PATH"), name); ok {
		return path, nil
	}
	gcc := toolchain.Unversioned(filepath.Base(env.Getenv("COLLECT_GCC")))
	if prefix := gcc[:strings.LastIndexByte(gcc, '-')+1]; prefix != "" {
		if path, ok := toolchain.Find(prefix + name); ok {
			return path, nil
		}
	}
	return findLinker(name)
}

func findLinker(name string) (string, error) {
	path, ok := toolchain.Find(name)
	if !ok {
		return "", diag.Errorf(name, "there is no such linker").WithFix("install it, or choose another with -fuse-ld")
	}
	return path, nil
}
