package testenv

import (
	"fmt"
	"os/exec"
	"strings"
)

// Output runs cmd and returns its standard output. The error of a command that
// failed shows the command and all that it printed.
func Output(cmd *exec.Cmd) (string, error) {
	var stdout, stderr strings.Builder
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); err != nil {
		return "", fmt.Errorf("%.2000s: %w\n%s%s", cmd, err, &stdout, &stderr)
	}
	return stdout.String(), nil
}
