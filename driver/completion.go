package driver

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/alecthomas/kong"

	"fatlink/driver/cli"
)

// completeWord is the hidden command through which the scripts ask for
// candidates. When it prints none, the shell offers files.
const completeWord = "__complete"

const bashCompletion = `_fatlink() {
  local IFS=$'\n' word=${COMP_WORDS[COMP_CWORD]}
  COMPREPLY=($("$1" __complete "${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null))
  if ((COMP_CWORD == 1 && ${#COMPREPLY[@]} == 0)); then
    COMPREPLY=($(compgen -c -- "$word"))
  fi
}
complete -o default -F _fatlink fatlink
`

const zshCompletion = `#compdef fatlink
_fatlink() {
  local -a found
  found=(${(f)"$(${words[1]} __complete "${(@)words[2,CURRENT]}" 2>/dev/null)"})
  if ((${#found})); then
    compadd -a found
  elif ((CURRENT == 2)); then
    _command_names -e
  else
    _files
  fi
}
if [[ ${funcstack[1]} == _fatlink ]]; then _fatlink "$@"; else compdef _fatlink fatlink; fi
`

const fishCompletion = `function __fatlink_complete
    set -l words (commandline -opc)
    set -l word (commandline -ct)
    set -l found (fatlink __complete $words[2..] "$word" 2>/dev/null)
    if set -q found[1]
        printf '%s\n' $found
    else if not set -q words[2]
        __fish_complete_command
    else
        __fish_complete_path "$word"
    end
end
complete -c fatlink -f -a '(__fatlink_complete)'
`

type completionCmd struct {
	Shell string `arg:"" enum:"bash,zsh,fish" help:"One of bash, zsh and fish."`
}

func (completionCmd) Help() string {
	return `Examples:

  source <(fatlink completion bash)
  fatlink completion zsh > "${fpath[1]}/_fatlink"
  fatlink completion fish > ~/.config/fish/completions/fatlink.fish`
}

func (c *completionCmd) Run(env *cli.Env) error {
	scripts := map[string]string{"bash": bashCompletion, "zsh": zshCompletion, "fish": fishCompletion}
	_, err := io.WriteString(env.Stdout, scripts[c.Shell])
	return err
}

func printCompletions(env *cli.Env, words []string) error {
	parser, err := newParser(env)
	if err != nil || len(words) == 0 {
		return err
	}
	before, partial := words[:len(words)-1], words[len(words)-1]
	if partial == "=" { // bash cuts --format=json into three words
		partial = ""
	}
	before = slices.DeleteFunc(before, func(word string) bool { return word == "=" })
	for _, candidate := range candidates(parser.Model.Node, before, partial) {
		if strings.HasPrefix(candidate, partial) {
			fmt.Fprintln(env.Stdout, candidate)
		}
	}
	return nil
}

// candidates lists what may follow the words before, by kong's own grammar.
func candidates(node *kong.Node, before []string, partial string) []string {
	for _, word := range before {
		i := slices.IndexFunc(node.Children, func(child *kong.Node) bool { return child.Name == word })
		switch {
		case i >= 0:
			node = node.Children[i]
		case word == "--" || node.Parent == nil && word != "help":
			return nil // the rest is a compiler's
		}
	}
	var found []string
	for _, flag := range slices.Concat(node.AllFlags(true)...) {
		name := "--" + flag.Name
		switch {
		case len(before) > 0 && before[len(before)-1] == name && !flag.IsBool():
			return choices(flag.Value, "")
		case strings.HasPrefix(partial, name+"="):
			return choices(flag.Value, name+"=")
		case strings.HasPrefix(partial, "-"):
			found = append(found, name)
		}
	}
	for _, child := range node.Children {
		if !child.Hidden {
			found = append(found, child.Name)
		}
	}
	for _, positional := range node.Positional {
		found = append(found, choices(positional, "")...)
	}
	return found
}

func choices(value *kong.Value, prefix string) []string {
	var found []string
	for _, choice := range value.EnumSlice() {
		if choice != "" {
			found = append(found, prefix+choice)
		}
	}
	return found
}
