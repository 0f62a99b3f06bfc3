package containers

import (
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"fatlink/driver/cli"
	"fatlink/internal/diag"
	"fatlink/internal/respfile"
	"fatlink/internal/version"
)

// tool is a command line in the syntax of LLVM's tools: one dash or two, and a
// value after "=" or as the next word. A flag never takes the next word.
type tool struct {
	name    string
	usage   string
	options []option
}

type option struct {
	name  string
	value string // what help calls the value; empty for a flag
	help  string
	set   func(value string) error
}

func flagOption(name string, target *bool, help string) option {
	return option{name: name, help: help, set: func(value string) (err error) {
		if *target, err = strconv.ParseBool(value); err != nil && value == "" {
			*target, err = true, nil
		}
		return err
	}}
}

func textOption(name, value string, target *string, help string) option {
	return option{name: name, value: value, help: help, set: func(value string) error {
		*target = value
		return nil
	}}
}

// listOption may be repeated. If its value is spelled with commas, they separate items too.
func listOption(name, value string, target *[]string, help string) option {
	commas := strings.HasSuffix(value, ",...")
	return option{name: name, value: value, help: help, set: func(value string) error {
		if commas {
			*target = append(*target, strings.Split(value, ",")...)
		} else {
			*target = append(*target, value)
		}
		return nil
	}}
}

func numberOption(name string, target *int64, help string) option {
	return option{name: name, value: "N", help: help, set: func(value string) (err error) {
		*target, err = strconv.ParseInt(value, 0, 33)
		return err
	}}
}

// parse sets the options and returns the other words. done reports that help or
// the version was asked for, and printed.
func (t tool) parse(env *cli.Env, args []string) (words []string, done bool, err error) {
	if args, err = respfile.Expand(args); err != nil {
		return nil, false, err
	}
	for i := 0; i < len(args); i++ {
		arg := args[i]
		if arg == "--" {
			return append(words, args[i+1:]...), false, nil
		}
		if arg == "-" || !strings.HasPrefix(arg, "-") {
			words = append(words, arg)
			continue
		}
		name, value, hasValue := strings.Cut(strings.TrimPrefix(arg[1:], "-"), "=")
		if t.answer(env.Stdout, name) {
			return nil, true, nil
		}
		if name == "print-options" || name == "print-all-options" { // LLVM's tools take these, and print nothing
			continue
		}
		at := slices.IndexFunc(t.options, func(o option) bool { return o.name == name })
		if at < 0 {
			return nil, false, t.misuse("unknown option %q", arg)
		}
		if t.options[at].value != "" && !hasValue {
			if i++; i == len(args) {
				return nil, false, t.misuse("-%s needs a value", name)
			}
			value = args[i]
		}
		if t.options[at].set(value) != nil {
			return nil, false, t.misuse("%q is not a valid value for -%s", value, name)
		}
	}
	return words, false, nil
}

// answer serves the options that every LLVM tool has.
func (t tool) answer(w io.Writer, name string) bool {
	switch name {
	case "version":
		fmt.Fprintf(w, "%s (fatlink %s), compatible with LLVM version 22\n", t.name, version.String())
	case "h", "help", "help-hidden", "help-list", "help-list-hidden":
		t.printHelp(w)
	default:
		return false
	}
	return true
}

func (t tool) printHelp(w io.Writer) {
	fmt.Fprintf(w, "%s\nOptions:\n", t.usage)
	for _, o := range t.options {
		fmt.Fprintf(w, "  -%-24s %s\n", strings.TrimSuffix(o.name+"="+o.value, "="), o.help)
	}
}

func (t tool) misuse(format string, args ...any) error { return misuse(t.name, format, args...) }

// misuse is no cli.UsageError: under LLVM's names every failure has status 1.
func misuse(tool, format string, args ...any) error {
	return diag.Errorf("", format, args...).WithFix("see %s --help", tool)
}
