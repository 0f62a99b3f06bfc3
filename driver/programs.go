package driver

// programNamed returns what the binary does when it is called by that name.
func programNamed(name string) program {
	switch name {
	default:
		return runFatlink
	}
}
