// Package containers is the command lines that make and take apart offload
// containers: LLVM's bundler and packager, and fatlink's bundle and unbundle.
//
// A command writes all of its outputs under temporary names, and puts them in
// place only when the last is complete.
package containers

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"os"
	"path"
	"strings"
	"unicode"

	"fatlink/bundler"
	"fatlink/driver/cli"
	"fatlink/internal/diag"
	"fatlink/internal/outfile"
	"fatlink/internal/tempdir"
	"fatlink/internal/toolchain"
)

// session holds the files of one command.
type session struct {
	ctx     context.Context
	env     *cli.Env
	scratch *tempdir.Dir
	stdin   *bundler.Data
	inputs  []bundler.Data
	outputs []*outfile.File
	handed  []string // temporary files that become the caller's on success

	expansion bundler.Expansion // of all inputs
}

// inSession runs work, and then commits its outputs or removes them.
func inSession(ctx context.Context, env *cli.Env, work func(*session) error) (err error) {
	s := &session{ctx: ctx, env: env, scratch: tempdir.In(env.TempParent)}
	defer s.cleanUp()
	if err := work(s); err != nil {
		return err
	}
	for _, input := range s.inputs {
		input.Close() // Windows replaces no open file
		err = cmp.Or(err, input.Unchanged())
	}
	for _, output := range s.outputs {
		err = cmp.Or(err, output.Close())
	}
	for i := 0; i < len(s.outputs) && err == nil; i++ {
		err = s.outputs[i].Commit()
	}
	if err == nil {
		s.handed = nil
	}
	return err
}

func (s *session) cleanUp() {
	for _, input := range s.inputs {
		input.Close()
	}
	for _, output := range s.outputs {
		output.Discard()
	}
	for _, name := range s.handed {
		_ = os.Remove(name) // the failure that led here is the one to report
	}
	s.scratch.Remove()
}

// open returns an input. "-" is standard input.
func (s *session) open(name string) (data bundler.Data, err error) {
	const maxOpen = 64
	if name == "-" {
		return s.readStdin()
	}
	if data, err = bundler.Open(name); err != nil {
		return data, err
	}
	if s.inputs = append(s.inputs, data); len(s.inputs) > maxOpen {
		data.Close()
	}
	return data, nil
}

// members returns those of an archive, or any other input as its only member.
func (s *session) members(name string) ([]bundler.Member, error) {
	data, err := s.open(name)
	if err != nil {
		return nil, err
	}
	return bundler.Members(data)
}

// readStdin keeps a short input in memory, and a long one in a temporary file.
func (s *session) readStdin() (bundler.Data, error) {
	const name, inMemory = "standard input", 2 << 20
	if s.stdin != nil {
		return *s.stdin, nil
	}
	start, err := io.ReadAll(io.LimitReader(s.env.Stdin, inMemory))
	if err != nil {
		return bundler.Data{}, diag.File(name, "read", err)
	}
	data := bundler.FromBytes(name, start)
	if len(start) == inMemory {
		if data, err = s.spool(io.MultiReader(bytes.NewReader(start), s.env.Stdin)); err != nil {
			return data, err
		}
	}
	data = data.Named(name)
	s.stdin = &data
	return data, nil
}

func (s *session) spool(r io.Reader) (bundler.Data, error) {
	name, err := s.scratch.File("stdin")
	if err != nil {
		return bundler.Data{}, err
	}
	err = outfile.Write(s.ctx, name, outfile.Options{}, func(w io.Writer) error {
		_, err := io.Copy(w, r)
		return err
	})
	if err != nil {
		return bundler.Data{}, err
	}
	return s.open(name)
}

// create starts an output. "-" is standard output.
func (s *session) create(name string) (io.WriteCloser, error) {
	output, err := outfile.Create(s.ctx, name, outfile.Options{Stdout: s.env.Stdout})
	if err != nil {
		return nil, err
	}
	s.outputs = append(s.outputs, output)
	return output, nil
}

func (s *session) write(name string, fill func(io.Writer) error) error {
	output, err := s.create(name)
	if err != nil {
		return err
	}
	return cmp.Or(fill(output), output.Close())
}

// extract writes each payload to the output of the same index.
func (s *session) extract(payloads []bundler.Payload, names []string) error {
	return bundler.ExtractContext(s.ctx, payloads, func(i int) (io.WriteCloser, error) { return s.create(names[i]) })
}

// callerVersion is the major version of the clang that the output is for; 0 if unknown.
func (s *session) callerVersion() int {
	caller := cmp.Or(toolchain.Caller(), s.env.Clang)
	if caller == "" {
		return 0
	}
	clang, err := toolchain.Open(s.ctx, caller, s.env.Facts)
	if err != nil {
		return 0
	}
	return clang.Major
}

// safeName makes text from inside a file fit to be a part of one file name. It
// can then name no other folder, and break no list of paths.
func safeName(text string) string {
	return strings.Map(func(r rune) rune {
		if r == '/' || r == '\\' || unicode.IsControl(r) || r == ':' && os.PathSeparator == '\\' {
			return '_'
		}
		return r
	}, text)
}

// splitName gives a path's last element without and with only its last extension.
func splitName(name string) (stem, extension string) {
	name = safeName(name[strings.LastIndexAny(name, `/\`)+1:])
	extension = path.Ext(name)
	return strings.TrimSuffix(name, extension), extension
}
