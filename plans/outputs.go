package plans

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"fatlink/internal/diag"
	"fatlink/internal/elfobj"
	"fatlink/internal/span"
)

// outputs are the files that a command declares, or else the one after its last -o.
func (c *Command) outputs() []string {
	switch {
	case c.Files != nil:
		return c.Files.Outputs
	case c.Output != "":
		return []string{c.Output}
	}
	for i := len(c.Args) - 2; i >= 0; i-- {
		if c.Args[i] == "-o" {
			return c.Args[i+1 : i+2]
		}
	}
	return nil
}

// checkOutputs does not take a tool's word for its success. If the disk fills
// during its last write, GNU ld exits with 0 and leaves the file cut short.
func (j *Job) checkOutputs(command *Command) error {
	outputs := command.outputs()
	if i := slices.IndexFunc(outputs, isCutShort); i >= 0 {
		return diag.Errorf(outputs[i], "%s reported success in %s, but left the file cut short", filepath.Base(command.Path), j.action.Name).
			WithFix("check the free space and the quota where it is written")
	}
	return nil
}

func isCutShort(path string) bool {
	if _, err := statRegular(path); err != nil {
		return false
	}
	data, err := span.Open(path)
	if err != nil {
		return false
	}
	defer data.Close()
	return elfobj.IsCutShort(data)
}

// removeDrafts cleans up after a linker that was killed outright. lld writes to
// OUTPUT.tmp and seven hex digits, mold 2 to .OUTPUT.PID, and each renames that
// at the end. mold 1's drafts cannot be told from those of other links.
func removeDrafts(command *Command, began time.Time) {
	const clockSlack = 2 * time.Second // file systems round times down
	for _, output := range command.outputs() {
		dir, _ := filepath.Split(output)
		entries, _ := os.ReadDir(dir + ".")
		for _, entry := range entries {
			if !isDraft(entry.Name(), filepath.Base(output)) {
				continue
			}
			if info, err := entry.Info(); err == nil && began.Sub(info.ModTime()) < clockSlack {
				_ = os.Remove(dir + entry.Name()) // the tool's death is the failure to report
			}
		}
	}
}

func isDraft(name, output string) bool {
	if digits, ok := strings.CutPrefix(name, output+".tmp"); ok {
		return len(digits) == 7 && strings.Trim(digits, "0123456789abcdef") == ""
	}
	pid, ok := strings.CutPrefix(name, "."+output+".")
	return ok && pid != "" && strings.Trim(pid, "0123456789") == ""
}
