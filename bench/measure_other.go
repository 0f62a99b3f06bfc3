//go:build !linux

package main

import (
	"errors"
	"os/exec"
)

func measure(*exec.Cmd, bool) (result, error) {
	return result{}, errors.New("the benchmarks need Linux")
}
