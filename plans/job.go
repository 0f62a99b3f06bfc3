package plans

// Job is a running action's handle on the runner.
type Job struct{}
