package plans

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"fatlink/internal/facts"
)

// keyVersion is part of every key. Raise it when keys or entries change their form.
const keyVersion = "fatlink action 1"

// key names a result by all that it depends on.
type key struct {
	name string
	// parts are what went into the name, under the labels that users know. The
	// labels are not in the name, so checkouts that differ only in them share results.
	parts []keyPart
	files []sighting
	// placeholders stand for the paths that only locate a file. No argument can
	// hold a NUL, so none can be mistaken for one.
	placeholders map[string]string
}

type keyPart struct{ label, value string }

// toolIdentity is the stamps of a tool's files, and their digest.
type toolIdentity struct {
	files []sighting
	value string
}

func (c *cacheRun) makeKey(command *Command) (*key, error) {
	k := &key{placeholders: placeholders(command.Files, c.tempDir)}
	abstract, known := newPathReplacer(k.placeholders), newPathReplacer(command.Rename)
	var text []byte
	add := func(kind, label string, values ...string) {
		start := len(text)
		text = fmt.Appendf(text, "%s %d\n", kind, len(values))
		for _, value := range values {
			text = append(append(strconv.AppendInt(text, int64(len(value)), 10), ':'), value...)
		}
		k.parts = append(k.parts, keyPart{label, hashText(text[start:])[:16]})
	}

	for _, tool := range slices.Concat([]string{command.Path}, command.Files.Tools) {
		identity, err := c.identify(tool, command)
		if err != nil {
			return nil, err
		}
		k.files = append(k.files, identity.files...)
		add("tool", filepath.Base(tool), filepath.Base(tool), identity.value) // lld goes by the name it is called by
	}
	for _, name := range envNames(command) {
		value, isSet := lookupEnv(command, name)
		add("env", "$"+name, name, strconv.FormatBool(isSet), abstract.replace(value))
	}
	for _, path := range command.Files.Inputs {
		sum, err := c.look(k, path)
		if err != nil {
			return nil, err
		}
		add("input", known.replace(path), filepath.Ext(path), string(sum)) // drivers go by the extension
	}
	for _, path := range command.Files.Reads {
		// That a file is absent can decide a search, and a folder counts by its list of names.
		sum, err := c.look(k, path)
		if info, statErr := os.Stat(path); err != nil && statErr == nil && info.IsDir() {
			sum = digest(facts.Stamp(path))
		} else if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		add("read", known.replace(path), abstract.replace(path), string(sum))
	}
	args := make([]string, 0, len(command.Args)+len(command.Files.Outputs))
	for _, arg := range command.Args {
		args = append(args, abstract.replace(arg))
	}
	for _, output := range command.Files.Outputs {
		args = append(args, "\x00writes"+filepath.Ext(output))
	}
	add("args", argumentsLabel, args...)
	if finishing := command.Files.Finishing; finishing != "" {
		add("finish", "the treatment of its output", finishing)
	}

	k.name = hashText(append(text, keyVersion...))
	return k, nil
}

func hashText(text []byte) string {
	sum := sha256.Sum256(text)
	return hex.EncodeToString(sum[:])
}

func placeholders(files *Files, tempDir string) map[string]string {
	with := make(map[string]string, len(files.Inputs)+len(files.Outputs)+1)
	if filepath.IsAbs(tempDir) {
		with[tempDir] = "\x00temp\x00"
	}
	for i, path := range files.Inputs {
		with[path] = "\x00input" + strconv.Itoa(i) + "\x00"
	}
	for i, path := range files.Outputs {
		with[path] = "\x00output" + strconv.Itoa(i) + "\x00"
	}
	return with
}

// abstract takes this run's paths out of what a tool printed.
func (k *key) abstract(output Output) Output { return output.replace(newPathReplacer(k.placeholders)) }

// concrete puts this run's paths into what a tool once printed.
func (k *key) concrete(output Output) Output {
	if len(output.Stdout)+len(output.Stderr) == 0 {
		return output
	}
	with := make(map[string]string, len(k.placeholders))
	for path, placeholder := range k.placeholders {
		with[placeholder] = path
	}
	paths := newPathReplacer(with)
	return Output{[]byte(paths.replace(string(output.Stdout))), []byte(paths.replace(string(output.Stderr)))}
}

// errUnforeseen is the lot of a dry run's command whose input does not exist yet.
var errUnforeseen = errors.New("an input has yet to be made")

func (c *cacheRun) look(k *key, path string) (digest, error) {
	if foreseen, ok := c.foreseen.Load(path); ok {
		if sum, known := foreseen.(digest); known {
			return sum, nil
		}
		return "", errUnforeseen
	}
	seen, err := c.digester.look(path)
	k.files = append(k.files, seen)
	return seen.digest, err
}

// identify goes by stamps, since hashing libLLVM would cost more than most links.
func (c *cacheRun) identify(tool string, command *Command) (toolIdentity, error) {
	return c.tools.get(strings.Join(append([]string{tool}, command.Env...), "\x00"), func() (toolIdentity, error) {
		paths, settings, err := toolInputs(c.facts, tool, func(name string) string { return getenv(command, name) })
		var identity toolIdentity
		var text []byte
		for _, path := range paths {
			stamp := facts.Stamp(path)
			identity.files = append(identity.files, sighting{path: path, stamp: stamp})
			text = append(append(text, stamp...), '\n')
		}
		identity.value = hashText(append(text, strings.Join(settings, "\x00")...))
		return identity, err
	})
}

// envNames are the variables that the command sets or asks for, and the one that
// can change any program.
func envNames(command *Command) []string {
	names := slices.Concat(command.Files.Env, []string{"LD_PRELOAD"})
	for _, setting := range command.Env {
		name, _, _ := strings.Cut(setting, "=")
		names = append(names, name)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func lookupEnv(command *Command, name string) (string, bool) {
	for _, setting := range slices.Backward(command.Env) {
		if value, ok := strings.CutPrefix(setting, name+"="); ok {
			return value, true
		}
	}
	return os.LookupEnv(name)
}

func getenv(command *Command, name string) string {
	value, _ := lookupEnv(command, name)
	return value
}
