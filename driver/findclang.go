package driver

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"fatlink/driver/cli"
	"fatlink/internal/diag"
	"fatlink/internal/toolchain"
)

// clangFinder returns a function that finds the toolchain for device links, once,
// when first asked. objectMajor tells which clang made the objects; 0 if unknown.
func clangFinder(ctx context.Context, env *cli.Env, linkerArgs []string, objectMajor func() int) func() (*toolchain.Clang, error) {
	return sync.OnceValues(func() (*toolchain.Clang, error) {
		if env.Clang != "" {
			clang, err := toolchain.Open(ctx, env.Clang, env.Facts)
			if err != nil {
				return nil, fmt.Errorf("FATLINK_CLANG: %w", err)
			}
			return clang, nil
		}
		if caller := toolchain.Caller(); caller != "" {
			if clang, err := toolchain.Open(ctx, caller, env.Facts); err == nil {
				return clang, nil
			}
		}
		major := objectMajor()
		for _, path := range append(clangsBesideLibraries(linkerArgs), installedClangs(major)...) {
			if clang, err := toolchain.Open(ctx, path, env.Facts); err == nil && (major == 0 || clang.Major == major) {
				return clang, nil
			}
		}
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		wanted := "clang"
		if major != 0 {
			wanted = fmt.Sprintf("clang %d, which compiled the objects", major)
		}
		return nil, diag.Errorf("", "the device link needs %s, and there is none on PATH", wanted).
			WithFix("install it, or set FATLINK_CLANG to its path")
	})
}

// clangsBesideLibraries follows the -L<llvm>/lib that comes with an offload runtime.
// The driver's own folders come last on the line, so the search goes backwards.
func clangsBesideLibraries(linkerArgs []string) []string {
	var paths []string
	for _, folder := range slices.Backward(toolchain.LibraryFolders(linkerArgs)) {
		// LLVM may keep its runtimes one level down, in lib/<triple>.
		for _, bin := range []string{"../bin", "../../bin"} {
			_, err := os.Stat(filepath.Join(folder, bin, "clang-offload-bundler"))
			if err == nil {
				paths = append(paths, filepath.Join(folder, bin, "clang"))
			}
		}
	}
	return paths
}

// installedClangs lists where a clang of that major version may be; any if 0.
func installedClangs(major int) []string {
	if major != 0 {
		return []string{
			fmt.Sprintf("clang-%d", major), "clang", fmt.Sprintf("/usr/lib/llvm-%d/bin/clang", major),
			fmt.Sprintf("/usr/lib64/llvm%d/bin/clang", major), "/opt/rocm/llvm/bin/clang",
		}
	}
	debian, _ := filepath.Glob("/usr/lib/llvm-*/bin/clang")
	slices.Reverse(debian)
	return append([]string{"clang"}, debian...)
}
