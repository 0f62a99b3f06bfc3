package cli

// Version is this release's number. It is written into linked programs, so it
// holds nothing that differs between two builds of one source.
const Version = "0.1.0"
