package toolchain

import (
	"cmp"
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"fatlink/internal/facts"
	"fatlink/internal/respfile"
)

// Setup is what a clang or flang brings to a line by itself.
type Setup struct {
	// Options are those of its configuration files, which come before the line's own.
	Options []string
	// Linker is the program that it runs with those options alone; empty if it has none.
	Linker string
}

// ReadSetup asks a driver which configuration files it reads when it is run as
// argv, and reads them. A driver that refuses argv has an empty Setup, and will
// say why when it runs.
func ReadSetup(ctx context.Context, store facts.Store, driver string, argv []string) Setup {
	argv = append(slices.Clip(argv), "-###", "-v", os.DevNull)
	answer, err := remember(store, "setup", driver, argv, func() ([][]string, []string, error) {
		cmd := exec.CommandContext(ctx, driver)
		cmd.Args = argv
		text, err := cmd.CombinedOutput()
		listing := ParseListing(string(text))
		if ctx.Err() == nil && listing.Configs != nil {
			err = nil // such as a linker that is absent, which the line may replace
		}
		folders, linker := configFolders(string(text)), []string{linkerOf(listing.Jobs)}
		watched := slices.Concat(folders, linker, listing.Configs, pathsIn(argv[1:len(argv)-1]))
		return [][]string{linker, folders, listing.Configs}, watched, err
	})
	if err != nil {
		return Setup{}
	}
	reader := configReader{folders: answer[1]}
	for _, path := range answer[2] {
		reader.read(path)
	}
	return Setup{Options: reader.options, Linker: answer[0][0]}
}

// LinkerPath asks a clang or flang which program it would run for the linker of that name.
func LinkerPath(ctx context.Context, store facts.Store, driver string, argv []string, name string) (string, error) {
	if !IsFlang(driver) {
		return ProgramPath(ctx, store, driver, argv, name)
	}
	// flang has no -print-prog-name.
	if flavour, ok := strings.CutPrefix(name, "ld."); ok || name == "ld" {
		name = cmp.Or(ReadSetup(ctx, store, driver, append(slices.Clip(argv), "-fuse-ld="+flavour)).Linker, name)
	}
	return name, ctx.Err()
}

// configFolders lists where clang looks for a configuration file, in its order.
func configFolders(banner string) []string {
	var folders []string
	for _, label := range []string{"User configuration file directory: ", "System configuration file directory: ", "InstalledDir: "} {
		if folder := field(banner, label); folder != "" {
			folders = append(folders, folder)
		}
	}
	return folders
}

func linkerOf(jobs [][]string) string {
	if len(jobs) == 0 {
		return ""
	}
	link := jobs[len(jobs)-1]
	for _, word := range link {
		if path, ok := strings.CutPrefix(word, "--linker-path="); ok {
			return path
		}
	}
	return link[0]
}

// configReader gathers the options of configuration files. Clang has read the
// same files, and reports what is wrong with them.
type configReader struct {
	folders []string
	options []string
	open    []string
	files   int
}

func (r *configReader) read(path string) {
	text, err := os.ReadFile(path)
	if r.files++; err != nil || r.files > respfile.MaxFiles || len(r.open) == respfile.MaxNesting || slices.Contains(r.open, path) {
		return
	}
	r.open = append(r.open, path)
	defer func() { r.open = r.open[:len(r.open)-1] }()

	folder, _ := filepath.Abs(filepath.Dir(path))
	for _, word := range splitConfig(string(text)) {
		// A dollar marks an option as meant for links only.
		word = strings.ReplaceAll(strings.TrimPrefix(word, "$"), "<CFGDIR>", folder)
		if name, ok := strings.CutPrefix(word, "@"); ok {
			r.read(firstIn([]string{folder}, name))
		} else if name, ok = strings.CutPrefix(word, "--config="); !ok {
			r.options = append(r.options, word)
		} else if filepath.Base(name) == name {
			r.read(firstIn(r.folders, name))
		} else {
			r.read(firstIn([]string{folder}, name))
		}
	}
}

// firstIn returns the path of name in the first folder that has it.
func firstIn(folders []string, name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	for _, folder := range folders {
		if path := folder + string(filepath.Separator) + name; exists(path) {
			return path
		}
	}
	return ""
}

// splitConfig cuts a configuration file into words. It is a response file in
// which a line may be a comment, or go on after a final backslash.
func splitConfig(text string) []string {
	var words []string
	var pending strings.Builder
	for line := range strings.Lines(strings.TrimPrefix(text, "\ufeff")) {
		if pending.Len() == 0 && strings.HasPrefix(strings.TrimSpace(line), "#") {
			continue
		}
		line = strings.TrimRight(line, "\r\n")
		if backslashes := len(line) - len(strings.TrimRight(line, `\`)); backslashes%2 == 1 {
			pending.WriteString(line[:len(line)-1])
			continue
		}
		words = append(words, respfile.Split(pending.String()+line)...)
		pending.Reset()
	}
	return append(words, respfile.Split(pending.String())...)
}
