package backend

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"fatlink/devicelink/parts"
	"fatlink/internal/diag"
	"fatlink/internal/scratch"
	"fatlink/internal/span"
	"fatlink/plans"
)

// try returns the actions of a trial. The last hands over to those of the next
// trial, or of the plan.
func (s *splitLink) try(trial *parts.Trial) ([]*plans.Action, error) {
	s.trials++
	output := filepath.Join(s.link.Dir, fmt.Sprintf("trial-%d", s.trials))
	action, err := s.compile(s.link.name()+" "+trial.Purpose, trial.Batch, output, func(files []string) *plans.Command {
		// The inputs are verified when their code is generated.
		return s.direct(files, output, slices.Concat([]string{"--lto-emit-llvm", "--disable-verify", "--lto-partitions=1", "--threads=1"}, trial.Args)...)
	})
	if err != nil {
		return nil, err
	}
	// The summary is far smaller than the code, and is all that the cache need keep.
	finishWith(action.Command, "summarise "+ownStamp(), func() error { return summariseInPlace(output) })
	action.Run = func(ctx context.Context, job *plans.Job) error {
		next, err := s.afterTrial(ctx, job, trial, action.Command, output)
		if err == nil {
			err = s.link.finish(next)
		}
		if err == nil {
			job.HandOver(next[len(next)-1])
		}
		return err
	}
	actions := s.takeActions(action)
	for _, action := range actions {
		action.Discovers = true
	}
	return actions, nil
}

// afterTrial runs a trial, and returns the actions that follow. Should lld reject
// it, the whole link has the last word, and words any error in the user's terms.
func (s *splitLink) afterTrial(ctx context.Context, job *plans.Job, trial *parts.Trial, command *plans.Command, output string) ([]*plans.Action, error) {
	printed, err := job.Capture(ctx, command)
	if reason, ok := rejection(printed, err); ok {
		return s.follow(parts.Whole(errors.New(reason)))
	} else if errors.Is(err, parts.ErrNotUnderstood) {
		return s.follow(parts.Whole(err))
	} else if err != nil {
		job.Show(printed)
		return nil, err
	}
	var summary parts.Summary
	text, err := os.ReadFile(output)
	if err == nil {
		err = json.Unmarshal(text, &summary)
	}
	if err != nil {
		return nil, diag.File(output, "read", err)
	}
	plan, next := trial.Next(summary)
	if next != nil {
		return s.try(next)
	}
	if s.link.Options.CacheDir != "" { // trials are work, which only the cache may spare
		s.memo.Keep(plan)
	}
	return s.follow(plan)
}

func summariseInPlace(path string) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return diag.File(path, "read", err)
	}
	summary, err := parts.Summarise(span.FromBytes(path, data))
	if err != nil {
		return err
	}
	return scratch.Write(path, func(w io.Writer) error { return json.NewEncoder(w).Encode(summary) })
}
